"""A method's parameters, read from its signature, and the check of the values given for them."""

import inspect
import os
from annotationlib import Format
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin

from robench.core.registry.specs import nearest
from robench.errors import UsageError

_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text", NoneType: "none"}
_MISFIT = object()


def signature_of(function: Callable[..., Any], eval_str: bool = False) -> inspect.Signature:
    try:
        return inspect.signature(function, eval_str=eval_str)
    except NameError:  # annotations imported only for type checkers
        return inspect.signature(function, annotation_format=Format.STRING)


class Parameters:
    """What `factory` takes by keyword, after the `supplied` arguments that robench passes by position."""

    def __init__(self, factory: Callable[..., Any], supplied: int = 0) -> None:
        signature = signature_of(factory, eval_str=True)
        own = list(signature.parameters.values())[supplied:]
        self.named = {p.name: p for p in own if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
        # torch's Module has (*args, **kwargs) and accepts nothing
        kinds = {parameter.kind for parameter in signature.parameters.values()}
        self.open_ended = (
            inspect.Parameter.VAR_KEYWORD in kinds and inspect.Parameter.VAR_POSITIONAL not in kinds
        )

    def complete(self, owner: str, given: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
        """Every value, checked. `extra` holds the defaults of keys allowed beside the signature's."""
        defaults = {**extra, **{key: parameter.default for key, parameter in self.named.items()}}
        values = dict(defaults)
        for key, value in given.items():
            if key not in defaults and not self.open_ended:
                raise UsageError(f"{owner} has no parameter {key!r}; {nearest(key, defaults)}")
            expected = self._expected_type(key, defaults.get(key))
            values[key] = _convert(value, expected)
            if values[key] is _MISFIT:
                raise UsageError(f"{key} of {owner} must be {_type_name(expected)}, not {value!r}.")
        for key, value in values.items():
            if value is inspect.Parameter.empty:
                raise UsageError(f"{owner} needs a value for {key}, as in {owner}:{key}=VALUE.")
        return values

    def _expected_type(self, key: str, default: Any) -> Any:
        annotation = self.named[key].annotation if key in self.named else inspect.Parameter.empty
        if annotation is not inspect.Parameter.empty and not isinstance(annotation, str):
            return annotation
        if type(default) is int and key in self.named:
            return int | float  # an unannotated `dropout=0` does not rule out 0.5
        return type(default) if isinstance(default, bool | int | float | str) else Any


def _convert(value: Any, expected: Any) -> Any:
    """`value` as the expected type, or _MISFIT. Types that the notation cannot spell are not checked."""
    origin, options = get_origin(expected), get_args(expected)
    if origin is Union:
        converted = (
            _convert(value, option) for option in sorted(options, key=lambda t: t is not type(value))
        )
        return next((result for result in converted if result is not _MISFIT), _MISFIT)
    if origin is Literal:
        return next((option for option in options if str(option).lower() == str(value).lower()), _MISFIT)
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if expected is float:
        return float(value) if is_number else _MISFIT
    if expected is int:
        return int(value) if is_number and (isinstance(value, Integral) or value % 1 == 0) else _MISFIT
    if expected is bool:
        return bool(value) if value in (0, 1) else _MISFIT
    if expected is str:
        return str(value) if isinstance(value, str | Real | os.PathLike | NoneType) else _MISFIT
    if expected is NoneType:
        return None if value is None else _MISFIT
    return value


def _type_name(expected: Any) -> str:
    if get_origin(expected) is Literal:
        return " or ".join(map(str, get_args(expected)))
    if get_origin(expected) is Union:
        return " or ".join(map(_type_name, get_args(expected)))
    return _TYPE_NAMES.get(expected, str(expected))


def plain(value: Any) -> Any:
    """`value` as JSON data that is the same in every process: code goes by its name."""
    if isinstance(value, str | int | float | NoneType):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if isinstance(value, Collection):
        return [plain(item) for item in value]
    return getattr(value, "__name__", type(value).__name__)
