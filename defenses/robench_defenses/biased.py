"""The Biased Bidirectional Random Walk of "Can Directed Graph Neural Networks be Adversarially Robust?"."""

import inspect
from typing import Any, Literal, get_args

from robench.core.registry.code import OBJECTS
from robench.core.registry.parameters import signature_of
from robench.errors import UsageError
from robench.graph.adjacency import Adjacency
from robench_defenses.backbone import Backbone
from robench_defenses.checks import between
from robench_defenses.operators import Operator

SelfLoops = Literal["all", "dangling"]
_BETAS = tuple(step / 10 for step in range(11))


class BBRW(Operator):
    """D⁻¹ (βA + (1 − β)Aᵀ + loops): a walk that trusts out-links by β and in-links by 1 − β.

    The paper's formula has no loops. `all` gives each node one of weight 1; `dangling` gives one only to
    a node whose row would be empty.
    """

    reach = 0

    def __init__(self, beta: float = 0.7, self_loops: SelfLoops = "all") -> None:
        between(0, 1, beta=beta)
        if self_loops not in get_args(SelfLoops):
            raise UsageError(f"self_loops must be all or dangling, not {self_loops!r}.")
        self.beta, self.self_loops = beta, self_loops

    def matrix(self, adj: Adjacency) -> Adjacency:
        walk = self.beta * adj + (1 - self.beta) * adj.T
        if self.self_loops == "all":
            return walk.with_self_loops().row_normalized()
        # The loop fades as a first link grows, so that adding that link has a gradient.
        lightest_link = min(self.beta, 1 - self.beta) or 1.0
        return walk.with_self_loops((lightest_link - walk.row_sums()).clamp(min=0)).row_normalized()


def bbrw(backbone: type[Backbone]) -> type[Backbone]:
    """The backbone with BBRW as its operator, and `beta` and `self_loops` added to its parameters.

    The class's `backbone` attribute is the name under which the backbone is registered, or None. Tuning
    takes that defense's settings and searches β alone.
    """
    if not (isinstance(backbone, type) and issubclass(backbone, Backbone)):
        raise UsageError(f"bbrw takes a subclass of robench_defenses.Backbone, not {backbone!r}.")

    def __init__(self: Backbone, *args: Any, **params: Any) -> None:
        operator = BBRW(**{key: params.pop(key) for key in ("beta", "self_loops") if key in params})
        backbone.__init__(self, *args, **params)
        self.operator = operator

    __init__.__signature__ = _with_walk_parameters(backbone)  # type: ignore[attr-defined]
    name = next((name for (_, _, name), value in OBJECTS.items() if value is backbone), None)
    members = {
        "__init__": __init__,
        "__module__": backbone.__module__,
        "__doc__": f"{backbone.__name__} with the biased bidirectional random walk.",
        "backbone": name,
        "search_space": {**({} if name else backbone.search_space), "beta": _BETAS},
    }
    return type(f"BBRW{backbone.__name__}", (backbone,), members)


def _with_walk_parameters(backbone: type[Backbone]) -> inspect.Signature:
    own, added = signature_of(backbone.__init__), signature_of(BBRW).parameters
    for name in added:
        if name in own.parameters:
            raise UsageError(f"bbrw adds the parameter {name}, so {backbone.__name__} must rename its own.")
    parameters = [*own.parameters.values(), *(p.replace(kind=p.KEYWORD_ONLY) for p in added.values())]
    return own.replace(parameters=sorted(parameters, key=lambda parameter: parameter.kind))
