"""Projected randomised block coordinate descent (Geisler et al., NeurIPS 2021)."""

import numpy as np

from robench.arrays import Ints
from robench.core.registry import register_attack
from robench.graph.moves import Moves
from robench_attacks.base import GlobalSearch, Search, at_least
from robench_attacks.descent import attempt_samples, largest_shares, step
from robench_attacks.global_descent import GLOBAL_STEPS, descend
from robench_attacks.global_leader import Aims, Leader
from robench_attacks.global_proposals import listed, scattered
from robench_attacks.incumbents import Incumbents
from robench_attacks.sampling import random_moves
from robench_attacks.selection import top


@register_attack("prbcd")
class PRBCD(Search, GlobalSearch):
    """PGD on a random block of moves, whose weaker half is drawn anew in each epoch.

    Unlike the original, it draws only moves with an end within two links of the target, as no others
    have much gradient, and it follows the logit margin with normalised steps.

    Args:
        block: moves drawn for each target, beyond four a unit of budget; 64 times as many for all at once.
        epochs: epochs that redraw the block.
        refinements: further epochs on the last block, with shrinking steps.
    """

    def __init__(self, block: int = 256, epochs: int = 20, refinements: int = 5) -> None:
        at_least(1, block=block, epochs=epochs)
        at_least(0, refinements=refinements)
        self.block, self.epochs, self.refinements = block, epochs, refinements

    def improve(self, best: Incumbents, live: Ints) -> None:
        moves, p = Moves.none(len(live), best.moves.paired), np.zeros(0, np.float32)
        for epoch in range(self.epochs + self.refinements):
            problem = best.problem.take(live)
            if epoch < self.epochs:
                size = self.block + 4 * problem.budgets
                stronger = top(moves, np.where(p > 0, p, -np.inf), size // 2)
                kept, shares = moves.where(stronger), p[stronger]
                moves = random_moves(problem, size - kept.counts, 0.5, kept)
                p = np.zeros(len(moves.pairs), np.float32)
                p[moves.among_first(kept.counts)] = shares
            _, slopes = problem.victim.relax(problem.targets, moves).gradient(p, problem.labels)
            p = step(problem, moves, p, slopes, 0.7 / max(epoch - self.epochs + 2, 1) ** 0.5)
            best.attempt(live, moves.where(largest_shares(problem, moves, p)))
            going = np.flatnonzero(~best.broken[live])
            live, p, moves = live[going], p[moves.positions(going)], moves.take(going)
            if not len(live):
                return
        attempt_samples(best, live, moves, p, 19)

    def improve_global(self, leader: Leader) -> None:
        problem = leader.problem

        def redraw(aims: Aims, kept: Moves, count: int) -> Moves:
            return listed(problem, [scattered(problem, count, walk=0.5)], kept)

        size, steps = 64 * self.block + 4 * problem.budget, GLOBAL_STEPS * (self.epochs + self.refinements)
        descend(leader, redraw, size, steps, step_size=1.0, samples=19)
