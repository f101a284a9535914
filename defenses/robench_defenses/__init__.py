"""The built-in defenses, one a file, and the parts from which users can build their own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robench_defenses.backbone import Backbone as Backbone
    from robench_defenses.biased import BBRW as BBRW
    from robench_defenses.biased import bbrw as bbrw
    from robench_defenses.operators import Operator as Operator
    from robench_defenses.operators import Symmetric as Symmetric

# Names load on first use, so that listing the defenses never waits for torch.
_HOMES = {
    "Backbone": "backbone",
    "BBRW": "biased",
    "bbrw": "biased",
    "Operator": "operators",
    "Symmetric": "operators",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robench_defenses' has no attribute {name!r}")
    return getattr(import_module(f"robench_defenses.{_HOMES[name]}"), name)
