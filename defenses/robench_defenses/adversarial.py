"""Xu et al., "Topology Attack and Defense for Graph Neural Networks", IJCAI 2019."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from robench import Adjacency, Defense, GlobalProblem, Graph, MethodError, Split
from robench.core.threats import PartlyRestricted
from robench.core.victim import Victim
from robench.graph.ops import array
from robench_attacks.pgd import PGD


class Adversarial(Defense):
    """Adversarial training, for any defense with a link gradient: `class Mine(Adversarial, Backbone)`.

    A clean fit labels every node. The model then starts again, and learns those labels on the training graph
    under a global PGD attack on its own recent weights. That attack may flip any link.

    Attributes:
        attack_share: the attack's budget, as a share of the links.
        attack_period: epochs between attacks.
    """

    attack_share: float = 0.05
    attack_period: int = 20
    _lessons: Iterator[tuple[Adjacency, Tensor, Tensor]] | None = None

    def fit(self, graph: Graph, split: Split) -> None:
        start = copy.deepcopy(self.state_dict())
        super().fit(graph, split)
        with torch.no_grad():
            labels = array(self.eval()(self.encode(graph.x), graph.adj).argmax(1))
        labels[split.train] = graph.labels[split.train]
        self.load_state_dict(start)
        self._lessons = self._attacked(graph.relabelled(labels), split)
        super().fit(graph, split)
        del self._lessons

    def loss(self, x: Tensor, adj: Adjacency, labels: Tensor, train: Tensor) -> Tensor:
        return super().loss(x, *(next(self._lessons) if self._lessons else (adj, labels, train)))

    def _attacked(self, graph: Graph, split: Split) -> Iterator[tuple[Adjacency, Tensor, Tensor]]:
        nodes, adj = np.arange(graph.num_nodes), graph.adj
        threat = PartlyRestricted(mask_rate=0).bind(graph, 0)
        budget = math.ceil(self.attack_share * len(graph.links))
        while True:
            yield from [(adj, graph.y, torch.as_tensor(nodes, device=graph.device))] * self.attack_period
            if budget:
                seed = int(torch.randint(2**62, ()))
                victim = Victim(copy.deepcopy(self, {id(self._lessons): None}), graph, seed)
                if not victim.has_gradient:
                    raise MethodError("adversarial training needs a defense with a link gradient")
                problem = GlobalProblem.of(victim, threat, nodes, graph.labels, split.train, seed, False)
                moves = PGD(steps=4, samples=0).search_global(replace(problem, budget=budget))
                adj = graph.flipped(moves.pairs).adj
