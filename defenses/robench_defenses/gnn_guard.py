"""Zhang and Zitnik, "GNNGuard: Defending Graph Neural Networks against Adversarial Attacks", NeurIPS 2020."""

import torch
from torch import Tensor, nn

from robench import Adjacency, Defense, register_defense
from robench.graph.similarity import cosine
from robench_defenses.checks import at_least, between
from robench_defenses.layers import Dense, Dropout
from robench_defenses.operators import undirected

_TINY = 1e-6


@register_defense("gnn-guard")
class GNNGuard(Defense):
    """A GCN that weighs each link by the cosine of its ends, and drops those that are unlike.

    In each layer c_uv is the cosine of the inputs, or 0 below `threshold`, and k_u counts the links with
    c_uv > 0. G gives a node 1/(k_u + 1), and shares the rest among its links in proportion to c_uv. The first
    layer aggregates with G₁, and the second with βG₁ + (1 − β)G₂, where β is learned.
    """

    hops = 2

    def __init__(
        self,
        num_features: int,
        num_classes: int,
        hidden: int = 64,
        dropout: float = 0.5,
        threshold: float = 0.1,
    ) -> None:
        super().__init__()
        at_least(1, hidden=hidden)
        between(0, 1, threshold=threshold)
        self.threshold = threshold
        self.dropout = Dropout(dropout)
        self.first = Dense(num_features, hidden, bias=False)
        self.second = Dense(hidden, num_classes, bias=False)
        self.first_bias = nn.Parameter(torch.zeros(hidden))
        self.second_bias = nn.Parameter(torch.zeros(num_classes))
        self.memory = nn.Parameter(torch.zeros(()))  # the logit of β

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.first(self.dropout(x)), x

    def forward(self, h: tuple[Tensor, Tensor], adj: Adjacency) -> Tensor:
        z, x = h
        links, beta = adj.derived(undirected), self.memory.sigmoid()
        first = self.guarded(links, links.pairwise(cosine, x))
        z = (first @ z).add_(self.first_bias).relu_()
        scale = torch.linalg.vector_norm(z, dim=1).clamp(min=_TINY).reciprocal()
        second = self.guarded(links, links.with_values(links.dots(z, z)).scaled(scale, scale).values)
        return (first * beta + second * (1 - beta)) @ self.second(self.dropout(z)) + self.second_bias

    def guarded(self, links: Adjacency, cosines: Tensor) -> Adjacency:
        """G. A row's first link counts as 1 whatever its cosine, and at weight 0 has that gradient."""
        kept = links * (cosines >= max(self.threshold, _TINY))
        alike, count = kept * cosines, kept.row_sums()
        weights = alike.scaled(count / alike.row_sums().clamp(min=_TINY)) + kept.scaled(
            (count == 0).to(count.dtype)
        )
        return weights.with_self_loops().scaled((count + 1).reciprocal())
