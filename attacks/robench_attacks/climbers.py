"""Partial attacks that grow or change by exact trials, each aimed at one rival class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robench.arrays import Bools, Floats, Ints
from robench.core.attack import Problem
from robench.core.margins import best_rivals, margins, ranked_rivals
from robench.graph.moves import Moves
from robench_attacks.incumbents import Incumbents
from robench_attacks.selection import least


@dataclass(frozen=True, eq=False)
class Climbers:
    """Climber i has made the moves `made[i]` against the target at `owners[i]`.

    Attributes:
        margins: against its own rival. Following the strongest rival instead would be short-sighted.
    """

    best: Incumbents
    owners: Ints
    rivals: Ints
    made: Moves
    margins: Floats

    @classmethod
    def fresh(cls, best: Incumbents, live: Ints, rivals: int) -> Climbers:
        """For each target, one climber without moves for each of its strongest rivals."""
        problem = best.problem
        logits = problem.victim.logits[problem.targets]
        aims = ranked_rivals(logits[live], problem.labels[live], rivals)
        owners, aims = live.repeat(aims.shape[1]), aims.ravel()
        start = margins(logits[owners], problem.labels[owners], aims)
        return cls(best, owners, aims, Moves.none(len(owners), problem.threat.paired), start)

    @classmethod
    def resumed(cls, best: Incumbents, live: Ints) -> Climbers:
        """One climber for each target, from its best moves so far."""
        rivals = best_rivals(best.logits[live], best.problem.labels[live])
        return cls(best, live, rivals, best.moves.take(live), best.margins[live])

    def __len__(self) -> int:
        return len(self.owners)

    @cached_property
    def problem(self) -> Problem:
        return self.best.problem.take(self.owners)

    @property
    def standing(self) -> Bools:
        return ~self.best.broken[self.owners]

    @property
    def spare(self) -> Ints:
        return self.problem.budgets - self.made.counts

    def take(self, which: Ints) -> Climbers:
        return Climbers(
            self.best, self.owners[which], self.rivals[which], self.made.take(which), self.margins[which]
        )

    def where(self, keep: Bools) -> Climbers:
        return self.take(np.flatnonzero(keep))

    def replaced(self, which: Ints, new: Climbers) -> Climbers:
        found = self.margins.copy()
        found[which] = new.margins
        return Climbers(self.best, self.owners, self.rivals, self.made.replaced(which, new.made), found)

    def tried(self, parents: Ints, trials: Moves) -> Climbers:
        """Copies of these climbers with other moves. Those that break the budget get an infinite margin."""
        owners, rivals, problem = self.owners[parents], self.rivals[parents], self.best.problem
        found, fair = (
            np.full(len(parents), np.inf, np.float32),
            np.flatnonzero(problem.take(owners).affordable(trials)),
        )
        logits = self.best.attempt(owners[fair], trials if len(fair) == len(trials) else trials.take(fair))
        found[fair] = margins(logits, problem.labels[owners[fair]], rivals[fair])
        return Climbers(self.best, owners, rivals, trials, found)

    def succeeded(self, parents: Ints, children: Climbers, slack: float = 0) -> tuple[Climbers, Bools]:
        """Each climber's best child takes its place if that lowers the margin by more than `slack`."""
        heirs = least(parents, children.margins)
        heirs = heirs[children.margins[heirs] < self.margins[parents[heirs]] - slack]
        changed = np.zeros(len(self), bool)
        changed[parents[heirs]] = True
        return self.replaced(parents[heirs], children.take(heirs)), changed
