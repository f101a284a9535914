"""Flat rows for other programs: one for each target and budget, as JSON or CSV."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from robench.core.records import Cell, Outcome
from robench.errors import UsageError
from robench.report.text import spreadsheet

Record = dict[str, Any]


def identity(cell: Cell, budget: float) -> Record:
    """The columns that every kind of row starts with."""
    return {
        "dataset": cell.dataset,
        "defense": cell.defense,
        "attack": cell.attack,
        "threat": cell.threat,
        "mode": cell.mode,
        "budget": int(budget) if cell.protocol.budget_kind == "flips" else budget,
    }


def protocol_columns(cell: Cell) -> Record:
    """What tells apart the rows of two runs of the same methods."""
    protocol = cell.protocol
    return {
        "scope": protocol.scope,
        "stage": protocol.stage,
        "budget_kind": protocol.budget_kind,
        "max_flips": protocol.max_flips,
        "setting": protocol.setting,
        "split_kind": protocol.split,
        "splits": protocol.splits,
        "targets_per_split": protocol.targets,
        "seed": protocol.seed,
    }


def outcome_rows(cells: Iterable[Cell]) -> list[Record]:
    return [
        identity(cell, outcome.budget) | {"split": result.split} | _measured(outcome) | protocol_columns(cell)
        for cell in cells
        for result in cell.results
        for outcome in result.outcomes
    ]


def render_outcomes(cells: Iterable[Cell], format: str) -> str:
    if format not in WRITERS:
        raise UsageError(f"Unknown format {format!r}: choose {' or '.join(WRITERS)}.")
    return WRITERS[format](outcome_rows(cells))


def to_json(rows: Sequence[Record]) -> str:
    """A list with one object a line."""
    return "[" + ",".join(f"\n  {json.dumps(row)}" for row in rows) + "\n]"


def to_csv(rows: Sequence[Record]) -> str:
    """Lists and truth values are written as JSON, and None as an empty field."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines: list[list[Any]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    return "\n".join(_csv_line(line) for line in lines)


WRITERS: dict[str, Callable[[Sequence[Record]], str]] = {"csv": to_csv, "json": to_json}


def _measured(outcome: Outcome) -> Record:
    return {
        "target": outcome.target,
        "label": outcome.label,
        "degree": outcome.degree,
        "allowed": outcome.allowed,
        "spent": outcome.spent,
        "flips": outcome.flips,
        "clean_prediction": outcome.clean_prediction,
        "prediction": outcome.prediction,
        "margin": outcome.margin if math.isfinite(outcome.margin) else None,  # JSON has no infinity
        "broken_by": outcome.broken_by,
        "certified": outcome.certified,
    }


def _csv_line(values: Iterable[Any]) -> str:
    # The default line ending makes the writer quote both kinds of line break inside a field.
    line = io.StringIO()
    csv.writer(line).writerow(map(_csv_field, values))
    return line.getvalue().removesuffix("\r\n")


def _csv_field(value: Any) -> Any:
    if isinstance(value, str):
        return spreadsheet(value)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | bool) else value
