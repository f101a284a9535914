"""The base class of every defense."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from robench.core.training import train

if TYPE_CHECKING:
    from robench.arrays import Bools, Ints
    from robench.core.threats import Threat
    from robench.graph.adjacency import Adjacency
    from robench.graph.graph import Graph, Split

TRAINING_PARAMS = ("lr", "weight_decay", "epochs", "patience")
"""Attributes that `NAME:key=value` may set on any defense, beside its constructor's parameters."""


class Defense(nn.Module):
    """A node classifier. Its constructor takes `num_features`, `num_classes` and its own parameters.

    Attributes:
        hops: a promise that a node's logits depend only on the subgraph within this many links of it,
            ignoring direction. None means the whole graph.
        differentiable: False if `forward` ignores link weights or leaves torch. It then sees real links only.
        stochastic: True tells `robench check` that noise at inference is meant.
        pretrained: True if the constructor loads trained weights. It then gets one split and no fit.
        search_space: the values that `robench tune` tries for the constructor's parameters.
    """

    hops: int | None = None
    differentiable: bool = True
    stochastic: bool = False
    pretrained: bool = False
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {}

    lr: float = 0.01
    weight_decay: float = 5e-4
    epochs: int = 500
    patience: int = 50

    def encode(self, x: Tensor) -> Any:
        """The graph-free part: a tensor or a tuple of them, one row a node. It is cached under attack."""
        return x

    def forward(self, h: Any, adj: Adjacency) -> Tensor:
        """Logits, one row a node, from the output of `encode`."""
        raise NotImplementedError(f"{type(self).__name__} must define forward(h, adj)")

    def loss(self, x: Tensor, adj: Adjacency, labels: Tensor, train: Tensor) -> Tensor:
        """One epoch's loss. `train` holds the numbers of the training nodes."""
        return cross_entropy(self(self.encode(x), adj)[train], labels[train])

    def fit(self, graph: Graph, split: Split) -> None:
        """Train on `graph`, which shows the labels of `split.train` and `split.val` only."""
        train(self, graph, split)

    def require(self, threat: Threat) -> None:
        """Raise `Unsupported` if it cannot be scored under this threat. Its cell is then skipped."""

    def certify(self, h: Any, adj: Adjacency, targets: Ints, budgets: Ints, threat: Threat) -> Bools | None:
        """For each target, whether no legal flips within its budget can change its prediction.

        None means that the defense offers no proof under this threat.
        """
        return None
