"""Tong et al., "Directed Graph Convolutional Network", 2020."""

import torch
from torch import Tensor, nn

from robench import Adjacency, Defense, register_defense
from robench_defenses.checks import at_least
from robench_defenses.layers import Dense, Dropout
from robench_defenses.operators import Symmetric


@register_defense("dgcn")
class DGCN(Defense):
    """A GCN over three proximities: a link, a shared source and a shared target.

    Each of two layers is ReLU([G₁HW + b ‖ G₂HW + b ‖ G₃HW + b]), with G₁ = Â, G₂ = N(Aᵀ D_out⁻¹ A + I) and
    G₃ = N(A D_in⁻¹ Aᵀ + I). A linear classifier follows.
    """

    hops = 5
    first_order = Symmetric()

    def __init__(self, num_features: int, num_classes: int, hidden: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        at_least(1, hidden=hidden)
        self.dropout = Dropout(dropout)
        self.first = Dense(num_features, hidden, bias=False)
        self.second = Dense(3 * hidden, hidden, bias=False)
        self.first_bias = nn.Parameter(torch.zeros(hidden))
        self.second_bias = nn.Parameter(torch.zeros(hidden))
        self.classifier = Dense(3 * hidden, num_classes)

    def encode(self, x: Tensor) -> Tensor:
        return self.first(self.dropout(x))

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        proximities = self.first_order(adj), adj.derived(SharedSource), adj.T.derived(SharedSource)
        h = torch.cat([(g @ h).add(self.first_bias).relu_() for g in proximities], 1)
        h = self.second(h)
        h = torch.cat([(g @ h).add(self.second_bias).relu_() for g in proximities], 1)
        return self.classifier(self.dropout(h))


class SharedSource:
    """N(Aᵀ D_out⁻¹ A + I), kept as factors: a hub would make the product dense.

    On a real graph its row sums are 1 + the in-degrees, so they are taken as that at any weights.
    """

    def __init__(self, adj: Adjacency) -> None:
        scale = (adj.T.row_sums() + 1).rsqrt()
        self.outer = adj.T.scaled(left=scale)
        self.inner = adj.row_normalized(floor=1).scaled(right=scale)
        self.loops = scale.square()[:, None]

    def __matmul__(self, h: Tensor) -> Tensor:
        return (self.outer @ (self.inner @ h)).addcmul(self.loops, h)
