"""robench run --attack rdga --defense my-gcn --defense gcn --plugin examples/my_defense.py"""

from torch import Tensor, nn

import robench


@robench.register_defense("my-gcn")
class MyGCN(robench.Defense):
    """A GCN that trusts a node's out-links more than its in-links."""

    hops = 2

    def __init__(self, num_features: int, num_classes: int, beta: float = 0.7) -> None:
        super().__init__()
        self.beta = beta
        self.first = nn.Linear(num_features, 64)
        self.second = nn.Linear(64, num_classes)

    def encode(self, x: Tensor) -> Tensor:
        return self.first(x)

    def forward(self, h: Tensor, adj: robench.Adjacency) -> Tensor:
        walk = (self.beta * adj + (1 - self.beta) * adj.T).with_self_loops().row_normalized()
        return walk @ self.second((walk @ h).relu())
