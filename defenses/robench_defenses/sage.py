"""Hamilton, Ying and Leskovec, "Inductive Representation Learning on Large Graphs", NeurIPS 2017."""

from torch import Tensor

from robench import Adjacency, Defense, register_defense
from robench_defenses.checks import at_least
from robench_defenses.layers import Dense, Dropout
from robench_defenses.operators import undirected


@register_defense("sage")
class GraphSAGE(Defense):
    """A network that keeps a node's own features apart from the mean of its neighbours'.

    Each of two layers is H W₁ + rownorm(S) H W₂ + b, with ReLU between them. No neighbours are sampled.
    """

    hops = 2

    def __init__(self, num_features: int, num_classes: int, hidden: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        at_least(1, hidden=hidden)
        self.dropout = Dropout(dropout)
        self.first_own = Dense(num_features, hidden)
        self.first_others = Dense(num_features, hidden, bias=False)
        self.second_own = Dense(hidden, num_classes)
        self.second_others = Dense(hidden, num_classes, bias=False)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.dropout(x)
        return self.first_own(x), self.first_others(x)

    def forward(self, h: tuple[Tensor, Tensor], adj: Adjacency) -> Tensor:
        mean = adj.derived(_mean)
        own, others = h
        z = self.dropout((own + mean @ others).relu_())
        return self.second_own(z) + mean @ self.second_others(z)


def _mean(adj: Adjacency) -> Adjacency:
    return undirected(adj).row_normalized(floor=1)
