"""The baseline that every attack must beat."""

from robench.core.attack import Attack, Problem
from robench.core.global_problem import GlobalProblem
from robench.core.registry import register_attack
from robench.graph.moves import Moves
from robench_attacks.global_proposals import listed, scattered
from robench_attacks.sampling import random_moves
from robench_attacks.selection import top_affordable


@register_attack("random")
class RandomFlips(Attack):
    """Spend the budget on random legal moves at or near the target, without asking the defense."""

    def search(self, problem: Problem) -> Moves:
        return _first_affordable(problem, random_moves(problem, 8 * problem.budgets + 32, walk=0.3))

    def search_global(self, problem: GlobalProblem) -> Moves:
        drawn = listed(problem, [scattered(problem, 32 * problem.budget + 32, walk=0.3)])
        return _first_affordable(problem.as_one, drawn)


def _first_affordable(problem: Problem, drawn: Moves) -> Moves:
    return drawn.where(top_affordable(problem, drawn, -1.0 * drawn.places))
