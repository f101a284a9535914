"""Choosing the best moves of each list."""

import numpy as np

from robench.arrays import Bools, Floats, Ints
from robench.core.attack import Problem
from robench.graph.kernels import kernel
from robench.graph.moves import Moves


def top(moves: Moves, scores: Floats, counts: Ints | int) -> Bools:
    """Marks each list's `counts` highest scores. A score of −inf is never chosen."""
    limits = np.broadcast_to(counts, len(moves)).astype(np.int64)
    return _top(moves.ptr, scores.astype(np.float64), limits, np.zeros(len(scores), bool), limits)


def top_affordable(
    problem: Problem, moves: Moves, scores: Floats, made: Moves | None = None, counts: Ints | None = None
) -> Bools:
    """As `top`, up to `counts` or else the budget, and within what `made` leaves of the ration."""
    limits = (problem.budgets if counts is None else counts).astype(np.int64)
    return _top(
        moves.ptr, scores.astype(np.float64), limits, problem.rationed(moves), _rations(problem, made)
    )


def unavailable(problem: Problem, moves: Moves, made: Moves) -> Bools:
    """Of lists that start with `made`: those moves, and any that the ration no longer covers."""
    exhausted = problem.rationed(moves) & (_rations(problem, made) <= 0)[moves.owners]
    return exhausted | (moves.places < made.counts[moves.owners])


def _rations(problem: Problem, made: Moves | None) -> Ints:
    used = 0 if made is None else np.bincount(made.owners[problem.rationed(made)], minlength=len(made))
    return (problem.threat.ration(problem.budgets) - used).astype(np.int64)


def least(owners: Ints, values: Floats) -> Ints:
    """For each owner present, in ascending order, the position of its least value."""
    order = np.lexsort((values, owners))
    return order[np.flatnonzero(np.diff(owners[order], prepend=-1))]


def ranks(groups: Ints, values: Floats) -> Ints:
    """How many values of its own group come before each value, in ascending order."""
    order, places = np.lexsort((values, groups)), np.arange(len(groups))
    starts = np.maximum.accumulate(np.where(np.diff(groups[order], prepend=-1) != 0, places, 0))
    result = np.empty(len(groups), np.int64)
    result[order] = places - starts
    return result


def singles(moves: Moves) -> Moves:
    """Every move as a list of its own."""
    return Moves(np.arange(len(moves.pairs) + 1), moves.pairs, moves.paired)


def leave_one_out(moves: Moves, positions: Ints) -> Moves:
    """For the move at each of these positions, its list without it."""
    repeated = moves.take(moves.owners[positions])
    return repeated.where(repeated.places != moves.places[positions][repeated.owners])


@kernel
def _top(ptr: Ints, scores: Floats, counts: Ints, rationed: Bools, rations: Ints) -> Bools:
    chosen, eligible = np.zeros(len(scores), np.bool_), np.empty(len(scores), np.int64)
    for owner in range(len(counts)):
        size = 0
        for move in range(ptr[owner], ptr[owner + 1]):
            if scores[move] > -np.inf:
                eligible[size] = move
                size += 1
        left, ration = counts[owner], rations[owner]
        for place in np.argsort(-scores[eligible[:size]], kind="mergesort"):
            move = eligible[place]
            if left <= 0:
                break
            if ration > 0 or not rationed[move]:
                chosen[move], left, ration = True, left - 1, ration - rationed[move]
    return chosen
