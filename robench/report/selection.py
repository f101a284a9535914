"""Choosing stored cells by name."""

from collections.abc import Iterable, Sequence

from robench.core.records import Cell
from robench.errors import UsageError
from robench.report.tally import base_name, unique

NAMES = ("dataset", "defense", "attack", "threat", "mode", "setting", "seed", "splits", "targets")


def name_of(cell: Cell, kind: str) -> str:
    return str(getattr(cell if hasattr(cell, kind) else cell.protocol, kind))


def select(cells: Iterable[Cell], **wanted: str | int | Sequence[str] | None) -> list[Cell]:
    """The cells that match one of the names given for each kind. A bare name matches any parameters."""
    cells = list(cells)
    for kind, given in wanted.items():
        if kind not in NAMES:
            raise UsageError(f"Results cannot be chosen by {kind!r}: choose from {', '.join(NAMES)}.")
        if given is None:
            continue
        names = [str(given)] if isinstance(given, str | int) else given
        present = unique(name_of(cell, kind) for cell in cells)
        for name in names:
            if not any(name in (other, base_name(other)) for other in present):
                raise UsageError(
                    f"No result here has {kind} {name!r}; they have {', '.join(present) or 'none'}."
                )
        cells = [c for c in cells if not {name_of(c, kind), base_name(name_of(c, kind))}.isdisjoint(names)]
    return cells


def one_name(cells: Iterable[Cell], **wanted: str | int | None) -> list[Cell]:
    """The matches, which must agree in every name. A name as typed wins over the same with parameters."""
    cells = select(cells, **wanted)
    for kind in NAMES:
        cells = [cell for cell in cells if name_of(cell, kind) == str(wanted.get(kind))] or cells
    for kind in NAMES:
        if len(names := unique(name_of(cell, kind) for cell in cells)) > 1:
            raise UsageError(f"Several results match: choose one with --{kind} ({', '.join(names)}).")
    return cells


def latest_with(cells: Sequence[Cell], target: str | None, budget: float | None) -> Cell:
    """The last cell that attacked this target at this budget, or failing that the last of all."""
    for cell in reversed(cells):
        outcomes = (outcome for result in cell.results for outcome in result.outcomes)
        if any(
            target in (None, str(outcome.target)) and budget in (None, outcome.budget) for outcome in outcomes
        ):
            return cell
    return cells[-1]
