"""Holds an attack's answer to the threat and the budget. An illegal one fails; it is never trimmed."""

from typing import Any

import numpy as np

from robench.arrays import Bools, Ints
from robench.core.global_problem import Joint
from robench.core.threats import Threat
from robench.errors import MethodError
from robench.graph.moves import Moves, occurrences


def as_moves(answer: Any, count: int, paired: bool) -> Moves:
    """An answer as `count` lists of pairs of integers."""
    if isinstance(answer, Moves):
        moves = Moves(answer.ptr, answer.pairs, paired)
    else:
        try:
            lists = [np.asarray(pairs) for pairs in answer]
        except (TypeError, ValueError) as error:
            raise MethodError(f"the attack must return one list of pairs (u, v) a target: {error}") from error
        for pairs in lists:
            if pairs.size and (pairs.dtype.kind not in "iu" or pairs.shape[1:] != (2,)):
                raise MethodError(
                    f"a target's moves must be integers of shape (k, 2), not {pairs.dtype} {pairs.shape}"
                )
        moves = Moves.of(lists, paired)
    if len(moves) != count:
        raise MethodError(f"the attack returned {len(moves)} lists of moves for {count} targets")
    return moves


def check_legal(moves: Moves, threat: Threat, targets: Ints, budgets: Ints) -> None:
    graph, (u, v), against = threat.graph, moves.pairs.T, targets[moves.owners]

    def refuse(bad: Bools, why: str) -> None:
        if bad.any():
            at = bad.argmax()
            whom = "the targets" if isinstance(threat, Joint) else f"node {graph.node_name(against[at])}"
            raise MethodError(f"the move ({u[at]}, {v[at]}) against {whom} {why}")

    refuse(
        (np.minimum(u, v) < 0) | (np.maximum(u, v) >= graph.num_nodes),
        "names a node that is not in the graph",
    )
    refuse(u == v, "is a loop")
    refuse(~threat.allows(against, u, v), "is locked by the threat")
    refuse(occurrences(moves.keys(graph.num_nodes)) > 0, "is made twice")
    refuse(moves.places >= budgets[moves.owners], "is over the budget")
    rationed = np.bincount(moves.owners[threat.rationed(against, u, v)], minlength=len(targets))
    refuse((rationed > threat.ration(budgets))[moves.owners], "is over the threat's ration")
