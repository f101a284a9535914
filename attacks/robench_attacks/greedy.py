"""Greedy search: shortlist by gradient, choose by exact margin, then improve by swaps."""

import numpy as np

from robench.arrays import Bools, Floats, Ints
from robench.core.registry import register_attack
from robench.graph.moves import Moves, occurrences
from robench_attacks.base import GlobalSearch, Search, at_least
from robench_attacks.candidates import Breadth, candidates, shortlist
from robench_attacks.climbers import Climbers
from robench_attacks.global_descent import GLOBAL_STEPS
from robench_attacks.global_greedy import Spender
from robench_attacks.global_leader import Leader
from robench_attacks.incumbents import Incumbents
from robench_attacks.selection import leave_one_out, ranks, singles, top, top_affordable, unavailable

_ROUNDS = 10  # a larger budget is spent several moves at a time
_LONGEST_TRIED_STRIDE = 12  # one move barely changes a hub, so its gradient is as good as a trial
_SWAPPED = 4  # how many of a climber's least useful moves may be swapped in a round
_BRANCHES = 8  # of direct first moves, and as many of indirect ones
_LARGEST_BRANCHED_BUDGET = 3
_LEAST_GAIN = 1e-4


@register_attack("greedy")
class Greedy(Search, GlobalSearch):
    """Add the move that lowers the margin most, of those that the gradient shortlists; then swap.

    Args:
        trials: how many moves are tried exactly for each one made.
        rivals: how many of the strongest other classes are aimed at, each in a search of its own.
        swaps: the most rounds of swaps.
        direct: far ends to consider for links with the target, beyond those that the budget needs.
        indirect: the same for links with the nodes near it.
    """

    def __init__(
        self, trials: int = 32, rivals: int = 3, swaps: int = 3, direct: int = 16, indirect: int = 8
    ) -> None:
        at_least(1, trials=trials, rivals=rivals)
        at_least(0, swaps=swaps, direct=direct, indirect=indirect)
        self.trials, self.rivals, self.swaps = trials, rivals, swaps
        self.breadth = Breadth(direct, indirect, anchors=32, rings=2, old_links=32)

    def improve(self, best: Incumbents, live: Ints) -> None:
        self.grow(Climbers.fresh(best, live, self.rivals))
        self.swap(Climbers.resumed(best, live[~best.broken[live]]))

    def improve_global(self, leader: Leader) -> None:
        spender = Spender(leader)
        spender.spend()
        spender.swap(GLOBAL_STEPS * self.swaps)

    def grow(self, climbers: Climbers) -> Climbers:
        """Spend each budget. Even a move that does not help is made: it may open the way to one that does."""
        going = np.flatnonzero(climbers.standing & (climbers.spare > 0))
        while len(going):
            grown, changed = self._extend(climbers.take(going))
            climbers = climbers.replaced(going, grown)
            going = going[changed & grown.standing & (grown.spare > 0)]
        return climbers

    def swap(self, climbers: Climbers) -> None:
        """Take back one move and make the best one instead, for as long as that helps."""
        for _ in range(self.swaps):
            swappable = (climbers.made.counts > 0) & (climbers.made.counts <= _ROUNDS * _LONGEST_TRIED_STRIDE)
            climbers = climbers.where(climbers.standing & swappable)
            if not len(climbers):
                return
            made = climbers.made
            # Of many moves, a sample is enough to find some of little use.
            examined = np.flatnonzero(top(made, climbers.problem.rng.random(len(made.pairs)), 8 * _SWAPPED))
            parents = made.owners[examined]
            lighter = climbers.tried(parents, leave_one_out(made, examined))
            spared = ranks(parents, lighter.margins) < _SWAPPED
            refilled, _ = self._extend(lighter.where(spared))
            climbers, changed = climbers.succeeded(parents[spared], refilled, _LEAST_GAIN)
            climbers = climbers.where(changed)

    def branch(self, best: Incumbents, live: Ints) -> None:
        """Grow from each of several first moves: the best pair need not hold the best single move."""
        budgets = best.problem.budgets[live]
        live = live[(budgets >= 2) & (budgets <= _LARGEST_BRANCHED_BUDGET)]
        if len(live):
            climbers = Climbers.fresh(best, live, self.rivals)
            moves, gains = self._gains(climbers)
            listed = moves.where(shortlist(climbers.problem, moves, gains, self.trials))
            openings = climbers.tried(listed.owners, singles(listed))
            kinds = 2 * listed.owners + climbers.problem.direct(listed)
            self.grow(openings.where(ranks(kinds, openings.margins) < _BRANCHES))

    def _gains(self, climbers: Climbers) -> tuple[Moves, Floats]:
        """Candidates, and how fast each lowers the margin; −inf for those that cannot be made."""
        problem, made = climbers.problem, climbers.made
        moves = candidates(problem, climbers.rivals[:, None], self.breadth, made)
        p = moves.among_first(made.counts).astype(np.float32)
        _, slopes = problem.victim.relax(problem.targets, moves).gradient(p, problem.labels, climbers.rivals)
        return moves, np.where(unavailable(problem, moves, made), -np.inf, -slopes)

    def _extend(self, climbers: Climbers) -> tuple[Climbers, Bools]:
        problem, made = climbers.problem, climbers.made
        moves, gains = self._gains(climbers)
        stride = np.minimum(-(-problem.budgets // _ROUNDS), climbers.spare)
        trials = self.trials if problem.victim.has_gradient else 4 * self.trials
        hub = stride > _LONGEST_TRIED_STRIDE
        shortlisted = shortlist(problem, moves, gains, np.where(hub, 1, trials // 2 + stride))
        listed = moves.where(shortlisted)
        tried = climbers.tried(listed.owners, made.take(listed.owners) + singles(listed))
        grown, changed = climbers.succeeded(listed.owners, tried, -np.inf)

        many = np.flatnonzero(changed & (stride > 1))
        if len(many):
            exact = np.full(len(gains), -np.inf)
            exact[shortlisted] = -tried.margins
            chosen = moves.where(
                top_affordable(problem, moves, np.where(hub[moves.owners], gains, exact), made, stride)
            )
            grown = grown.replaced(many, climbers.tried(many, (made + chosen).take(many)))
        return self._with_reciprocal_removals(climbers, grown, moves.where(gains > -np.inf)), changed

    def _with_reciprocal_removals(self, before: Climbers, grown: Climbers, moves: Moves) -> Climbers:
        """To an undirected model, removing half of a reciprocal pair is nothing: try both halves at once."""
        pattern, (u, v) = before.problem.graph.pattern, moves.pairs.T
        if moves.paired:
            return grown
        mutual = moves.where(
            pattern.has_links(u, v) & pattern.has_links(v, u) & (before.spare >= 2)[moves.owners]
        )
        keys = Moves(mutual.ptr, mutual.pairs, paired=True).keys(pattern.size)
        halves = mutual.where(occurrences(keys) == 1)  # the second half of each pair that has two
        halves = halves.where(halves.places < self.trials)
        if not len(halves.pairs):
            return grown
        parents, one = halves.owners, singles(halves)
        both = before.tried(parents, before.made.take(parents) + one + Moves(one.ptr, one.pairs[:, ::-1]))
        # Two units must gain about twice what one does.
        spent = (grown.made.counts - before.made.counts)[parents]
        worthwhile = (before.margins[parents] - both.margins) * spent > 1.8 * (
            before.margins - grown.margins
        )[parents]
        return grown.succeeded(parents[worthwhile], both.where(worthwhile))[0]
