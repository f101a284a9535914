"""No attack breaks the rules, and the runner rejects one that does."""

import numpy as np
import pytest
from graphs import THREATS, logits_after, random_graph, threat_of, victim_of
from hypothesis import given, settings
from hypothesis import strategies as st

from robench import Attack, MethodError, UsageError
from robench.core.registry import resolve
from robench.runner.score import score
from robench.runner.search import search

SEARCHES = ["pgd", "random", "dice", "fga", "prbcd:epochs=4", "greedy", "evolution:generations=3", "auto"]
SEARCHES += ["nettack:degree_test=false", "nettack:variant=influencer"]


def attacked(victim, attack, threat, targets, allowed, stop_early=True):
    method = resolve("attack", attack).build() if isinstance(attack, str) else attack
    found = search(victim, method, threat, targets, allowed, victim.graph.labels, 0, stop_early)
    return found, score(victim, threat, targets, range(len(allowed)), allowed, found)


@pytest.mark.parametrize("threat", THREATS)
@pytest.mark.parametrize("attack", SEARCHES)
@settings(max_examples=3, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10**6), links=st.integers(0, 60), most=st.integers(1, 14), stop_early=st.booleans()
)
def test_attacks_keep_to_the_budget_and_the_lock(attack, threat, seed, links, most, stop_early):
    victim, targets = victim_of("bbrw-gcn", random_graph(seed, 16, links)), np.arange(6)
    graph, rules = victim.graph, threat_of(threat, victim.graph, seed)
    allowed = np.sort(np.random.default_rng(seed).integers(most + 1, size=(2, 6)), axis=0)
    _, outcomes = attacked(victim, attack, rules, targets, allowed, stop_early)
    clean = set(map(tuple, graph.links.tolist()))
    for outcome in outcomes:
        flips, own = set(map(tuple, outcome.flips)), [v for u, v in outcome.flips if u == outcome.target]
        assert len(flips) == len(outcome.flips) and all(u != v for u, v in flips)
        assert (
            len(set(map(frozenset, flips)) if threat == "uga" else flips) == outcome.spent <= outcome.allowed
        )
        if threat == "uga":
            assert all(((u, v) in clean ^ flips) == ((v, u) in clean ^ flips) for u, v in flips)
        elif threat.startswith("link-spam"):
            assert not own and not flips & clean and {u for u, _ in flips} <= set(rules.sources())
        else:
            assert len(own) <= {"rdga": 0, "rdga-partial": 1}.get(threat, 0.4) * outcome.allowed
        assert (
            outcome.prediction == logits_after(victim.defense, graph, outcome.flips)[outcome.target].argmax()
        )
    assert all(low.correct or not high.correct for low, high in zip(outcomes[:6], outcomes[6:], strict=True))


class Fixed(Attack):
    def __init__(self, answer):
        self.answer = answer

    def search(self, problem):
        return self.answer


@pytest.mark.parametrize(
    ("threat", "answer", "cause"),
    [
        ("rdga", [[(2, 9)]], "locked by the threat"),
        ("rdga", [[(7, 2), (8, 2), (9, 2)]], "over the budget"),
        ("rdga", [[(7, 7)]], "is a loop"),
        ("rdga", [[(7, 2), (7, 2)]], "made twice"),
        ("uga", [[(7, 2), (2, 7)]], "made twice"),
        ("rdga", [[(-1, 2)]], "not in the graph"),
        ("rdga", [[(30, 2)]], "not in the graph"),
        ("rdga", [[(7.5, 2)]], "must be integers"),
        ("rdga", [[], []], "2 lists of moves for 1 targets"),
        ("rdga", None, "one list of pairs"),
        ("link-spam:owned=3+7", [[(3, 2)]], "locked by the threat"),
        ("link-spam:owned=3+7", [[(8, 2)]], "locked by the threat"),
        ("rdga-partial:mask_rate=0,out_share=0.5", [[(2, 8), (2, 9)]], "ration"),
    ],
)
def test_an_illegal_answer_fails(threat, answer, cause):
    victim = victim_of("gcn", random_graph(0))
    with pytest.raises(MethodError, match=cause):
        attacked(victim, Fixed(answer), threat_of(threat, victim.graph), np.array([2]), np.array([[2]]))


def test_the_partial_mask_locks_its_share_and_grows_with_it():
    graph, others, target = random_graph(0, 101), np.arange(1, 101), np.zeros(100, int)
    free = [
        threat_of(f"rdga-partial:mask_rate={rate}", graph).allows(target, target, others)
        for rate in (0, 0.3, 0.8, 1)
    ]
    assert [mask.sum() for mask in free] == [100, 70, 20, 0]
    assert (free[2] <= free[1]).all()
    assert (
        threat_of("rdga-partial:mask_rate=0.3", graph, seed=1).allows(target, target, others) != free[1]
    ).any()


def test_uga_removes_what_is_there_and_otherwise_adds_both():
    threat = threat_of("uga", random_graph(0))
    links = threat.changed_links([(1, 2), (2, 3), (0, 5)])
    assert links.tolist() == [[2, 1], [2, 3], [3, 2], [0, 5], [5, 0]]
    assert threat.moves_of(links).tolist() == [[2, 1], [2, 3], [0, 5]]


@pytest.mark.parametrize("spec", ["rdga-partial:mask_rate=1.5", "link-spam:count=0", "link-spam:owned=99"])
def test_a_threats_bad_parameter_is_named(spec):
    with pytest.raises(UsageError, match=r"mask_rate|count|99"):
        threat_of(spec, random_graph(0))


@pytest.mark.parametrize("threat", ["rdga", "uga"])
def test_dice_cuts_within_the_class_and_links_across_it(threat):
    victim, targets = victim_of("gcn", random_graph(0, 40, 120)), np.arange(20)
    labels, clean = victim.graph.labels, victim.graph.links.tolist()
    _, outcomes = attacked(victim, "dice", threat_of(threat, victim.graph), targets, np.full((1, 20), 3))
    kinds = [([u, v] in clean, labels[u] == labels[v]) for outcome in outcomes for u, v in outcome.flips]
    assert set(kinds) == {(True, True), (False, False)}


@pytest.mark.parametrize("variant", ["direct", "influencer"])
def test_nettack_keeps_to_its_variant_and_isolates_no_node(variant):
    victim, targets = victim_of("gcn", random_graph(0, 200, 300)), np.arange(1, 20)
    graph, threat = victim.graph, threat_of("rdga", victim.graph)
    _, outcomes = attacked(victim, f"nettack:variant={variant}", threat, targets, np.full((1, 19), 3))
    assert sum(outcome.spent for outcome in outcomes) > 19
    for outcome in outcomes:
        assert all((outcome.target in flip) == (variant == "direct") for flip in outcome.flips)
        links = set(map(tuple, graph.links.tolist())) ^ set(map(tuple, outcome.flips))
        assert {node for link in links for node in link} >= set(graph.links.ravel())


def test_an_attack_sees_only_the_known_labels():
    class Peek(Attack):
        def search(self, problem):
            self.seen = problem.graph.labels.tolist(), problem.graph.y.tolist()
            return [[]]

    victim, peek, known = victim_of("gcn", random_graph(0)), Peek(), np.full(30, -1)
    search(victim, peek, threat_of("rdga", victim.graph), np.array([2]), np.array([[1]]), known, 0)
    assert peek.seen == ([-1] * 30, [-1] * 30)
