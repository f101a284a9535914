"""The base class of every attack, and the problem that it is handed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from robench.arrays import Bools, Floats, Ints
from robench.core.margins import margins
from robench.core.records import Game
from robench.core.threats import Threat
from robench.errors import RobenchError
from robench.graph.graph import Graph
from robench.graph.moves import Moves

if TYPE_CHECKING:
    from robench.core.global_problem import GlobalProblem
    from robench.core.victim import Victim


class Unsupported(RobenchError):
    """Raised by an attack that makes no sense for this problem. Its cell is skipped, with the reason."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Targets to attack, each alone and from the clean graph.

    Attributes:
        labels, budgets: each target's true class and units of budget.
        known_labels: every node's class, but −1 outside the training and validation nodes.
        stop_early: False if the flips are meant for another model, so that more harm is still worth finding.
    """

    victim: Victim
    threat: Threat
    targets: Ints
    labels: Ints
    budgets: Ints
    known_labels: Ints
    seed: int
    stop_early: bool = True

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def graph(self) -> Graph:
        """The clean graph, with the known labels only."""
        return self.victim.graph.relabelled(self.known_labels)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def take(self, which: Ints) -> Problem:
        """The same problem for the targets at these positions; one may be taken many times."""
        return replace(
            self, targets=self.targets[which], labels=self.labels[which], budgets=self.budgets[which]
        )

    def legal(self, moves: Moves) -> Bools:
        """For each move of list i, whether the threat allows it against target i."""
        u, v = moves.pairs.T
        return (u != v) & self.threat.allows(self.targets[moves.owners], u, v)

    def direct(self, moves: Moves) -> Bools:
        """For each move of list i, whether target i is one of its ends."""
        targets = self.targets[moves.owners]
        return (moves.pairs[:, 0] == targets) | (moves.pairs[:, 1] == targets)

    def rationed(self, moves: Moves) -> Bools:
        return self.threat.rationed(self.targets[moves.owners], *moves.pairs.T)

    def affordable(self, moves: Moves) -> Bools:
        """For each list, whether it is within its target's budget and ration."""
        rationed = np.bincount(moves.owners[self.rationed(moves)], minlength=len(self))
        return (moves.counts <= self.budgets) & (rationed <= self.threat.ration(self.budgets))

    def margins(self, index: int, trials: Sequence[ArrayLike]) -> Floats:
        """The margin of the target at `index` after each of these lists of moves. Below 0, it is broken."""
        repeated, moves = np.full(len(trials), index), Moves.of(trials, self.threat.paired)
        if not ((moves.pairs >= 0) & (moves.pairs < self.graph.num_nodes)).all():
            raise ValueError("a trial names a node that is not in the graph")
        moves = moves.where(moves.pairs[:, 0] != moves.pairs[:, 1])
        return margins(self.victim.exact_logits(self.targets[repeated], moves), self.labels[repeated])


@dataclass(frozen=True)
class Credited:
    """An ensemble's answer: the moves, and for each target the member that found them."""

    moves: Moves
    finders: Sequence[str | None]


class Attack:
    """A search for harmful moves. A move (u, v) flips that link, or under `uga` that unordered pair.

    Attributes:
        version: for an attack whose results are ranked, raised whenever it changes.
        poisons_only: its moves harm only a defense that is trained anew on them.
    """

    version: int | None = None
    poisons_only: bool = False

    @property
    def games(self) -> list[Game]:
        """What it can be run for, going by the methods that it defines."""
        cls = type(self)
        if cls.search_global is Attack.search_global:
            return ["targeted"]
        if self.poisons_only:
            return ["poisoning"]
        return ["global", "poisoning"] if cls.search is Attack.search else ["targeted", "global", "poisoning"]

    def search(self, problem: Problem) -> Sequence[ArrayLike] | Moves | Credited:
        """One list of moves (u, v) for each target. The runner checks and scores them."""
        raise NotImplementedError(f"{type(self).__name__} must define search(problem)")

    def search_global(self, problem: GlobalProblem) -> ArrayLike | Moves | Credited:
        """One list of moves (u, v) against all the targets at once. Optional."""
        raise NotImplementedError
