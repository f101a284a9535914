"""Working from a stored cell: pick it, and bring back its graph and its fitted defense."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from robench.core.records import Cell
from robench.core.registry import Kind, Method, names, nearest, resolve
from robench.data.load import load_dataset
from robench.errors import UsageError
from robench.graph.graph import Graph
from robench.report.tally import base_name
from robench.runner.folds import make_fold
from robench.runner.jobs import Described, Fit
from robench.runner.options import as_list
from robench.runner.store import Store, cell_key

if TYPE_CHECKING:
    from robench.core.threats import Threat
    from robench.core.victim import Victim


log = logging.getLogger("robench")


def current_and_outdated(store: Store) -> tuple[list[Cell], list[Cell]]:
    """A name means one thing in a table, so results from before a change are set apart, with a warning."""
    cells, keys = store.cells(), store.outdated()
    outdated = [cell for cell in cells if cell_key(cell) in keys]
    for dataset, defense in dict.fromkeys((cell.dataset, cell.defense) for cell in outdated):
        log.warning(
            "Some results of %s on %s are left out: a later run had other data, code or tuned values. "
            "Run them again to include them.",
            defense,
            dataset,
        )
    return [cell for cell in cells if cell_key(cell) not in keys], outdated


def select(cells: Sequence[Cell], **wanted: Sequence[str] | str | None) -> list[Cell]:
    """The cells whose fields (`defense`, `attack`, ...) are as typed, or `NAME:*` with any parameters."""
    for field, given in wanted.items():
        present, chosen = {getattr(cell, field) for cell in cells}, set()
        for name in as_list(given):
            spellings = {text for text in present if name in (text, f"{base_name(text)}:*")}
            if not spellings:
                raise UsageError(f"No stored cell here has the {field} {name!r}; {nearest(name, present)}")
            chosen |= spellings
        cells = [cell for cell in cells if not chosen or getattr(cell, field) in chosen]
    return list(cells)


def with_protocol(cells: list[Cell], **wanted: str | int | None) -> list[Cell]:
    for field, value in wanted.items():
        present = sorted({getattr(cell.protocol, field) for cell in cells})
        if value is not None and value not in present:
            raise UsageError(f"No stored cell here has --{field} {value}, only {present}.")
        cells = [cell for cell in cells if value in (None, getattr(cell.protocol, field))]
    return cells


def graph_of(cell: Cell, source: Any = None) -> Graph:
    """The graph that this cell was measured on, from where it was then or from `source`."""
    dataset = load_dataset(cell.dataset if source is None else source)
    if dataset.graph.digest != cell.protocol.data_digest:
        raise UsageError(f"{dataset.name} has changed since {cell.defense} was attacked on it; run it again.")
    return dataset.graph


def reload(store: Store, cell: Cell, split: int, graph: Graph) -> tuple[Victim, Threat]:
    """The cell's defense as fitted on this split, and its threat. Plugins must be loaded already."""
    from robench.runner.fitted import Fitter
    from robench.runner.perform import bound_threat, like_a_worker, on_device

    keys = store.keys_of(cell)
    if not 0 <= split < len(keys):
        raise UsageError(f"{cell.attack} against {cell.defense} has no finished split {split}.")
    fold, _ = make_fold(graph, cell.protocol, split, cell.environment.get("device", "cpu"))
    device = on_device(fold)
    method = _registered("defense", cell.defense)
    defaults = method.full_params()
    method = method.with_defaults({k: v for k, v in cell.defense_params.items() if defaults.get(k, v) != v})
    fit = Fit(fold, Described(method, method.full_params(), pretrained=method.pretrained))
    if fit.key != keys[split].fit:
        raise UsageError(f"The code of {cell.defense} has changed since it was attacked; run it again.")
    fitter, weights = Fitter(fit, replace(graph, device=fold.device)), store.weights(fit.key)
    with like_a_worker(), device:
        victim = fitter.restore(weights) if weights else fitter.train()[0]
    return victim, bound_threat(Described(_registered("threat", cell.threat)), graph, fold)


def _registered(kind: Kind, label: str) -> Method:
    if base_name(label) not in names(kind):
        raise UsageError(f"The {kind} {label} is not registered here; give its file with --plugin.")
    return resolve(kind, label)
