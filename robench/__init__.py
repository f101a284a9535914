"""A benchmark of attacks and defenses for graph neural networks on directed graphs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robench.adapters.deeprobust import from_deeprobust as from_deeprobust
    from robench.adapters.pyg import from_pyg as from_pyg
    from robench.api import run as run
    from robench.api import tune as tune
    from robench.core.attack import Attack as Attack
    from robench.core.attack import Problem as Problem
    from robench.core.attack import Unsupported as Unsupported
    from robench.core.defense import Defense as Defense
    from robench.core.global_problem import GlobalProblem as GlobalProblem
    from robench.core.registry import register_attack as register_attack
    from robench.core.registry import register_dataset as register_dataset
    from robench.core.registry import register_defense as register_defense
    from robench.core.registry import register_threat as register_threat
    from robench.core.threats import Threat as Threat
    from robench.data.dataset import Dataset as Dataset
    from robench.data.load import load_dataset as load_dataset
    from robench.data.objects import from_arrays as from_arrays
    from robench.errors import MethodError as MethodError
    from robench.errors import RobenchError as RobenchError
    from robench.errors import UsageError as UsageError
    from robench.graph.adjacency import Adjacency as Adjacency
    from robench.graph.graph import Graph as Graph
    from robench.graph.graph import Split as Split
    from robench.graph.ops import dropout as dropout

# Names load on first use, so that help, listings and stored runs never wait for torch.
_EXPORTS = {
    "adapters.deeprobust": ["from_deeprobust"],
    "adapters.pyg": ["from_pyg"],
    "api": ["run", "tune"],
    "core.attack": ["Attack", "Problem", "Unsupported"],
    "core.defense": ["Defense"],
    "core.global_problem": ["GlobalProblem"],
    "core.registry": ["register_attack", "register_dataset", "register_defense", "register_threat"],
    "core.threats": ["Threat"],
    "data.dataset": ["Dataset"],
    "data.load": ["load_dataset"],
    "data.objects": ["from_arrays"],
    "errors": ["MethodError", "RobenchError", "UsageError"],
    "graph.adjacency": ["Adjacency"],
    "graph.graph": ["Graph", "Split"],
    "graph.ops": ["dropout"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robench' has no attribute {name!r}")
    return getattr(import_module(f"robench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
