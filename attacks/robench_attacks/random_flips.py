"""The baseline that every attack must beat."""

from robench.core.attack import Attack, Problem
from robench.core.registry import register_attack
from robench.graph.moves import Moves
from robench_attacks.sampling import random_moves
from robench_attacks.selection import top_affordable


@register_attack("random")
class RandomFlips(Attack):
    """Spend the budget on random legal moves at or near the target, without asking the defense."""

    def search(self, problem: Problem) -> Moves:
        drawn = random_moves(problem, 8 * problem.budgets + 32, walk=0.3)
        return drawn.where(top_affordable(problem, drawn, -1.0 * drawn.places))
