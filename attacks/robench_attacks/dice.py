"""DICE: disconnect internally, connect externally (Waniek et al., 2018)."""

import numpy as np

from robench.arrays import Bools, Ints
from robench.core.attack import Attack, Problem
from robench.core.global_problem import GlobalProblem
from robench.core.registry import register_attack
from robench.errors import UsageError
from robench.graph.graph import UNLABELLED
from robench.graph.moves import Moves
from robench_attacks.candidates import legal_moves, own_links
from robench_attacks.global_proposals import listed, scattered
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
        moves = legal_moves(
            problem, [own_links(problem), random_links(problem, 16 * problem.budgets + 32, walk=0)]
        )
        others = moves.pairs.sum(1) - problem.targets[moves.owners]
        return self._choose(problem, moves, _classes(problem)[others] == problem.labels[moves.owners])

    def search_global(self, problem: GlobalProblem) -> Moves:
        classes = _classes(problem.apart)
        classes[problem.targets] = problem.labels
        moves = listed(
            problem, [own_links(problem.apart)[1:], scattered(problem, 32 * problem.budget + 32, 0)]
        )
        return self._choose(problem.as_one, moves, np.equal(*classes[moves.pairs.T]))

    def _choose(self, problem: Problem, moves: Moves, alike: Bools) -> Moves:
        pattern, rng, (u, v) = problem.graph.pattern, problem.rng, moves.pairs.T
        removal = pattern.find(u, v) >= 0 if moves.paired else pattern.has_links(u, v)
        moves, removal = moves.where(removal == alike), removal[removal == alike]

        additions = rng.binomial(problem.budgets, self.insertions)[moves.owners]
        wanted = np.where(removal, problem.budgets[moves.owners] - additions, additions)
        turn = ranks(2 * moves.owners + removal, rng.random(len(removal)))
        return moves.where(top_affordable(problem, moves, 1.0 * (wanted - turn)))


def _classes(problem: Problem) -> Ints:
    return np.where(problem.known_labels == UNLABELLED, problem.victim.predictions, problem.known_labels)
