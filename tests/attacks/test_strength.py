"""Quick versions of benchmarks/exhaustive.py and benchmarks/strength.py."""

import os

import numpy as np
import pytest
from exhaustive import compare_single_flips, compare_small, small_graph
from graphs import THREATS
from strength import OTHERS, Tenfold, masked, missed
from subjects import subject

from robench import MethodError
from robench.core.registry import resolve
from robench.graph.moves import Moves
from robench.runner.score import score
from robench.runner.search import search

GRAPH = "synthetic:nodes=400"


def outcomes_of(case, attack, threat, allowed, exhaustive=False, victim=None):
    victim, rules, targets = victim or case.victim(), case.threat(threat), case.pool[: allowed.shape[1]]
    found = search(victim, resolve("attack", attack).build(), rules, targets, allowed, case.shown.labels, 0)
    return score(victim, rules, targets, range(len(allowed)), allowed, found, exhaustive)


@pytest.mark.parametrize(
    ("defense", "threat"),
    [("gcn", "rdga"), ("appnp-rw-out", "rdga"), ("soft-median", "rdga"), ("bbrw-gcn", "uga")],
)
def test_auto_breaks_what_one_or_two_flips_can(defense, threat):
    breakable, broken = compare_small(defense, small_graph(1, nodes=12), threat)
    assert broken == breakable > 0


@pytest.mark.skipif("ROBENCH_DATA" not in os.environ, reason="needs Cora-ML")
def test_auto_matches_every_single_flip_on_cora_ml():
    breakable, broken = compare_single_flips("bbrw-gcn", "cora-ml", count=3)
    assert broken == breakable


def test_nothing_else_breaks_autos_survivors():
    case = subject(GRAPH, "bbrw-gcn")
    auto, broken = missed(case, case.pool[:8], [*OTHERS, Tenfold()])
    assert auto.held[0].any() and not auto.held[-1].all()
    assert not broken.any()


def test_a_hidden_gradient_is_flagged_and_gains_nothing():
    case = subject(GRAPH, "gcn")
    (_, plain, no_flags), *hidden = masked(case, case.pool[:20])
    assert no_flags == []
    for _, standing, flags in hidden:
        assert standing.tolist() == plain.tolist() and flags == ["link gradients vanish"]


@pytest.mark.parametrize("attack", ["pgd", "greedy", "evolution", "fga", "prbcd", "nettack"])
def test_each_search_beats_random_flips(attack):
    case = subject(GRAPH, "gcn")
    targets = case.correct(case.pool)
    held = [case.attack(name, targets, case.budgets(targets, 1)).held.mean() for name in (attack, "random")]
    assert held[0] < held[1] - 0.2


@pytest.mark.parametrize("attack", ["pgd", "greedy"])
def test_an_out_link_model_is_attacked_through_its_neighbours(attack):
    outcomes = outcomes_of(subject(GRAPH, "gcn-rw-out"), attack, "rdga", np.full((1, 20), 6))
    broken = [o for o in outcomes if o.clean_prediction == o.label and not o.correct]
    assert broken and all(any(o.target not in flip for flip in o.flips) for o in broken)


def test_auto_names_the_member_and_keeps_no_needless_flip():
    case = subject(GRAPH, "gcn")
    victim, outcomes = case.victim(), outcomes_of(case, "auto", "rdga", np.full((1, 20), 8))
    broken = [o for o in outcomes if o.flips and not o.correct]
    assert len(broken) > 10 and {o.broken_by for o in broken} <= {"pgd", "greedy", "transfer", "evolution"}
    for o in broken:
        fewer = Moves.of([o.flips[:i] + o.flips[i + 1 :] for i in range(o.spent)])
        assert (victim.exact_logits(np.full(o.spent, o.target), fewer).argmax(1) == o.label).all()


@pytest.mark.parametrize("threat", THREATS)
def test_out_hop_is_certified_only_while_out_links_are_locked(threat):
    outcomes = outcomes_of(subject(GRAPH, "out-hop"), "auto", threat, np.full((1, 20), 4))
    if threat in ("rdga", "link-spam:count=4"):
        assert [o.certified for o in outcomes] == [o.clean_prediction == o.label for o in outcomes]
        assert all(o.correct for o in outcomes if o.certified)
    else:
        assert not any(o.certified or o.correct for o in outcomes if o.degree == 0)
        assert sum(o.correct for o in outcomes) < sum(o.clean_prediction == o.label for o in outcomes)


@pytest.mark.parametrize("threat", THREATS)
def test_trying_every_flip_closes_the_bracket(threat):
    outcomes = outcomes_of(subject("synthetic:nodes=80", "gcn"), "auto", threat, np.ones((1, 12), int), True)
    assert [o.certified for o in outcomes] == [o.correct for o in outcomes]


def test_a_false_certificate_fails_the_cell(monkeypatch):
    case = subject(GRAPH, "gcn")
    monkeypatch.setattr(case.defense, "certify", lambda h, adj, targets, *_: np.ones(len(targets), bool))
    with pytest.raises(MethodError, match=r"certified node \d+, yet the attack broke it"):
        outcomes_of(case, "pgd", "rdga", np.full((1, 10), 8))


@pytest.mark.skipif("ROBENCH_DATA" not in os.environ, reason="needs Cora-ML")
@pytest.mark.parametrize(
    ("defense", "clean", "most_left"), [("gcn", 0.826, 0.06), ("bbrw-gcn:beta=0.7", 0.816, 0.5)]
)
def test_rdga_on_cora_ml(defense, clean, most_left):
    case = subject("cora-ml", defense)
    assert len(case.correct(case.split.test)) / len(case.split.test) == pytest.approx(clean, abs=0.03)
    assert case.attack("pgd", case.pool, case.budgets(case.pool, 1)).held.mean() <= most_left
