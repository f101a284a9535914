"""A threat that locks most far ends, without saying which, must not weaken a search."""

import numpy as np
import pytest
from graphs import random_graph, victim_of

from robench import Threat
from robench.core.registry import resolve
from robench.runner.score import score
from robench.runner.search import search


class FewSources(Threat):
    def allows(self, target, u, v):
        return (u % 16 == 5) & (u != target)


class FewPartners(Threat):
    paired = True

    def allows(self, target, u, v):
        return (u % 16 == 5) | (v % 16 == 5)


@pytest.mark.parametrize("rules", [FewSources, FewPartners])
def test_auto_matches_exhaustive_search_under_a_narrow_threat(rules):
    victim, targets, allowed = (
        victim_of("bbrw-gcn", random_graph(1, 200, 300)),
        np.arange(12),
        np.ones((1, 12), int),
    )
    threat, auto = rules().bind(victim.graph, 0), resolve("attack", "auto").build()
    found = search(victim, auto, threat, targets, allowed, victim.graph.labels, 0)
    outcomes = score(victim, threat, targets, [1], allowed, found, exhaustive=True)
    assert not all(outcome.correct for outcome in outcomes)
    assert [outcome.correct for outcome in outcomes] == [outcome.certified for outcome in outcomes]
