"""Wu et al., "Adversarial Examples on Graph Data: Deep Insights into Attack and Defense", IJCAI 2019."""

from typing import ClassVar

from torch import Tensor

from robench import Adjacency, register_defense
from robench.graph.similarity import jaccard
from robench_defenses.checks import between
from robench_defenses.gcn import GCN


@register_defense("jaccard-gcn")
class JaccardGCN(GCN):
    """GCN without the links whose two ends share too few features.

    A link stays if the Jaccard similarity of its ends' non-zero features is at least `threshold`.
    """

    search_space: ClassVar = {"threshold": (0.01, 0.02, 0.03, 0.05)}

    def __init__(
        self,
        num_features: int,
        num_classes: int,
        hidden: int = 64,
        dropout: float = 0.5,
        threshold: float = 0.01,
    ) -> None:
        super().__init__(num_features, num_classes, hidden, dropout)
        between(0, 1, threshold=threshold)
        self.threshold = threshold

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return super().encode(x), x

    def forward(self, h: tuple[Tensor, Tensor], adj: Adjacency) -> Tensor:
        hidden, x = h
        return super().forward(hidden, adj * (adj.pairwise(jaccard, x) >= self.threshold))
