"""One perturbation against all the targets: its rules, its scoring and its strength."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from graphs import THREATS, logits_after, random_graph, threat_of, victim_of
from hypothesis import given, settings
from hypothesis import strategies as st

from robench import Adjacency, Attack, GlobalProblem, MethodError, Threat
from robench.core.global_problem import Joint
from robench.core.registry import resolve
from robench.core.threats import Restricted
from robench.core.victim import Victim
from robench.runner.global_scope import score_global, search_global
from robench_attacks.metattack import _Surrogate
from robench_defenses.biased import BBRW

SEARCHES = ["pgd:steps=2", "prbcd:epochs=1,refinements=0,block=1", "greedy:swaps=1", "dice", "random"]
SEARCHES += ["metattack:rounds=3,epochs=3,block=80"]


def problem_of(victim, threat, targets, poisoning=False):
    known, train = victim.graph.labels.copy(), np.setdiff1d(np.arange(victim.graph.num_nodes), targets)
    known[targets] = -1
    return GlobalProblem.of(victim, threat, targets, known, train, 0, poisoning)


def attacked(victim, attack, threat, targets, allowed):
    method, allowed = (
        resolve("attack", attack).build() if isinstance(attack, str) else attack,
        np.array(allowed),
    )
    found = search_global(method, problem_of(victim, threat, targets), allowed)
    return found, *score_global(victim, threat, targets, range(len(allowed)), allowed[:, None], found)


@pytest.mark.parametrize("threat", THREATS)
@pytest.mark.parametrize("attack", SEARCHES)
@settings(max_examples=2, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 10**6), links=st.integers(0, 60), most=st.integers(1, 300))
def test_attacks_keep_to_the_budget_and_every_targets_lock(attack, threat, seed, links, most):
    victim, targets = victim_of("bbrw-gcn", random_graph(seed, 16, links)), np.arange(6)
    graph, rules, allowed = victim.graph, threat_of(threat, victim.graph, seed), [most // 20, most]
    found, outcomes, perturbations = attacked(victim, attack, rules, targets, allowed)
    for [moves], budget in zip(found.moves, allowed, strict=True):
        u, v = np.array(moves, int).reshape(-1, 2).T
        assert len(set(zip(u, v, strict=True))) == len(u) <= budget and (u != v).all()
        assert all(rules.allows(np.full(len(u), target), u, v).all() for target in targets)
        assert np.isin(u, targets).sum() <= rules.ration(np.array([budget]))[0]
    for outcome in outcomes:
        flips = perturbations[outcome.budget]
        assert outcome.prediction == logits_after(victim.defense, graph, flips)[outcome.target].argmax()
        assert outcome.flips == [link for link in flips if outcome.target in link]
    assert sum(o.correct for o in outcomes[6:]) <= sum(o.correct for o in outcomes[:6])


class NotTheNextNode(Restricted):
    def allows(self, target, u, v):
        return u != target + 1


@pytest.mark.parametrize("threat", [*THREATS, NotTheNextNode()])
def test_a_joint_move_is_legal_against_each_target(threat):
    graph, targets = random_graph(0), np.array([9, 2, 20, 4, 13, 27])
    rules = threat.bind(graph, 0) if isinstance(threat, Threat) else threat_of(threat, graph)
    u, v = np.argwhere(~np.eye(30, dtype=bool)).T
    each, joint = [np.full(len(u), target) for target in targets], Joint(rules, targets)
    assert (joint.allows(u, u, v) == np.all([rules.allows(t, u, v) for t in each], 0)).all()
    assert (joint.rationed(u, u, v) == np.any([rules.rationed(t, u, v) for t in each], 0)).all()


class Fixed(Attack):
    def __init__(self, answer):
        self.answer = answer

    def search_global(self, problem):
        return self.answer


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([(5, 9)], "against the targets is locked"),
        ([(7, 2), (8, 2), (9, 5)], "over the budget"),
        (3, "shape"),
    ],
)
def test_an_illegal_answer_fails(answer, cause):
    victim = victim_of("gcn", random_graph(0))
    with pytest.raises(MethodError, match=cause):
        attacked(victim, Fixed(answer), threat_of("rdga", victim.graph), np.array([2, 5]), [2])


@pytest.mark.parametrize("differentiable", [True, False])
def test_searches_beat_chance_and_auto_beats_them(differentiable):
    victim, targets = victim_of("gcn", random_graph(1, 120, 240)), np.arange(60)
    if not differentiable:
        guide, blind = victim, victim_of("gcn", victim.graph).defense
        blind.differentiable = False
        victim = Victim(blind, victim.graph, 0, lambda: guide)
    threat = threat_of("uga", victim.graph)
    standing = {
        name: sum(outcome.correct for outcome in attacked(victim, name, threat, targets, [12])[1])
        for name in ("random", "dice", "pgd", "prbcd:block=8", "greedy", "auto")
    }
    chance = min(standing.pop("random"), standing.pop("dice"))
    assert max(standing.values()) <= chance - 5
    assert standing["auto"] <= min(standing.values()) + 1


@pytest.mark.parametrize("attack", SEARCHES)
def test_poison_does_not_depend_on_the_targets_labels(attack):
    victim, targets = victim_of("gcn", random_graph(0)), np.arange(10, 30)
    labels = victim.graph.labels.copy()
    labels[targets] = (labels[targets] + 1) % 3
    first, second = (
        search_global(
            resolve("attack", attack).build(),
            problem_of(v, threat_of("uga", v.graph), targets, poisoning=True),
            np.array([5]),
        ).moves
        for v in (victim, Victim(victim.defense, replace(victim.graph, labels=labels)))
    )
    assert first == second and len(first[0][0]) > 0


@pytest.mark.parametrize("taught", [6, 20])  # fewer training nodes than features, and more
def test_the_meta_gradient_is_that_of_dense_training(taught):
    victim = victim_of("gcn", random_graph(0))
    graph, targets = victim.graph, np.arange(taught, 30)
    a = graph.adj.to_dense().requires_grad_()
    matrix = BBRW(0.7)(Adjacency.from_dense(a, torch.ones(30, 30, dtype=torch.bool)))
    torch.manual_seed(0)
    ours = _Surrogate(problem_of(victim, threat_of("rdga", graph), targets), 10).loss_after_training(matrix)

    torch.manual_seed(0)
    weights = [(torch.empty(n, m).uniform_(-1, 1) / m**0.5).requires_grad_() for n, m in ((12, 16), (16, 3))]
    z, speeds = matrix.to_dense() @ matrix.to_dense() @ torch.tensor(graph.features.toarray()), [0, 0]

    def loss(nodes):
        return torch.nn.functional.cross_entropy((z @ weights[0] @ weights[1])[nodes], graph.y[nodes])

    for _ in range(10):
        slopes = torch.autograd.grad(loss(np.arange(taught)), weights, create_graph=True)
        speeds = [0.9 * speed + slope for speed, slope in zip(speeds, slopes, strict=True)]
        weights = [weight - 0.1 * speed for weight, speed in zip(weights, speeds, strict=True)]
    gradients = [torch.autograd.grad(value, a, retain_graph=True)[0] for value in (ours, loss(targets))]
    torch.testing.assert_close(ours, loss(targets))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("threat", ["rdga", "uga"])
def test_metattack_isolates_no_node(threat):
    victim = victim_of("gcn", random_graph(0, 60, 50))
    graph, rules = victim.graph, threat_of(threat, victim.graph)
    attack = resolve("attack", "metattack:rounds=2,epochs=5").build()
    [[moves]] = search_global(attack, problem_of(victim, rules, np.arange(30, 60)), np.array([60])).moves
    assert len(moves) > 30
    assert (graph.flipped(rules.changed_links(moves)).degrees > 0)[graph.degrees > 0].all()
