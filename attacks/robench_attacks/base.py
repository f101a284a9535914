"""What the built-in searches share."""

from robench.arrays import Ints
from robench.core.attack import Attack, Problem
from robench.errors import UsageError
from robench.graph.moves import Moves
from robench_attacks.incumbents import Incumbents


class Search(Attack):
    """An attack that improves on the best moves so far, so that it can also be a member of an ensemble."""

    def search(self, problem: Problem) -> Moves:
        best = Incumbents(problem)
        if len(best.standing):
            self.improve(best, best.standing)
        return best.moves

    def improve(self, best: Incumbents, live: Ints) -> None:
        """Attack the targets at the positions `live`, trying moves through `best`."""
        raise NotImplementedError


def at_least(bound: float, **values: float) -> None:
    for name, value in values.items():
        if not value >= bound:
            raise UsageError(f"{name} must be at least {bound}, not {value}")
