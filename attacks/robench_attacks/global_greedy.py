"""Greedy search for one perturbation: spend the budget in rounds, then take some back and spend it anew."""

import numpy as np

from robench.arrays import Bools, Floats, Ints
from robench.core.global_problem import GlobalProblem
from robench.graph.kernels import kernel
from robench.graph.moves import Moves
from robench_attacks.global_leader import Leader
from robench_attacks.global_proposals import Proposals, block_size
from robench_attacks.selection import descending, top, top_affordable, unavailable

_ROUNDS, _REFILL_ROUNDS = 30, 3
_PROBED, _SWAPPED = 0.3, 0.08  # shares of the moves


class Spender:
    """Adds the steepest moves of a block, which keeps its runners-up and is otherwise drawn anew."""

    def __init__(self, leader: Leader) -> None:
        self._leader, self._redraw = leader, Proposals(leader.problem, leader.guide)
        self._aims, self._runners_up = leader.clean_aims, Moves.none(1, leader.moves.paired)

    def spend(self) -> None:
        """Spend what the leader's moves leave of the budget."""
        self._fill(self._leader.moves, _ROUNDS)

    def swap(self, times: int) -> None:
        """Leave out a sample of the moves, and replace those that the gradient misses least."""
        leader = self._leader
        for _ in range(times):
            if leader.finished:
                return
            made = leader.moves
            left_out = leader.problem.rng.random(len(made.pairs)) < _PROBED
            slopes, _ = leader.gradient(leader.block(made), (~left_out).astype(np.float32))
            dropped = top(made, np.where(left_out, slopes, -np.inf), 1 + int(_SWAPPED * len(slopes)))
            self._runners_up += made.where(dropped)
            self._fill(made.where(~dropped), _REFILL_ROUNDS)

    def _fill(self, made: Moves, rounds: int) -> None:
        leader, problem = self._leader, self._leader.problem
        size = block_size(problem)
        for left in range(rounds, 0, -1):
            if not (spare := problem.budget - len(made.pairs)):
                break
            moves = self._redraw(self._aims, made + self._runners_up, size)
            p = moves.among_first(made.counts).astype(np.float32)
            slopes, self._aims = leader.gradient(leader.block(moves), p)
            chosen, self._runners_up = steepest(problem, moves, slopes, made, -(-spare // left))
            made += chosen
        leader.attempt(made)


def steepest(
    problem: GlobalProblem, moves: Moves, slopes: Floats, made: Moves, count: int
) -> tuple[Moves, Moves]:
    """Of moves that start with `made`, the `count` to make next, and the best of the others.

    They keep apart where they can, as the slopes of moves near one another do not add up.
    """
    one, pattern = problem.as_one, problem.graph.pattern
    gains = np.where(unavailable(one, moves, made) | (slopes >= 0), -np.inf, -slopes)
    turns = _turns(pattern.ptr, pattern.cols, moves.pairs, descending(gains), count)
    chosen: Bools = top_affordable(one, moves, -turns, made, np.array([count]))
    return moves.where(chosen), moves.where(top(moves, np.where(chosen, -np.inf, gains), len(gains) // 5))


@kernel
def _turns(ptr: Ints, cols: Ints, pairs: Ints, order: Ints, count: int) -> Floats:
    """Each move's place in `order`, but after all the others if it is at or beside an earlier one."""
    turns, crowded = np.full(len(pairs), np.inf), np.zeros(len(ptr) - 1, np.bool_)
    for place, move in enumerate(order):
        u, v = pairs[move]
        late = crowded[u] or crowded[v]
        turns[move] = place + late * len(order)
        if not late:
            crowded[cols[ptr[u] : ptr[u + 1]]] = True
            crowded[cols[ptr[v] : ptr[v + 1]]] = True
            count -= 1
        if not count:
            break
    return turns
