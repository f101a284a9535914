"""The parameters that tuning chose: those in the store, and those that a defenses package ships."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from robench.core.registry import Method
from robench.data.dataset import Dataset
from robench.errors import UsageError
from robench.runner.jobs import Described
from robench.runner.session import Session

SHIPPED_FILE = "tuned.json"
ChosenParams = dict[str, dict[str, Any]]
"""Parameters, by defense."""


@dataclass(frozen=True)
class Contender:
    """A defense on one data set, with the tuned values that it uses there."""

    defense: Described
    tuned: Mapping[str, Any]
    shipped: bool = True  # whether another store would give the same values


def contenders(
    session: Session, methods: Sequence[Method], dataset: Dataset, untuned: bool
) -> list[Contender]:
    """Typed parameters come first, then the store's choices, then shipped ones, then the defaults."""
    graph = dataset.graph
    shipped = {} if untuned else shipped_choices(graph.digest)
    choices = {} if untuned else shipped | session.store.choices(graph.digest)
    tuned = [_usable(item, choices) for item in session.describe(methods, graph)]
    described = session.describe(map(Method.with_defaults, methods, tuned, strict=True), graph, tuned=True)
    return [
        Contender(item, values, values.items() <= shipped.get(item.method.name, {}).items())
        for item, values in zip(described, tuned, strict=True)
    ]


def _usable(item: Described, choices: ChosenParams) -> dict[str, Any]:
    """A choice may be older than the defense's code, and name parameters that are gone."""
    method = item.method
    chosen = choices.get(method.label, choices.get(method.name, {}))
    return {key: value for key, value in chosen.items() if key in item.params and key not in method.params}


def shipped_choices(data_digest: str) -> ChosenParams:
    """What the installed defenses packages ship for this graph, read without importing them."""
    choices: ChosenParams = {}
    for package in sorted({point.module.split(".")[0] for point in entry_points(group="robench.defenses")}):
        spec = find_spec(package)
        for folder in (spec and spec.submodule_search_locations) or []:
            choices |= read_shipped(Path(folder, SHIPPED_FILE)).get(data_digest, {}).get("defenses", {})
    return choices


def read_shipped(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the tuned choices in {path}: {error}.") from error
    if not isinstance(content, dict) or not all(
        isinstance(entry, dict) and isinstance(entry.get("defenses"), dict) for entry in content.values()
    ):
        raise UsageError(f"{path} is not a file of tuned choices.")
    return content


def ship(path: Path, dataset: Dataset, choices: ChosenParams) -> None:
    """Add these choices to a file for a defenses package, keeping those that it has for others."""
    content, digest = read_shipped(path), dataset.graph.digest
    defenses = content.get(digest, {}).get("defenses", {}) | choices
    content[digest] = {"dataset": dataset.name, "defenses": defenses}
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.write_text(json.dumps(content, indent=2, sort_keys=True) + "\n", encoding="utf-8")
        partial.replace(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
