"""A defense that drops most new links must not look robust for hiding the few that it keeps."""

from dataclasses import replace

import numpy as np
import pytest
from graphs import logits_after, random_graph, threat_of, untrained, victim_of
from torch.nn.functional import normalize

from robench import Defense
from robench.core import admission
from robench.core.registry import resolve
from robench.core.victim import Victim
from robench.runner.score import score
from robench.runner.search import search


class CosineFilter(Defense):
    hops = 1

    def encode(self, x):
        return x[:, :3] + x[:, 3:6] - x[:, 6:9] + 0.1 * x[:, 9:] + 0.01, normalize(x)

    def forward(self, encoding, adj):
        (h, x), (u, v) = encoding, adj.edge_index
        weights = adj.edge_weight * ((x[u] * x[v]).sum(1) > 0.6)
        return h.index_add(0, v, weights[:, None] * h[u])


@pytest.mark.parametrize(
    ("threat", "differentiable", "most"), [("rdga", True, 4096), ("uga", False, 4096), ("rdga", True, 150)]
)
def test_auto_matches_exhaustive_search_behind_a_strict_filter(threat, differentiable, most, monkeypatch):
    monkeypatch.setattr(admission, "_MOST_TRIED", most)
    graph, defense = random_graph(1, 400, 800), CosineFilter()
    defense.differentiable = differentiable
    graph = replace(graph, labels=logits_after(defense, graph, []).argmax(1))
    victim = Victim(defense, graph, 0, lambda: Victim(untrained("gcn", graph), graph))
    rules, targets, allowed = threat_of(threat, graph), np.arange(20), np.ones((1, 20), int)
    found = search(victim, resolve("attack", "auto").build(), rules, targets, allowed, graph.labels, 0)
    outcomes = score(victim, rules, targets, [1], allowed, found, exhaustive=True)
    assert not all(outcome.correct for outcome in outcomes)
    assert [outcome.correct for outcome in outcomes] == [outcome.certified for outcome in outcomes]


@pytest.mark.parametrize("name", ["gcn", "jaccard-gcn", "bbrw-soft-median"])
def test_other_defenses_are_spared_the_trials(name):
    assert not victim_of(name, random_graph(1, 400, 800)).admission.is_strict
