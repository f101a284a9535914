"""Hou et al., "Robust Graph Neural Networks via Unbiased Aggregation", NeurIPS 2024."""

import torch
from torch import Tensor

from robench import Adjacency, register_defense
from robench_defenses.backbone import Backbone
from robench_defenses.checks import at_least, positive
from robench_defenses.layers import perceptron
from robench_defenses.operators import Symmetric, undirected

_SOFTENING = 0.01


@register_defense("rung")
class RUNG(Backbone):
    """An MLP whose logits are smoothed along links, the less the more their ends differ.

    With a random walk P, from F = H = MLP(X), `steps` times:

        W_uv = max(0, 1/(2y) − 1/(2γ)), where y = √(‖F_u − F_v‖ + 0.01), and W_uu = 0
        F_u ← (Σ_v W_uv P_uv F_v + λH_u) / (Σ_v W_uv P_uv + λ)

    As Â = D^½ P D^-½ for P = D⁻¹(S + I), the authors' rule is this one on D^-½ H, scaled back by D^½. Any
    other operator is P itself. As in the authors' code, y has a root, and training takes W as a constant.
    """

    depth: int
    lr = 0.05

    def __init__(
        self,
        num_features: int,
        num_classes: int,
        hidden: int = 64,
        dropout: float = 0.5,
        gamma: float = 6.0,
        lam: float = 1 / 9,
        steps: int = 10,
    ) -> None:
        super().__init__()
        positive(gamma=gamma, lam=lam)
        at_least(0, steps=steps)
        self.gamma, self.lam, self.depth = gamma, lam, steps
        self.mlp = perceptron(num_features, num_classes, hidden, dropout)

    def encode(self, x: Tensor) -> Tensor:
        return self.mlp(x)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        half_walk, scale = adj.derived(self.matrices)
        f = torch.cat([h / scale, torch.ones_like(scale)], 1)  # the column of ones sums the denominator
        anchor = self.lam * f
        for _ in range(self.depth):
            ends = f.detach() if self.training else f
            weights = ((adj.distances(ends, ends) + _SOFTENING).rsqrt() - 1 / self.gamma).relu_()
            total = (half_walk * weights) @ f + anchor
            f = total / total[:, -1:]
        return f[:, :-1] * scale

    def matrices(self, adj: Adjacency) -> tuple[Adjacency, Tensor]:
        """P/2 without its diagonal, and the column by which the logits are scaled."""
        if type(self.operator) is Symmetric:
            links = undirected(adj)
            degrees = links.row_sums() + 1
            return links.scaled(0.5 / degrees), degrees.sqrt()[:, None]
        walk = self.operator(adj)
        return walk * (0.5 * (walk.rows != walk.cols)), walk.values.new_ones(adj.num_nodes, 1)
