"""Zhang et al., "MagNet: A Neural Network for Directed Graphs", NeurIPS 2021."""

import math

import torch
from torch import Tensor

from robench import Adjacency, Defense, register_defense
from robench_defenses.checks import at_least, between
from robench_defenses.layers import Dense, Dropout


@register_defense("magnet")
class MagNet(Defense):
    """A complex-valued network on the magnetic Laplacian, whose phase is a link's direction.

    With C = N((A + Aᵀ)/2) ∘ exp(2πiq(A − Aᵀ)), from Z = (1 + i)X, each of two layers is
    σ(Z W₀ − C Z W₁ + (1 + i)b), where σ zeroes a number whose real part is negative. A linear classifier
    reads [Re Z ‖ Im Z].
    """

    hops = 3

    def __init__(
        self, num_features: int, num_classes: int, hidden: int = 64, dropout: float = 0.5, q: float = 0.25
    ) -> None:
        super().__init__()
        at_least(1, hidden=hidden)
        between(0, 0.5, q=q)
        self.phase = 2 * math.pi * q
        self.dropout = Dropout(dropout)
        self.first_own = Dense(num_features, hidden)
        self.first_others = Dense(num_features, hidden, bias=False)
        self.second_own = Dense(hidden, hidden)
        self.second_others = Dense(hidden, hidden, bias=False)
        self.classifier = Dense(2 * hidden, num_classes)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.dropout(x)
        return self.first_own(x), self.first_others(x)

    def forward(self, h: tuple[Tensor, Tensor], adj: Adjacency) -> Tensor:
        cos, sin = adj.derived(self.matrices)
        own, others = h
        straight, turned = own - cos @ others, sin @ others
        real, imag = _activated(straight + turned, straight - turned)
        others_real, others_imag = self.second_others(real), self.second_others(imag)
        real, imag = _activated(
            self.second_own(real) - cos @ others_real + sin @ others_imag,
            self.second_own(imag) - cos @ others_imag - sin @ others_real,
        )
        return self.classifier(self.dropout(torch.cat([real, imag], 1)))

    def matrices(self, adj: Adjacency) -> tuple[Adjacency, Adjacency]:
        """Re C and Im C, linear in each link's weight, so that a new link's gradient sees its full phase."""
        both, mean = adj * adj.T, (adj + adj.T) / 2
        scale = mean.row_sums().clamp(min=0.5).rsqrt()
        real = math.cos(self.phase) * (mean - both) + both
        imag = math.sin(self.phase) / 2 * (adj - adj.T)
        return real.scaled(scale, scale), imag.scaled(scale, scale)


def _activated(real: Tensor, imag: Tensor) -> tuple[Tensor, Tensor]:
    kept = torch.ge(real, 0, out=torch.empty_like(real))  # as numbers, which multiply faster than truths
    return real * kept, imag * kept
