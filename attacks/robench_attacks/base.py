"""What the built-in searches share."""

from robench.arrays import Ints
from robench.core.attack import Attack, Problem
from robench.core.global_problem import GlobalProblem
from robench.errors import UsageError
from robench.graph.moves import Moves
from robench_attacks.global_leader import Leader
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


class GlobalSearch(Attack):
    """The same for the global scope."""

    def search_global(self, problem: GlobalProblem) -> Moves:
        leader = Leader(problem)
        if not leader.finished:
            self.improve_global(leader)
        return leader.moves

    def improve_global(self, leader: Leader) -> None:
        """Attack all the targets at once, trying moves through `leader`."""
        raise NotImplementedError


def at_least(bound: float, **values: float) -> None:
    for name, value in values.items():
        if not value >= bound:
            raise UsageError(f"{name} must be at least {bound}, not {value}")
