"""`--sweep KEY=...`: one copy of a method for each value of a parameter."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from robench.core.registry import Method, nearest
from robench.core.registry.specs import parse_value
from robench.errors import UsageError
from robench.runner.jobs import Described

_MOST_VALUES = 1000


def relabelled(method: Method, params: Mapping[str, Any]) -> Method:
    """The method as if these parameters had been typed after its own."""
    if not params:
        return method
    settings = ",".join(f"{key}={_spelled(value)}" for key, value in params.items())
    label = f"{method.label.rstrip(':,')}{',' if ':' in method.label.rstrip(':') else ':'}{settings}"
    return replace(method.with_params(params), label=label)


def _spelled(value: Any) -> str:
    return f"[{','.join(map(_spelled, value))}]" if isinstance(value, list | tuple) else str(value)


@dataclass(frozen=True)
class Sweep:
    key: str
    values: Sequence[Any]
    kind: str = ""  # defense, attack or threat, once known

    @classmethod
    def parse(cls, given: str | Mapping[str, Iterable[Any]]) -> Sweep:
        """`[KIND.]KEY=START:STOP:STEP`, `[KIND.]KEY=A,B,...`, or in Python `{KEY: values}`."""
        if isinstance(given, str):
            name, _, text = given.partition("=")
            values = _steps(text) if ":" in text else parse_value(f"[{text}]")
        elif len(given) == 1:
            [(name, items)] = given.items()
            values = [item.item() if hasattr(item, "item") else item for item in items]
        else:
            raise UsageError("A sweep varies one parameter at a time.")
        kind, _, key = name.strip().rpartition(".")
        if not key or not values or kind not in ("", "defense", "attack", "threat"):
            raise UsageError(f"--sweep takes KEY=START:STOP:STEP or KEY=A,B,C, not {given!r}.")
        return cls(key, values, kind)

    def among(self, methods: Iterable[Described]) -> Sweep:
        """Settle which kind of method the key belongs to."""
        methods = [item for item in methods if self.kind in ("", item.method.kind)]
        kinds = sorted({item.method.kind for item in methods if self._varies(item)})
        if len(kinds) > 1:
            choices = " or ".join(f"{kind}.{self.key}" for kind in kinds)
            raise UsageError(f"More than one kind of method here has {self.key}; sweep {choices}.")
        if not kinds:
            keys = {key for item in methods for key in item.params.keys() - item.method.fixed.keys()}
            owner = self.kind or "method"
            raise UsageError(
                f"No {owner} here has a parameter {self.key!r} to sweep; {nearest(self.key, keys)}"
            )
        return replace(self, kind=kinds[0])

    def expand(self, item: Described) -> list[Method]:
        """A method without the parameter stays as it is, as a baseline."""
        method = item.method
        if method.kind != self.kind or not self._varies(item):
            return [method]
        if self.key in method.params:
            raise UsageError(f"{method.label} sets {self.key}, so --sweep cannot vary it.")
        varied = [relabelled(method, {self.key: value}) for value in self.values]
        return list({method.label: method for method in varied}.values())

    def _varies(self, item: Described) -> bool:
        return self.key in item.params and self.key not in item.method.fixed


def _steps(text: str) -> list[int | float]:
    """Both ends included. Decimals keep the third step of 0.1 at 0.3."""
    try:
        start, stop, step = map(Decimal, text.split(":"))
        count = int((stop - start) // step) + 1 if step > 0 and stop >= start else 0
    except ValueError, ArithmeticError:
        return []
    if count > _MOST_VALUES:
        raise UsageError(f"The sweep {text} has {count:,} values; the most is {_MOST_VALUES:,}.")
    values = (start + index * step for index in range(count))
    return [int(value) if value == int(value) else float(value) for value in values]
