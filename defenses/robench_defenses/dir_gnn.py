"""Rossi et al., "Edge Directionality Improves Learning on Heterophilic Graphs", LoG 2023."""

from torch import Tensor, nn

from robench import Adjacency, Defense, register_defense
from robench_defenses.checks import at_least, between
from robench_defenses.layers import Dense, Dropout

Projection = tuple[Tensor, Tensor, Tensor]  # for the node itself, its out-links and its in-links


@register_defense("dir-gnn")
class DirGNN(Defense):
    """A network with separate weights for out-links and in-links.

    With P = D_out^-½ A D_in^-½, each of two layers is H W₀ + α P H W₁ + (1 − α) Pᵀ H W₂ + b, with ReLU
    between them. `mean` puts rownorm(A) and rownorm(Aᵀ) in place of P and Pᵀ.
    """

    def __init__(
        self,
        num_features: int,
        num_classes: int,
        hidden: int = 64,
        dropout: float = 0.5,
        alpha: float = 0.5,
        mean: bool = False,
    ) -> None:
        super().__init__()
        at_least(1, hidden=hidden)
        between(0, 1, alpha=alpha)
        self.alpha, self.mean, self.hops = alpha, mean, 2 if mean else 3
        self.first = Projections(num_features, hidden, dropout)
        self.second = Projections(hidden, num_classes, dropout)

    def encode(self, x: Tensor) -> Projection:
        return self.first(x)

    def forward(self, h: Projection, adj: Adjacency) -> Tensor:
        along, against = adj.derived(self.matrices)
        own, outward, inward = h
        own, outward, inward = self.second((along @ outward).add_(against @ inward).add_(own).relu_())
        return own + along @ outward + against @ inward

    def matrices(self, adj: Adjacency) -> tuple[Adjacency, Adjacency]:
        """αP and (1 − α)Pᵀ."""
        if self.mean:
            along, against = adj.row_normalized(floor=1), adj.T.row_normalized(floor=1)
        else:
            along = adj.scaled(adj.row_sums().clamp(min=1).rsqrt(), adj.T.row_sums().clamp(min=1).rsqrt())
            against = along.T
        return self.alpha * along, (1 - self.alpha) * against


class Projections(nn.Module):
    """H W₀ + b, H W₁ and H W₂, after dropout."""

    def __init__(self, inputs: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.own = Dense(inputs, outputs)
        self.outward = Dense(inputs, outputs, bias=False)
        self.inward = Dense(inputs, outputs, bias=False)

    def forward(self, h: Tensor) -> Projection:
        h = self.dropout(h)
        return self.own(h), self.outward(h), self.inward(h)
