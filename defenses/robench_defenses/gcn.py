"""Kipf and Welling, "Semi-Supervised Classification with Graph Convolutional Networks", ICLR 2017."""

from typing import Any

import torch
from torch import Tensor, nn

from robench import Adjacency, register_defense
from robench_defenses.backbone import Backbone
from robench_defenses.checks import at_least
from robench_defenses.layers import Dense, Dropout


@register_defense("gcn")
class GCN(Backbone):
    """A two-layer graph convolutional network, without any defense.

    Logits = Â ReLU(Â X W₁ + b₁) W₂ + b₂.
    """

    depth = 2

    def __init__(self, num_features: int, num_classes: int, hidden: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        at_least(1, hidden=hidden)
        self.dropout = Dropout(dropout)
        self.first = Dense(num_features, hidden, bias=False)
        self.second = Dense(hidden, num_classes, bias=False)
        self.first_bias = nn.Parameter(torch.zeros(hidden))
        self.second_bias = nn.Parameter(torch.zeros(num_classes))

    def encode(self, x: Tensor) -> Any:
        return self.first(self.dropout(x))

    def forward(self, h: Any, adj: Adjacency) -> Tensor:
        matrix = self.operator(adj)
        h = (self.aggregate(matrix, h) + self.first_bias).relu_()
        return self.aggregate(matrix, self.second(self.dropout(h))) + self.second_bias

    def aggregate(self, matrix: Adjacency, z: Tensor) -> Tensor:
        return matrix @ z
