"""MagNet at q = 0, on the graph without its directions."""

from torch import Tensor

from robench import Adjacency, Defense, register_defense
from robench_defenses.checks import at_least
from robench_defenses.layers import Dense, Dropout
from robench_defenses.operators import undirected


@register_defense("magnet-undirected")
class UndirectedMagNet(Defense):
    """MagNet without phases or directions.

    At q = 0 the imaginary parts only repeat the real ones, so they are left out: with C = N(S), each of two
    layers is ReLU(Z W₀ − C Z W₁ + b), and a linear classifier follows.
    """

    hops = 3

    def __init__(self, num_features: int, num_classes: int, hidden: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        at_least(1, hidden=hidden)
        self.dropout = Dropout(dropout)
        self.first_own = Dense(num_features, hidden)
        self.first_others = Dense(num_features, hidden, bias=False)
        self.second_own = Dense(hidden, hidden)
        self.second_others = Dense(hidden, hidden, bias=False)
        self.classifier = Dense(hidden, num_classes)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.dropout(x)
        return self.first_own(x), self.first_others(x)

    def forward(self, h: tuple[Tensor, Tensor], adj: Adjacency) -> Tensor:
        matrix = adj.derived(_normalized)
        own, others = h
        z = (own - matrix @ others).relu_()
        z = (self.second_own(z) - matrix @ self.second_others(z)).relu_()
        return self.classifier(self.dropout(z))


def _normalized(adj: Adjacency) -> Adjacency:
    return undirected(adj).sym_normalized(floor=1)
