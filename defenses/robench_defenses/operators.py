"""Operators turn a graph's links into the matrix that a backbone aggregates with."""

from typing import ClassVar

from robench.graph.adjacency import Adjacency


class Operator:
    """A function of the links alone, without learned parameters.

    Attributes:
        reach: how many links beyond a node's neighbours its row depends on. None means the whole graph.
    """

    reach: ClassVar[int | None] = None

    def __call__(self, adj: Adjacency) -> Adjacency:
        return adj.derived(self.matrix)

    def matrix(self, adj: Adjacency) -> Adjacency:
        raise NotImplementedError(f"{type(self).__name__} must define matrix(adj)")


class Symmetric(Operator):
    """GCN's Â = D^-½ (S + I) D^-½, which ignores direction."""

    reach = 1  # the neighbours' degrees

    def matrix(self, adj: Adjacency) -> Adjacency:
        return undirected(adj).with_self_loops().sym_normalized()


def undirected(adj: Adjacency) -> Adjacency:
    """S = A + Aᵀ − A∘Aᵀ: 1 where either link exists, and smooth in between."""
    return adj + adj.T - adj * adj.T
