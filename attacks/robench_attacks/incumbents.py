"""The best moves found so far, and which targets they have broken."""

import numpy as np

from robench.arrays import Floats, Ints
from robench.core.attack import Problem
from robench.core.margins import margins
from robench.graph.moves import Moves
from robench_attacks.selection import least


class Incumbents:
    """Every search tries its moves here, so that none can lose a better answer that another has found.

    Attributes:
        margins: each target's least margin so far, as the search's view of the victim estimates it.
        broken: confirmed by the exact answer. Never set when the problem does not stop early.
        member: the name under which improvements are credited in `finders`.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.moves = Moves.none(len(problem), problem.threat.paired)
        self.logits = problem.victim.logits[problem.targets]
        self.margins = margins(self.logits, problem.labels)
        self.broken = (self.logits.argmax(1) != problem.labels) & problem.stop_early
        self.member: str | None = None
        self.finders = np.full(len(problem), None)

    @property
    def standing(self) -> Ints:
        """The targets that are worth searching on."""
        movable = not self.problem.victim.ignores_links
        return np.flatnonzero(~self.broken & (self.problem.budgets > 0) & movable)

    def attempt(self, owners: Ints, trials: Moves) -> Floats:
        """The logits of target `owners[i]` after trial i, which must be legal and affordable."""
        problem = self.problem
        logits = problem.victim.search_logits(problem.targets[owners], trials)
        found = margins(logits, problem.labels[owners])
        best = least(owners, found)
        best = best[~self.broken[owners[best]]]
        gains = found[best] < self.margins[owners[best]]
        if problem.stop_early:
            # An estimate below 0 may have been refuted, so any new one there earns an exact look too.
            close = np.flatnonzero((gains | (found[best] < 0)) & (found[best] <= problem.victim.search_error))
            if len(close):
                suspects = owners[best[close]]
                exact = problem.victim.exact_logits(problem.targets[suspects], trials.take(best[close]))
                self.broken[suspects] = exact.argmax(1) != problem.labels[suspects]
                gains[close] |= self.broken[suspects]
        if gains.any():
            best = best[gains]
            improved = owners[best]
            self.moves = self.moves.replaced(improved, trials.take(best))
            self.logits[improved], self.margins[improved] = logits[best], found[best]
            self.finders[improved] = self.member
        return logits
