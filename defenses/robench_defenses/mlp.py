"""The baseline that reads no link."""

import numpy as np
from torch import Tensor

from robench import Adjacency, Defense, Threat, register_defense
from robench.arrays import Bools, Ints
from robench_defenses.layers import perceptron


@register_defense("mlp")
class MLP(Defense):
    """A two-layer perceptron that ignores the graph."""

    hops = 0

    def __init__(self, num_features: int, num_classes: int, hidden: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        self.mlp = perceptron(num_features, num_classes, hidden, dropout)

    def encode(self, x: Tensor) -> Tensor:
        return self.mlp(x)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        return h

    def certify(self, h: Tensor, adj: Adjacency, targets: Ints, budgets: Ints, threat: Threat) -> Bools:
        return np.ones(len(targets), bool)
