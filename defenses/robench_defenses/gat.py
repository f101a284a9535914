"""Veličković et al., "Graph Attention Networks", ICLR 2018."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import elu_, leaky_relu

from robench import Adjacency, Defense, register_defense
from robench_defenses.checks import at_least
from robench_defenses.layers import Dense, Dropout
from robench_defenses.operators import undirected

Projection = tuple[Tensor, Tensor, Tensor]  # z, a₁·z and a₂·z
_SLOPE = 0.2
# Only a candidate link can score above its row's best; the cap keeps its gradient finite.
_LARGEST_EXPONENT = 10.0


@register_defense("gat")
class GAT(Defense):
    """A network that learns how much each node attends to each neighbour.

    In each head z = HW, and node u takes the mean of the z_v, weighed by
    (S + I)_uv exp(LeakyReLU(a₁·z_u + a₂·z_v)). The first layer's heads share `hidden`, and ELU follows it.
    The second layer has one head.
    """

    hops = 2
    lr = 0.005

    def __init__(
        self, num_features: int, num_classes: int, hidden: int = 64, dropout: float = 0.6, heads: int = 8
    ) -> None:
        super().__init__()
        at_least(1, hidden=hidden, heads=heads)
        width = math.ceil(hidden / heads)
        self.first = Attention(num_features, heads, width, dropout)
        self.second = Attention(heads * width, 1, num_classes, dropout)

    def encode(self, x: Tensor) -> Projection:
        return self.first.project(x)

    def forward(self, h: Projection, adj: Adjacency) -> Tensor:
        links = adj.derived(_with_loops)
        return self.second(self.second.project(elu_(self.first(h, links))), links)


class Attention(nn.Module):
    """One layer, with dropout on its inputs and on its attention."""

    def __init__(self, inputs: int, heads: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.linear = Dense(inputs, heads * width, bias=False)
        self.own = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, width)))
        self.other = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, width)))
        self.bias = nn.Parameter(torch.zeros(heads * width))

    def project(self, h: Tensor) -> Projection:
        z = self.linear(self.dropout(h))
        return z, z @ torch.block_diag(*self.own).T, z @ torch.block_diag(*self.other).T

    def forward(self, projection: Projection, links: Adjacency) -> Tensor:
        z, own, other = projection
        best = leaky_relu(own.detach() + links.neighbour_max(other), _SLOPE)
        scores = leaky_relu(links.sums(own, other), _SLOPE) - best.index_select(0, links.rows)
        weights = scores.clamp(max=_LARGEST_EXPONENT).exp()
        by_head = links.head_product(self.dropout(weights), z).unflatten(1, self.own.shape)
        return (by_head / links.weighted_sum(weights)[..., None]).flatten(1) + self.bias


def _with_loops(adj: Adjacency) -> Adjacency:
    return undirected(adj).with_self_loops()
