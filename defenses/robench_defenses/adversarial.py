"""Xu et al., "Topology Attack and Defense for Graph Neural Networks", IJCAI 2019."""

import copy
import math
from dataclasses import replace

import numpy as np
import torch

from robench import Defense, GlobalProblem, Graph, MethodError, Split, Threat
from robench.arrays import Bools, Ints
from robench.core.victim import Victim
from robench.graph.ops import array
from robench_attacks.pgd import PGD


class Adversarial(Defense):
    """Adversarial training, for any defense with a link gradient: `class Mine(Adversarial, GAT)`.

    A clean fit labels every node. Training then goes on in rounds, each of which learns those labels on a
    graph that a global PGD attack has made against the current weights. That attack may flip any link.
    Held-out nodes, which have neither features nor links, take no part.

    Attributes:
        attack_share: the attack's budget, as a share of the links.
        attack_period: epochs in a round.
        attack_rounds: the most rounds; there are fewer if `epochs` would be exceeded.
    """

    attack_share: float = 0.05
    attack_period: int = 20
    attack_rounds: int = 10

    def fit(self, graph: Graph, split: Split) -> None:
        super().fit(graph, split)
        with torch.no_grad():
            labels = array(self.eval()(self.encode(graph.x), graph.adj).argmax(1))
        labels[split.train] = graph.labels[split.train]
        taught, nodes = graph.relabelled(labels), np.flatnonzero(graph.degrees + abs(graph.features).sum(1))
        # No validation nodes: on the clean graph they would choose the weights from before any attack.
        everyone = Split(nodes, nodes[:0], nodes[:0])
        epochs, self.epochs = self.epochs, self.attack_period
        for _ in range(min(self.attack_rounds, math.ceil(epochs / self.attack_period))):
            super().fit(self._attacked(taught, nodes, split), everyone)
        self.epochs = epochs

    def _attacked(self, graph: Graph, nodes: Ints, split: Split) -> Graph:
        if not (budget := math.ceil(self.attack_share * len(graph.links))):
            return graph
        seed = int(torch.randint(2**62, ()))
        victim = Victim(copy.deepcopy(self), graph, seed)
        if not victim.has_gradient:
            raise MethodError("adversarial training needs a defense with a link gradient")
        threat = _Among(np.isin(np.arange(graph.num_nodes), nodes)).bind(graph, 0)
        problem = GlobalProblem.of(victim, threat, nodes, graph.labels, split.train, seed, False)
        return graph.flipped(PGD(steps=4, samples=0).search_global(replace(problem, budget=budget)).pairs)


class _Among(Threat):
    """Any link between two of the marked nodes."""

    reads_ends = True

    def __init__(self, marked: Bools) -> None:
        self._marked = marked

    def allows(self, target: Ints, u: Ints, v: Ints) -> Bools:
        return self._marked[u] & self._marked[v]
