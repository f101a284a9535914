"""Gasteiger, Bojchevski and Günnemann, "Predict then Propagate", ICLR 2019."""

from torch import Tensor

from robench import Adjacency, register_defense
from robench_defenses.backbone import Backbone
from robench_defenses.checks import at_least, between
from robench_defenses.layers import perceptron


@register_defense("appnp")
class APPNP(Backbone):
    """An MLP whose logits spread by personalised PageRank.

    From Z = H = MLP(X), `steps` times: Z ← (1 − α) Â Z + α H. Features are not row-normalised.
    """

    depth: int

    def __init__(
        self,
        num_features: int,
        num_classes: int,
        hidden: int = 64,
        dropout: float = 0.5,
        alpha: float = 0.1,
        steps: int = 10,
    ) -> None:
        super().__init__()
        between(0, 1, alpha=alpha)
        at_least(0, steps=steps)
        self.alpha, self.depth = alpha, steps
        self.mlp = perceptron(num_features, num_classes, hidden, dropout)

    def encode(self, x: Tensor) -> Tensor:
        return self.mlp(x)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        matrix, z = self.operator(adj), h
        for _ in range(self.depth):
            z = (matrix @ z).lerp(h, self.alpha)
        return z
