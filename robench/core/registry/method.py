"""A method as the user chose it: its name, its parameters and the way to its code."""

import copy
import hashlib
import inspect
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from robench.core.registry.code import Code, ModuleCode
from robench.core.registry.parameters import Parameters, plain
from robench.core.registry.sources import digest_files
from robench.errors import UsageError

_BASES = {
    "defense": ("robench.core.defense", "Defense"),
    "attack": ("robench.core.attack", "Attack"),
    "threat": ("robench.core.threats", "Threat"),
}


@dataclass(frozen=True, eq=False)
class Method:
    """An attack, threat, defense or data set with its parameters. It can be pickled for a worker.

    Attributes:
        label: as typed, parameters included.
        params: the typed values and the fixed ones.
        fixed: the values that the name itself stands for, which are never tuned.
    """

    kind: str
    label: str
    name: str
    summary: str
    code: Code = field(repr=False)
    params: dict[str, Any] = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=dict)

    @property
    def is_builtin(self) -> bool:
        return type(self.code) is ModuleCode and self.code.source.is_builtin

    @property
    def pretrained(self) -> bool:
        """Whether it comes already trained, and so gets one split and no fit."""
        return self.kind == "defense" and not self.is_builtin and getattr(self.load(), "pretrained", False)

    def fingerprint(self) -> str:
        """A hash of its source, the local modules it imports, and the files that it or a parameter names."""
        values = [self.params[key] for key in sorted(self.params)]
        files = [Path(v) for v in values if isinstance(v, str | Path) and os.path.isfile(v)]  # noqa: PTH113
        return hashlib.sha256(f"{self.code.digest} {digest_files(files)}".encode()).hexdigest()

    def with_defaults(self, params: Mapping[str, Any]) -> Method:
        """The same, with `params` wherever no value was typed or fixed."""
        return replace(self, params={**params, **self.params})

    def with_params(self, params: Mapping[str, Any]) -> Method:
        """The same, with `params` in place of any typed values. The label stays."""
        for key, value in params.items():
            if key in self.fixed and value != self.fixed[key]:
                raise UsageError(f"{self.name} fixes {key} at {self.fixed[key]}, so it cannot be {value}.")
        return replace(self, params={**self.params, **params, **self.fixed})

    def without(self, *keys: str) -> Method:
        """The same, less the parameters that are meant for something else, such as an attack's threat."""
        params, fixed = ({k: v for k, v in old.items() if k not in keys} for old in (self.params, self.fixed))
        return replace(self, params=params, fixed=fixed)

    def load(self) -> Any:
        """Import and return the class, function or instance that was registered."""
        return self.code.load()

    def parameter_names(self) -> list[str]:
        """The keys that it takes. This imports it."""
        loaded = self.load()
        return list({**self._training_defaults(loaded), **self._parameters(loaded).named})

    def full_params(self) -> dict[str, Any]:
        """Every value, defaults included, as JSON data. This imports it, and checks keys and types."""
        return plain(self._values(self.load()))

    def build(self, *args: Any) -> Any:
        """A fresh instance. A defense takes `num_features` and `num_classes`."""
        loaded = self.load()
        values, named = self._values(loaded), self._parameters(loaded).named
        training = self._training_defaults(loaded).keys() - named.keys()
        given = {key: values[key] for key in self.params.keys() - training}
        built = loaded(*args, **given) if _is_factory(loaded) else copy.deepcopy(loaded)
        if self.kind in _BASES and isinstance(built, type):
            raise UsageError(f"{self.name} returns the class {built.__name__}; register that class itself.")
        self._check_type(type(built))
        for key in training & self.params.keys():
            setattr(built, key, values[key])
        return built

    def _parameters(self, loaded: Any) -> Parameters:
        if not _is_factory(loaded):
            return Parameters(lambda: None)
        return Parameters(loaded, supplied=2 if self.kind == "defense" else 0)

    def _training_defaults(self, loaded: Any) -> dict[str, Any]:
        if self.kind != "defense":
            return {}
        from robench.core.defense import TRAINING_PARAMS, Defense

        return {key: getattr(loaded, key, getattr(Defense, key)) for key in TRAINING_PARAMS}

    def _values(self, loaded: Any) -> dict[str, Any]:
        if not inspect.isroutine(loaded) and not isinstance(loaded, partial):
            self._check_type(loaded if isinstance(loaded, type) else type(loaded))
        training = self._training_defaults(loaded)
        values = self._parameters(loaded).complete(self.name, self.params, training)
        for key in training.keys() & self.params.keys():
            if isinstance(values[key], int | float) and values[key] < 0:
                raise UsageError(f"{key} of {self.name} must not be negative, but it is {values[key]}.")
        return values

    def _check_type(self, cls: type) -> None:
        if self.kind not in _BASES:
            return
        module, base = _BASES[self.kind]
        if not issubclass(cls, getattr(import_module(module), base)):
            adapters = {"defense": "from_pyg or from_deeprobust", "attack": "from_deeprobust"}
            advice = f", or be wrapped by robench.{adapters[self.kind]}" if self.kind in adapters else ""
            raise UsageError(f"{cls.__name__} must subclass robench.{base}{advice}.")


def _is_factory(loaded: Any) -> bool:
    return isinstance(loaded, type | partial) or inspect.isroutine(loaded)
