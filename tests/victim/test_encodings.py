"""Encodings that a pass changes, or that cannot be cut into fields."""

import numpy as np
import pytest
from graphs import logits_after, random_graph

from robench import Defense, MethodError
from robench.core.victim import Victim
from robench.graph.moves import Moves


class Doubling(Defense):
    def forward(self, h, adj):
        return adj.with_self_loops() @ h.mul_(2)[:, :3]


@pytest.mark.parametrize("hops", [None, 1])
def test_a_defense_may_write_into_sparse_features(hops):
    graph, defense = random_graph(0), Doubling()
    defense.hops = hops
    victim = Victim(defense, graph)
    logits = victim.exact_logits(np.array([5]), Moves.of([[(5, 9)]]))
    np.testing.assert_allclose(logits[0], logits_after(defense, graph, [(5, 9)])[5], atol=1e-5)
    assert not victim.notes


class InNumPy(Defense):
    def encode(self, x):
        return x[:, :3].numpy()


def test_an_array_for_an_encoding_is_named():
    with pytest.raises(MethodError, match="encode must give tensors"):
        Victim(InNumPy(), random_graph(0))
