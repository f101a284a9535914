"""A baseline that reads only the links that a node itself chose."""

import numpy as np
from torch import Tensor

from robench import Adjacency, Defense, Threat, register_defense
from robench.arrays import Bools, Ints
from robench_defenses.layers import perceptron


@register_defense("out-hop")
class OutHop(Defense):
    """An MLP, then one hop over the node's own out-links, which no rdga flip can move.

    Logits = rownorm(A + I) MLP(X).
    """

    hops = 1

    def __init__(self, num_features: int, num_classes: int, hidden: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        self.mlp = perceptron(num_features, num_classes, hidden, dropout)

    def encode(self, x: Tensor) -> Tensor:
        return self.mlp(x)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        return (h + adj @ h) / (1 + adj.row_sums())[:, None]

    def certify(
        self, h: Tensor, adj: Adjacency, targets: Ints, budgets: Ints, threat: Threat
    ) -> Bools | None:
        return np.ones(len(targets), bool) if threat.locks_out_links else None
