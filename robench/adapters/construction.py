"""Build another library's model from a class, a factory or an instance, whatever it calls its sizes."""

import copy
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import Tensor, nn

from robench.core.defense import TRAINING_PARAMS, Defense
from robench.core.registry import nearest
from robench.core.registry.parameters import signature_of
from robench.errors import UsageError

_INPUTS = {
    "num_features",
    "num_node_features",
    "n_features",
    "nfeat",
    "n_feat",
    "num_feats",
    "d_in",
    "dim_in",
}
_INPUTS |= {f"{a}_{b}" for a in ("in", "input") for b in ("channels", "features", "feats", "dim", "size")}
_OUTPUTS = {"num_classes", "n_classes", "nclass", "n_class", "classes", "d_out", "dim_out"}
_OUTPUTS |= {f"{a}_{b}" for a in ("out", "output") for b in ("channels", "features", "feats", "dim", "size")}
_USUAL = {"num_layers": 2, "device": "cpu", "nhid": 16}
_USUAL |= dict.fromkeys(["hidden", "hidden_channels", "hidden_dim", "hidden_size"], 64)


class Constructor:
    """Calls a class or factory with the graph's sizes, or copies an instance.

    Attributes:
        parameters: the rest of its parameters, with `options` as their defaults.
    """

    def __init__(self, model: Any, options: Mapping[str, Any]) -> None:
        if not callable(model):
            raise UsageError(
                f"Expected a model, its class or a function that builds it, not {type(model).__name__}."
            )
        self.is_instance = isinstance(model, nn.Module)
        self.name = name_of(model)
        self._model = copy_model(model) if self.is_instance else model
        signature = inspect.Signature() if self.is_instance else signature_of(model)
        named = keyword_parameters(signature)
        self._sizes = _size_parameters(named, options)
        takes_any = [p.kind for p in signature.parameters.values() if p.name not in named] == [_VAR_KEYWORD]
        for key in options:
            if key not in named and not takes_any:
                raise UsageError(f"{self.name} has no parameter {key!r}; {nearest(key, [*named, 'hops'])}")
            named.setdefault(key, inspect.Parameter(key, _KEYWORD))
        self._defaults = {k: _USUAL[k] for k, p in named.items() if k in _USUAL and p.default is p.empty}
        self._defaults |= {"device": "cpu"} if "device" in named else {}
        self._defaults |= options
        self.parameters = [
            p.replace(kind=_KEYWORD, default=self._defaults.get(key, p.default))
            for key, p in named.items()
            if key not in self._sizes
        ]

    def __call__(self, num_features: int, num_classes: int, **params: Any) -> nn.Module:
        if self.is_instance:
            return copy_model(self._model)
        sizes = {key: (num_features, num_classes)[which] for key, which in self._sizes.items()}
        return self._model(**{**self._defaults, **params, **sizes})


_KEYWORD, _VAR_KEYWORD = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.VAR_KEYWORD


def defense_class[D: Defense](
    base: type[D],
    name: str,
    parameters: list[inspect.Parameter],
    arguments: tuple[Any, ...],
    **attributes: Any,
) -> type[D]:
    """A subclass of `base(*arguments, num_features, num_classes, **params)` that shows its parameters."""

    def __init__(self: D, num_features: int, num_classes: int, **params: Any) -> None:
        base.__init__(self, *arguments, num_features, num_classes, **params)

    sizes = list(signature_of(__init__).parameters.values())[:3]
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [*(p.replace(annotation=p.empty) for p in sizes), *parameters]
    )
    return type(name, (base,), {"__init__": __init__, "__module__": base.__module__, **attributes})


def split_training_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options for robench's training loop, and the rest."""
    training = {key: value for key, value in options.items() if key in TRAINING_PARAMS}
    return training, {key: value for key, value in options.items() if key not in training}


def keyword_parameters(signature: inspect.Signature) -> dict[str, inspect.Parameter]:
    kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD, _KEYWORD)
    return {key: parameter for key, parameter in signature.parameters.items() if parameter.kind in kinds}


def name_of(model: Callable[..., Any]) -> str:
    name = getattr(model.func if isinstance(model, partial) else model, "__name__", type(model).__name__)
    return "model" if name == "<lambda>" else name


def copy_model(model: nn.Module) -> nn.Module:
    """A deep copy. Models often keep their last output, which `deepcopy` refuses while it has a history."""
    kept = (value for module in model.modules() for value in vars(module).values())
    outputs = {id(value): value.detach() for value in kept if isinstance(value, Tensor) and not value.is_leaf}
    return copy.deepcopy(model, outputs)


def _size_parameters(named: dict[str, inspect.Parameter], options: Mapping[str, Any]) -> dict[str, int]:
    """Which parameter takes the number of features (0) and of classes (1): by name, or else by position."""
    sizes = {}
    free = [key for key in named if key not in options]
    required = [
        k for k in free if named[k].default is named[k].empty and k not in {*_USUAL, *_INPUTS, *_OUTPUTS}
    ]
    for which, known in enumerate((_INPUTS, _OUTPUTS)):
        if matches := [key for key in free if key in known]:
            sizes[matches[0]] = which
        elif required and not known & options.keys():
            sizes[required.pop(-which)] = which  # the first for features, the last for classes
    return sizes
