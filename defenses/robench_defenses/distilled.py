"""Baselines that learn from the graph in training, and read little or none of it afterwards."""

import torch
from torch import Tensor

from robench import Adjacency, Defense, Graph, Split, register_defense
from robench_defenses.appnp import APPNP
from robench_defenses.mlp import MLP
from robench_defenses.out_hop import OutHop


class Distilled(Defense):
    """Trains on an APPNP teacher's class probabilities for every node of the training graph."""

    weight_decay = 5e-5
    _lesson: Tensor  # classes × nodes, as torch's softmax is slow along a short last axis

    def fit(self, graph: Graph, split: Split) -> None:
        teacher = APPNP(graph.num_features, graph.num_classes).to(graph.device)
        teacher.fit(graph, split)
        with torch.no_grad():
            self._lesson = teacher.eval()(teacher.encode(graph.x), graph.adj).T.softmax(0)
        super().fit(graph, split)
        del self._lesson

    def loss(self, x: Tensor, adj: Adjacency, labels: Tensor, train: Tensor) -> Tensor:
        return -(self._lesson * self(self.encode(x), adj).T.log_softmax(0)).sum(0).mean()


@register_defense("distilled-mlp")
class DistilledMLP(Distilled, MLP):
    """The MLP, trained on an APPNP teacher's predictions."""


@register_defense("distilled-out-hop")
class DistilledOutHop(Distilled, OutHop):
    """The out-hop model, trained on an APPNP teacher's predictions."""
