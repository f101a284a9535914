"""A backbone aggregates with `self.operator`, so its BBRW version is one more line."""

from torch import Tensor, nn

import robench
from robench_defenses.backbone import Backbone
from robench_defenses.biased import bbrw


@robench.register_defense("example-sgc")
class SGC(Backbone):
    """A linear model, smoothed over the graph."""

    def __init__(self, num_features: int, num_classes: int, depth: int = 2) -> None:
        super().__init__()
        self.depth = depth
        self.linear = nn.Linear(num_features, num_classes)

    def encode(self, x: Tensor) -> Tensor:
        return self.linear(x)

    def forward(self, h: Tensor, adj: robench.Adjacency) -> Tensor:
        matrix = self.operator(adj)
        for _ in range(self.depth):
            h = matrix @ h
        return h


robench.register_defense("example-bbrw-sgc", "The same on the biased walk.")(bbrw(SGC))
