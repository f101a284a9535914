"""Projected gradient descent on the shares of candidate moves, and rounding them to whole ones."""

import numpy as np

from robench.arrays import Bools, Floats, Ints
from robench.core.attack import Problem
from robench.graph.kernels import kernel
from robench.graph.moves import Moves
from robench_attacks.incumbents import Incumbents
from robench_attacks.selection import top_affordable


def step(problem: Problem, moves: Moves, p: Floats, slopes: Floats, size: float) -> Floats:
    """Go downhill, the steepest share by `size`, then project onto each budget and ration."""
    budgets = problem.budgets.astype(np.int64)
    rations = problem.threat.ration(budgets).astype(np.int64)
    return _step(moves.ptr, p, slopes, size, budgets, problem.rationed(moves), rations)


def largest_shares(problem: Problem, moves: Moves, p: Floats) -> Bools:
    return top_affordable(problem, moves, np.where(p > 0, p, -np.inf))


def attempt_samples(best: Incumbents, live: Ints, moves: Moves, p: Floats, samples: int) -> None:
    """Draw each move with probability p, and try the draws that are within the budget."""
    undecided = np.unique(moves.owners[(p > 0.02) & (p < 0.98)])
    if not len(undecided) or not samples:
        return
    support, lists = moves.where(p > 0), undecided.repeat(samples)
    chances = p[p > 0][support.positions(lists)]
    draws = support.take(lists).where(best.problem.rng.random(len(chances)) < chances)
    kept = np.flatnonzero(best.problem.take(live[lists]).affordable(draws))
    best.attempt(live[lists[kept]], draws.take(kept))


@kernel
def _step(
    ptr: Ints, p: Floats, slopes: Floats, size: float, budgets: Ints, rationed: Bools, rations: Ints
) -> Floats:
    out, members = np.zeros_like(p), np.empty(len(p), np.int64)
    for owner in range(len(budgets)):
        steepest = 1e-30
        for move in range(ptr[owner], ptr[owner + 1]):
            if (p[move] > 0 or slopes[move] < 0) and (p[move] < 1 or slopes[move] > 0):
                steepest = max(steepest, abs(slopes[move]))
        for move in range(ptr[owner], ptr[owner + 1]):
            out[move] = max(p[move] - size * slopes[move] / steepest, 0)
        for only_rationed in (True, False):
            limit, count = rations[owner] if only_rationed else budgets[owner], 0
            if only_rationed and limit >= budgets[owner]:
                continue
            for move in range(ptr[owner], ptr[owner + 1]):
                if out[move] > 0 and (rationed[move] or not only_rationed):
                    members[count] = move
                    count += 1
            _project(out, members[:count], limit)
    return out


@kernel
def _project(p: Floats, members: Ints, limit: int) -> None:
    """clip(p − μ, 0, 1) for the least μ ≥ 0 that brings the sum within the limit, found by bisection."""
    shares = p[members]
    low, high, shift = 0.0, float(shares.max()) if len(shares) else 0.0, 0.0
    for _ in range(24):
        total, mu = np.float32(0), np.float32(shift)
        for share in shares:
            total += min(max(share - mu, np.float32(0)), np.float32(1))
        if total > limit:
            low = shift
        else:
            high = shift
        if high - low < 1e-5:
            break
        shift = (low + high) / 2
    for i in range(len(members)):
        p[members[i]] = min(max(shares[i] - high, 0), 1)
