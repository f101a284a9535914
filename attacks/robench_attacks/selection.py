"""Choosing the best moves of each list."""

import numpy as np

from robench.arrays import Bools, Floats, Ints
from robench.core.attack import Problem
from robench.graph.kernels import kernel
from robench.graph.moves import Moves, occurrences


def ascending(values: Floats | Ints) -> Ints:
    """A stable argsort in single precision. Sorting value and position as one key is ten times faster."""
    bits = (values.astype(np.float32) + np.float32(0)).view(np.int32).astype(np.int64)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)) << 32 | np.arange(len(values))
    return np.sort(keys) & 0xFFFFFFFF


def descending(scores: Floats) -> Ints:
    """The positions of the scores above −inf, from the highest down."""
    eligible = np.flatnonzero(scores > -np.inf)
    return eligible[ascending(-scores[eligible])]


def first(moves: Moves, order: Ints, counts: Ints | int) -> Bools:
    """Marks the `counts` moves of each list that come first in `order`."""
    limits = np.broadcast_to(counts, len(moves)).astype(np.int64)
    return _first(order, moves.owners, limits, np.zeros(len(moves.pairs), bool), limits.copy())


def top(moves: Moves, scores: Floats, counts: Ints | int) -> Bools:
    """Marks each list's `counts` highest scores. A score of −inf is never chosen."""
    return first(moves, descending(scores), counts)


def top_affordable(
    problem: Problem, moves: Moves, scores: Floats, made: Moves | None = None, counts: Ints | None = None
) -> Bools:
    """As `top`, up to `counts` or else the budget, and within what `made` leaves of the ration."""
    limits = (problem.budgets if counts is None else counts).astype(np.int64)
    return _first(descending(scores), moves.owners, limits, problem.rationed(moves), _rations(problem, made))


def unavailable(problem: Problem, moves: Moves, made: Moves) -> Bools:
    """Of lists that start with `made`: those moves, and any that the ration no longer covers."""
    exhausted = problem.rationed(moves) & (_rations(problem, made) <= 0)[moves.owners]
    return exhausted | moves.among_first(made.counts)


def _rations(problem: Problem, made: Moves | None) -> Ints:
    used = 0 if made is None else np.bincount(made.owners[problem.rationed(made)], minlength=len(made))
    return (problem.threat.ration(problem.budgets) - used).astype(np.int64)


def least(owners: Ints, values: Floats) -> Ints:
    """For each owner present, in ascending order, the position of its least value."""
    positions = np.flatnonzero(ranks(owners, values) == 0)
    return positions[np.argsort(owners[positions])]


def ranks(groups: Ints, values: Floats | Ints) -> Ints:
    """How many values of its own group come before each value, in ascending order."""
    order, result = ascending(values), np.empty(len(groups), np.int64)
    result[order] = occurrences(groups[order])
    return result


def singles(moves: Moves) -> Moves:
    """Every move as a list of its own."""
    return Moves(np.arange(len(moves.pairs) + 1), moves.pairs, moves.paired)


def leave_one_out(moves: Moves, positions: Ints) -> Moves:
    """For the move at each of these positions, its list without it."""
    repeated = moves.take(moves.owners[positions])
    return repeated.where(repeated.places != moves.places[positions][repeated.owners])


@kernel
def _first(order: Ints, owners: Ints, left: Ints, rationed: Bools, rations: Ints) -> Bools:
    chosen = np.zeros(len(owners), np.bool_)
    for move in order:
        owner = owners[move]
        if left[owner] > 0 and (rations[owner] > 0 or not rationed[move]):
            chosen[move] = True
            left[owner] -= 1
            rations[owner] -= rationed[move]
    return chosen
