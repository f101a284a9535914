"""The fast gradient attack (Chen et al., 2018)."""

import numpy as np

from robench.arrays import Ints
from robench.core.margins import ranked_rivals
from robench.core.registry import register_attack
from robench_attacks.base import Search, at_least
from robench_attacks.candidates import Breadth, candidates
from robench_attacks.incumbents import Incumbents
from robench_attacks.selection import top_affordable, unavailable

_ROUNDS = 50  # a hub's budget is spent several moves at a time


@register_attack("fga")
class FGA(Search):
    """Make the move with the steepest cross-entropy gradient, recompute the gradient, and repeat.

    Args:
        endpoints: far ends to consider for each of three rival classes, beyond those that the budget needs.
    """

    def __init__(self, endpoints: int = 16) -> None:
        at_least(0, endpoints=endpoints)
        self.breadth = Breadth(direct=endpoints, indirect=endpoints // 4)

    def improve(self, best: Incumbents, live: Ints) -> None:
        made = best.moves.take(live)
        while len(live):
            problem = best.problem.take(live)
            moves = candidates(
                problem, ranked_rivals(best.logits[live], problem.labels, 3), self.breadth, made
            )
            p = moves.among_first(made.counts).astype(np.float32)
            _, slopes = problem.victim.relax(problem.targets, moves).gradient(
                p, problem.labels, likelihood=True
            )
            gains = np.where(unavailable(problem, moves, made), -np.inf, -slopes)
            stride = np.minimum(-(-problem.budgets // _ROUNDS), problem.budgets - made.counts)
            chosen = moves.where(top_affordable(problem, moves, gains, made, stride))
            made += chosen
            best.attempt(live, made)
            going = np.flatnonzero((chosen.counts > 0) & (made.counts < problem.budgets) & ~best.broken[live])
            live, made = live[going], made.take(going)
