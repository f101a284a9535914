"""The base of every defense that can take any operator."""

from functools import cached_property

from robench.core.defense import Defense
from robench_defenses.operators import Operator, Symmetric


class Backbone(Defense):
    """A defense that aggregates with `self.operator(adj)`, so that `bbrw` can exchange the operator.

    Attributes:
        operator: GCN's symmetric one, unless it is replaced.
        depth: how many times in a row `forward` aggregates. None promises nothing, which is slower.
    """

    operator: Operator = Symmetric()
    depth: int | None = None

    @cached_property
    def hops(self) -> int | None:  # type: ignore[override]
        reach = self.operator.reach
        return None if self.depth is None or reach is None else self.depth + reach
