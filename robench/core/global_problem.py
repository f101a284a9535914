"""The problem of a global attack: one perturbation against all the targets."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from robench.arrays import Bools, Floats, Ints
from robench.core.attack import Problem
from robench.core.margins import margins
from robench.core.threats import Threat
from robench.graph.graph import Graph
from robench.graph.moves import Moves

if TYPE_CHECKING:
    from robench.core.victim import Victim


class Joint(Threat):
    """A threat against several targets: a move must be legal against each. `target` is ignored."""

    def __init__(self, threat: Threat, targets: Ints) -> None:
        self._threat, self._targets = threat, targets
        self.graph, self.seed = threat.graph, threat.seed
        self.paired, self.locks_out_links = threat.paired, threat.locks_out_links
        self._is_target = np.bincount(targets, minlength=self.graph.num_nodes) > 0

    def allows(self, target: Ints, u: Ints, v: Ints) -> Bools:
        legal = np.ones(len(u), bool)
        for judge in self._judges(u, v):
            legal &= self._threat.allows(judge, u, v)
        return legal

    def rationed(self, target: Ints, u: Ints, v: Ints) -> Bools:
        rationed = np.zeros(len(u), bool)
        for judge in self._judges(u, v):
            rationed |= self._threat.rationed(judge, u, v)
        return rationed

    def ration(self, budget: Ints) -> Ints:
        return self._threat.ration(budget)

    def sources(self) -> Ints | None:
        return self._threat.sources()

    def _judges(self, u: Ints, v: Ints) -> Iterator[Ints]:
        """Targets whose answers settle each move. Of any three, one is not an end of it."""
        few = self._threat.reads_ends
        for target in self._targets[: 3 if few else None]:
            yield np.full(len(u), target)
        for end in (u, v) if few else ():
            yield np.where(self._is_target[end], end, self._targets[0])


@dataclass(frozen=True, eq=False)
class GlobalProblem:
    """Targets to attack all at once, with one list of moves.

    Attributes:
        labels: each target's true class; under poisoning, the class that the victim predicts.
        known_labels: every node's class, but −1 outside the training and validation nodes.
        train: the nodes that a defense is trained on.
        earlier: this attack's answer for the next smaller budget, which it may build on.
        stop_early: False if the moves are meant for another model, so that more harm is still worth finding.
    """

    victim: Victim
    threat: Threat
    targets: Ints
    labels: Ints
    known_labels: Ints
    train: Ints
    seed: int
    earlier: Moves
    budget: int = 0
    stop_early: bool = True

    @classmethod
    def of(
        cls,
        victim: Victim,
        threat: Threat,
        targets: Ints,
        known: Ints,
        train: Ints,
        seed: int,
        poisoning: bool,
    ) -> GlobalProblem:
        """`threat` is the one against a single target."""
        labels = (victim.predictions if poisoning else victim.graph.labels)[targets]
        nothing = Moves.none(1, threat.paired)
        return cls(victim, Joint(threat, targets), targets, labels, known, train, seed, nothing)

    @cached_property
    def apart(self) -> Problem:
        """The targets one by one, each with the whole budget, for drawing moves near them."""
        budgets = np.full(len(self.targets), self.budget)
        return Problem(
            self.victim, self.threat, self.targets, self.labels, budgets, self.known_labels, self.seed
        )

    @cached_property
    def as_one(self) -> Problem:
        """A problem with a single list, for whatever checks or projects moves."""
        return self.apart.take(np.zeros(1, np.int64))

    @property
    def graph(self) -> Graph:
        """The clean graph, with the known labels only."""
        return self.apart.graph

    @property
    def rng(self) -> np.random.Generator:
        return self.apart.rng

    def allows(self, u: Ints, v: Ints) -> Bools:
        """Whether each move (u, v) is legal against every target."""
        return (u != v) & self.threat.allows(u, u, v)

    def logits(self, moves: ArrayLike | Moves) -> Floats:
        """The victim's exact answer about each target after these moves, without training anew."""
        made = moves if isinstance(moves, Moves) else Moves.of([moves], self.threat.paired)
        return self.victim.model.verdict(self.victim.whole_field(made, applied=True).pattern, self.targets)

    def margins(self, moves: ArrayLike | Moves) -> Floats:
        """Each target's margin after these moves. Below 0, it is broken."""
        return margins(self.logits(moves), self.labels)
