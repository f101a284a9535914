"""Projected gradient descent on one perturbation, over a block of moves that is drawn anew as it goes."""

from collections.abc import Callable

import numpy as np

from robench.arrays import Floats
from robench.graph.moves import Moves
from robench_attacks.descent import largest_shares, step
from robench_attacks.global_leader import Aims, Leader
from robench_attacks.selection import top, top_affordable

Redraw = Callable[[Aims, Moves, int], Moves]
"""From the aims and the moves that stay: those moves, and then about so many new ones."""

GLOBAL_STEPS = 5
"""How many steps a global search takes for each that a targeted one does."""
_PERIOD = 4  # steps on one block


def descend(leader: Leader, redraw: Redraw, size: int, steps: int, step_size: float, samples: int) -> None:
    """Thinly spread shares do far more harm than whole moves, and rounding would lose it.

    So a share p counts as p², and is pushed towards 0 or 1 ever harder.
    """
    problem, one = leader.problem, leader.problem.as_one
    moves, p, aims = Moves.none(1, problem.threat.paired), np.zeros(0, np.float32), leader.clean_aims
    for t in range(steps):
        if t % _PERIOD == 0:
            stay = top(moves, np.where(p > 0, p, -np.inf), size // 2)
            moves = redraw(aims, moves.where(stay), size)
            p, block = np.pad(p[stay], (0, len(moves.pairs) - int(stay.sum()))), leader.block(moves)
        slopes, aims = leader.gradient(block, p * p)
        rate = step_size * (1.1 - t / steps) / 2
        pushed = p + (p > 0) * (p - 0.5) * (rate * t / steps)
        p = step(one, moves, pushed, _tamed(slopes, problem.budget), rate)
        if ((t + 1) % _PERIOD == 0 and 2 * t > steps) or t + 1 == steps:
            leader.attempt(moves.where(largest_shares(one, moves, p)))
            if leader.finished:
                return
    for _ in range(samples):
        drawn = np.where(problem.rng.random(len(p)) < p, p, -np.inf)
        leader.attempt(moves.where(top_affordable(one, moves, drawn)))


def _tamed(slopes: Floats, budget: int) -> Floats:
    """Cut to twice the slope of the budget's last move, so that a few steep ones do not set the step."""
    limit = 2 * np.partition(np.abs(slopes), -budget)[-budget] if len(slopes) > budget else 0
    return slopes.clip(-limit, limit) if limit else slopes
