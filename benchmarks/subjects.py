"""Fitted defenses and their targets, attacked and scored by the runner's own functions."""

import time
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch

from robench.core import registry
from robench.core.attack import Attack
from robench.core.training import fit
from robench.core.victim import Victim
from robench.data.load import load_dataset
from robench.data.splits import make_split, target_pool, training_graph
from robench.runner.score import score
from robench.runner.search import search
from robench.runner.tuned import shipped_choices

torch.set_num_threads(1)


@dataclass(frozen=True)
class Measured:
    held: np.ndarray  # by budget, then target
    seconds: float  # of processor time, with set-up and scoring
    flags: list[str]


class Subject:
    """A defense with the parameters that a run gives it, fitted to a data set's first transductive split."""

    def __init__(self, dataset: str, defense: str, epochs: int | None = None) -> None:
        self.dataset, self.name, self.epochs = dataset, defense, epochs
        data = _load(dataset)
        self.graph, self.split = data.graph, make_split(data.graph, data.default_split, 0, 0)
        self.shown = training_graph(self.graph, self.split, np.zeros(0, np.int64))
        self.pool = target_pool(self.split, 0, 0)

    def build(self) -> torch.nn.Module:
        method = registry.resolve("defense", self.name)
        tuned = shipped_choices(self.graph.digest).get(method.name, {})
        tuned |= {"epochs": self.epochs} if self.epochs else {}
        return method.with_defaults(tuned).build(self.graph.num_features, self.graph.num_classes)

    @cached_property
    def defense(self) -> torch.nn.Module:
        return fit(self.build, self.shown, self.split, seed=0)

    @property
    def surrogate(self) -> Subject:
        return subject(self.dataset, "gcn", self.epochs)

    def victim(self) -> Victim:
        return Victim(self.defense, self.graph, 0, lambda: self.surrogate.victim())

    def threat(self, name: str = "rdga"):
        return registry.resolve("threat", name).build().bind(self.graph, 0)

    def correct(self, nodes: np.ndarray) -> np.ndarray:
        return nodes[self.victim().predictions[nodes] == self.graph.labels[nodes]]

    def budgets(self, targets: np.ndarray, *rates: float) -> np.ndarray:
        return np.ceil(np.array(rates)[:, None] * self.graph.degrees[targets]).astype(np.int64)

    def attack(self, attack: str | Attack, targets, allowed, threat: str = "rdga", victim=None) -> Measured:
        method = registry.resolve("attack", attack).build() if isinstance(attack, str) else attack
        rules, _ = self.threat(threat), (self.defense, self.surrogate.defense)  # fitting is not timed
        start = time.process_time()
        victim = victim or self.victim()
        found = search(victim, method, rules, targets, allowed, self.shown.labels, seed=0)
        outcomes = score(victim, rules, targets, range(len(allowed)), allowed, found)
        seconds = time.process_time() - start
        return Measured(
            np.reshape([outcome.correct for outcome in outcomes], allowed.shape), seconds, found.flags
        )


_load = cache(load_dataset)
_subject = cache(Subject)


def subject(dataset: str, defense: str, epochs: int | None = None) -> Subject:
    """Each is fitted once a process."""
    return _subject(dataset, defense, epochs)
