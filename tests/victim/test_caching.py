"""A defense that remembers a graph must not look robust for it."""

import numpy as np
import pytest
from graphs import random_graph

from robench import Defense, MethodError
from robench.core.victim import Victim
from robench.graph.moves import Moves


class CachedBySize(Defense):
    def __init__(self, hops, size):
        super().__init__()
        self.hops, self.size, self.seen = hops, size, None

    def encode(self, x):
        return x[:, :3]

    def forward(self, h, adj):
        if self.seen != self.size(adj):
            self.seen, self.walk = self.size(adj), adj.with_self_loops().row_normalized()
        return self.walk @ h


@pytest.mark.parametrize("hops", [None, 1])
@pytest.mark.parametrize("size", [lambda adj: adj.num_nodes, lambda adj: (adj.num_nodes, adj.to_scipy().nnz)])
def test_an_operator_cached_by_the_graphs_size_fails(size, hops):
    targets = np.arange(5, 11)
    with pytest.raises(MethodError, match="cached graph"):
        victim = Victim(CachedBySize(hops, size), random_graph(0))
        victim.confirm_fields(targets, Moves.of([[(target, 0)] for target in targets]))
