"""The contract that every method, built in or not, must keep: what `robench check` runs."""

from robench.contract.defenses import check_defense
from robench.contract.findings import Finding, trial_graph
from robench.contract.searches import check_attack, check_threat
from robench.core.registry import Method
from robench.graph.graph import Graph

__all__ = ["Finding", "check_method"]

_CHECKS = {"defense": check_defense, "attack": check_attack, "threat": check_threat}


def check_method(method: Method, like: Graph | None = None) -> list[Finding]:
    """Try each rule on a small graph. A trained model needs one with the features and classes of `like`."""
    graph, split = trial_graph(like.num_features, like.num_classes) if like else trial_graph()
    return _CHECKS[method.kind](method, graph, split)
