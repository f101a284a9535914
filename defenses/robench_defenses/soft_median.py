"""Geisler et al., "Robustness of Graph Neural Networks at Scale", NeurIPS 2021."""

import math
from typing import ClassVar

from torch import Tensor

from robench import Adjacency, register_defense
from robench_defenses.checks import positive
from robench_defenses.gcn import GCN

# Only a candidate link can score above its row's best; the cap keeps its gradient finite.
_LARGEST_EXPONENT = 10.0


@register_defense("soft-median")
class SoftMedian(GCN):
    """A GCN that weighs each neighbour by its closeness to the neighbourhood's median.

    With μ_u the weighted median of row u, a_uv is multiplied by exp(−‖μ_u − z_v‖ / (T √width)), and the
    row is scaled back to its old sum. The authors' dense diffusion (GDC) is left out.
    """

    weight_decay = 1e-3
    search_space: ClassVar = {"temperature": (0.2, 0.5, 1.0, 5.0)}

    def __init__(
        self,
        num_features: int,
        num_classes: int,
        hidden: int = 64,
        dropout: float = 0.5,
        temperature: float = 0.5,
    ) -> None:
        super().__init__(num_features, num_classes, hidden, dropout)
        positive(temperature=temperature)
        self.temperature = temperature

    def aggregate(self, matrix: Adjacency, z: Tensor) -> Tensor:
        scores = matrix.distances(matrix.row_median(z), z) / (-self.temperature * math.sqrt(z.shape[1]))
        scores = scores - matrix.row_max(scores).index_select(0, matrix.rows)
        soft = matrix * scores.clamp(max=_LARGEST_EXPONENT).exp()
        return soft.row_normalized().scaled(matrix.row_sums()) @ z
