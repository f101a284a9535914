"""Liu et al., "Elastic Graph Neural Networks", ICML 2021."""

from torch import Tensor

from robench import Adjacency, Defense, register_defense
from robench.graph.messages import clip_rows
from robench_defenses.checks import at_least
from robench_defenses.layers import perceptron
from robench_defenses.operators import undirected


@register_defense("elastic-gnn")
class ElasticGNN(Defense):
    """An MLP whose logits are smoothed under an ℓ₂₁ penalty, which limits the pull of any one link.

    With γ = 1/(1 + λ₂) and (BF)_uv = F_u/√d_u − F_v/√d_v, from F = H = MLP(X) and Z = 0, `steps` times:

        Y = γH + (1 − γ) Â F
        Z ← Z + B(Y − γ Bᵀ(S∘Z)) / 2γ, with each link's row cut to length λ₁
        F = Y − γ Bᵀ(S∘Z)

    The authors have no link weights. S stands where a weight of 0 is no link and still has a gradient.
    """

    def __init__(
        self,
        num_features: int,
        num_classes: int,
        hidden: int = 64,
        dropout: float = 0.5,
        lambda1: float = 3.0,
        lambda2: float = 3.0,
        steps: int = 10,
    ) -> None:
        super().__init__()
        at_least(0, lambda1=lambda1, lambda2=lambda2, steps=steps)
        self.lambda1, self.gamma, self.steps = lambda1, 1 / (1 + lambda2), steps
        self.hops = 2 * steps + 1
        self.mlp = perceptron(num_features, num_classes, hidden, dropout)

    def encode(self, x: Tensor) -> Tensor:
        return self.mlp(x)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        smoothing, divergence, scale = adj.derived(_matrices)
        step = scale[:, None] / (2 * self.gamma)
        f, z, pull = h, h.new_zeros(()), h.new_zeros(())
        for _ in range(self.steps):
            y = (smoothing @ f).lerp(h, self.gamma)
            z = clip_rows(z + adj.differences(step * y.sub(pull, alpha=self.gamma)), self.lambda1)
            pull = divergence.weighted_sum(z)
            f = y.sub(pull, alpha=self.gamma)
        return f


def _matrices(adj: Adjacency) -> tuple[Adjacency, Adjacency, Tensor]:
    """Â, D^-½ S and D^-½. As Z_vu = −Z_uv, the second one's weighted sum of Z is Bᵀ(S∘Z)."""
    links = undirected(adj)
    scale = (links.row_sums() + 1).rsqrt()
    return links.with_self_loops().scaled(scale, scale), links.scaled(scale), scale
