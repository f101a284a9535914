"""Tong et al., "Digraph Inception Convolutional Networks", NeurIPS 2020."""

from torch import Tensor

from robench import Adjacency, register_defense
from robench_defenses.checks import at_least, between, positive
from robench_defenses.gcn import GCN
from robench_defenses.layers import row_lengths
from robench_defenses.operators import Operator


class PageRankLaplacian(Operator):
    """N(Π^½ P Π^-½ + Π^-½ Pᵀ Π^½), with P = rownorm(A + I) and π = (1 − α) Pᵀπ + α.

    The scale of π cancels, so it need not sum to 1, and the node count never enters.
    """

    def __init__(self, alpha: float, iterations: int) -> None:
        positive(alpha=alpha)
        between(0, 1, alpha=alpha)
        at_least(1, iterations=iterations)
        self.alpha, self.iterations = alpha, iterations

    def matrix(self, adj: Adjacency) -> Adjacency:
        out_degrees = adj.row_sums()
        root = self._pagerank(adj, out_degrees).sqrt()
        flow = adj.with_self_loops().scaled(root / (out_degrees + 1), root.reciprocal())
        return (flow + flow.T).sym_normalized()

    def _pagerank(self, adj: Adjacency, out_degrees: Tensor) -> Tensor:
        """Iterates on what a node sends along each link. Solving for its own loop speeds this up."""
        scale = (out_degrees + self.alpha).reciprocal()
        incoming = adj.T.scaled(left=(1 - self.alpha) * scale)
        sent = restart = self.alpha * scale[:, None]
        for _ in range(self.iterations):
            sent = restart + incoming @ sent
        return sent[:, 0] * (out_degrees + 1)


@register_defense("digcn")
class DiGCN(GCN):
    """A GCN on the directed Laplacian of personalised PageRank.

    Features are row-normalised. This is the authors' approximate form, without the inception blocks.
    """

    lr = 0.05
    weight_decay = 1e-4

    def __init__(
        self,
        num_features: int,
        num_classes: int,
        hidden: int = 64,
        dropout: float = 0.5,
        alpha: float = 0.1,
        iterations: int = 30,
    ) -> None:
        super().__init__(num_features, num_classes, hidden, dropout)
        self.operator = PageRankLaplacian(alpha, iterations)

    def encode(self, x: Tensor) -> Tensor:
        return super().encode(x) / row_lengths(x)
