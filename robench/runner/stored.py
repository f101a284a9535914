"""Working from a stored cell: pick it, and bring back its graph and its fitted defense."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from robench.core.records import Cell
from robench.core.registry import nearest, resolve
from robench.data.load import load_dataset
from robench.errors import UsageError
from robench.graph.graph import Graph
from robench.runner.folds import make_fold
from robench.runner.jobs import Described, Fit
from robench.runner.store import Store

if TYPE_CHECKING:
    from robench.core.threats import Threat
    from robench.core.victim import Victim


def select(cells: Sequence[Cell], **wanted: Sequence[str] | None) -> list[Cell]:
    """The cells whose fields (`defense`, `attack`, ...) are among the wanted ones, spelled as typed."""
    for name, values in wanted.items():
        present = {getattr(cell, name) for cell in cells}
        for value in values or []:
            if value not in present:
                raise UsageError(f"No stored cell here has the {name} {value!r}; {nearest(value, present)}")
        cells = [cell for cell in cells if not values or getattr(cell, name) in values]
    return list(cells)


def graph_of(cell: Cell, source: Any = None) -> Graph:
    """The graph that this cell was measured on, from where it was then or from `source`."""
    dataset = load_dataset(cell.dataset if source is None else source)
    if dataset.graph.digest != cell.protocol.data_digest:
        raise UsageError(f"{dataset.name} has changed since {cell.defense} was attacked on it; run it again.")
    return dataset.graph


def reload(store: Store, cell: Cell, split: int, graph: Graph) -> tuple[Victim, Threat]:
    """The cell's defense as fitted on this split, and its threat. Plugins must be loaded already."""
    from robench.runner.fitted import Fitter
    from robench.runner.perform import bound_threat, like_a_worker

    keys = store.keys_of(cell)
    if not 0 <= split < len(keys):
        raise UsageError(f"{cell.attack} against {cell.defense} has no finished split {split}.")
    fold, _ = make_fold(graph, cell.protocol, split, cell.environment.get("device", "cpu"))
    method = resolve("defense", cell.defense)
    defaults = method.full_params()
    method = method.with_defaults({k: v for k, v in cell.defense_params.items() if defaults.get(k, v) != v})
    fit = Fit(fold, Described(method, method.full_params(), pretrained=method.pretrained))
    if fit.key != keys[split].fit:
        raise UsageError(f"The code of {cell.defense} has changed since it was attacked; run it again.")
    fitter, weights = Fitter(fit, replace(graph, device=fold.device)), store.weights(fit.key)
    with like_a_worker():
        victim = fitter.restore(weights) if weights else fitter.train()[0]
    return victim, bound_threat(Described(resolve("threat", cell.threat)), graph, fold)
