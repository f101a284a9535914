"""DICE: disconnect internally, connect externally (Waniek et al., 2018)."""

import numpy as np

from robench.core.attack import Attack, Problem
from robench.core.registry import register_attack
from robench.errors import UsageError
from robench.graph.graph import UNLABELLED
from robench.graph.moves import Moves
from robench_attacks.candidates import legal_moves, own_links
from robench_attacks.sampling import random_links
from robench_attacks.selection import ranks, top_affordable


@register_attack("dice")
class DICE(Attack):
    """Remove the target's links within its class, and add links to other classes, at random.

    Other nodes' classes are the known labels and, where there is none, the victim's clean predictions.

    Args:
        insertions: the chance that a move adds a link, while both kinds are left.
    """

    def __init__(self, insertions: float = 0.5) -> None:
        if not 0 <= insertions <= 1:
            raise UsageError(f"insertions must be between 0 and 1, not {insertions}")
        self.insertions = insertions

    def search(self, problem: Problem) -> Moves:
        known, pattern, rng = problem.known_labels, problem.graph.pattern, problem.rng
        classes = np.where(known == UNLABELLED, problem.victim.predictions, known)
        moves = legal_moves(
            problem, [own_links(problem), random_links(problem, 16 * problem.budgets + 32, walk=0)]
        )
        (u, v), owners = moves.pairs.T, moves.owners
        removal = pattern.find(u, v) >= 0 if moves.paired else pattern.has_links(u, v)
        alike = classes[u + v - problem.targets[owners]] == problem.labels[owners]
        moves, removal = moves.where(removal == alike), removal[removal == alike]

        additions = rng.binomial(problem.budgets, self.insertions)[moves.owners]
        wanted = np.where(removal, problem.budgets[moves.owners] - additions, additions)
        turn = ranks(2 * moves.owners + removal, rng.random(len(removal)))
        return moves.where(top_affordable(problem, moves, 1.0 * (wanted - turn)))
