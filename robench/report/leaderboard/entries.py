"""An entry is one small JSON file: one defense's tallies on one data set."""

import hashlib
import json
import re
import shlex
from collections.abc import Hashable, Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from robench.errors import UsageError
from robench.report.tally import Tally, grouped

FORMAT = 1

_SHARED = ("protocol", "defense_params", "description", "labels", "environment", "sizes", "degrees")
_ROUNDED = ("clean_accuracy", "allowed", "certified", "fit_seconds", "attack_seconds")
_TALLY = TypeAdapter(Tally)
_TALLY_FIELDS = {field.name for field in fields(Tally)}


class _Run(BaseModel, extra="allow"):
    """Cells, and beside them the fields that they all share."""

    cells: list[dict[str, Any]]


class _Entry(BaseModel):
    format: int
    dataset: str
    defense: str
    runs: list[_Run]


def slug(*names: str) -> str:
    """A safe file name. Names that had to change get a hash, so that no two share a file."""
    safe = [re.sub(r"[^a-z0-9]+", "-", name.lower())[:48].strip("-") or "x" for name in names]
    if safe != list(names):
        safe.append(hashlib.sha256(json.dumps(names).encode()).hexdigest()[:6])
    return "_".join(safe)


def file_name(tally: Tally) -> str:
    return f"{slug(tally.cell.dataset, tally.cell.defense)}.json"


def merged(tallies: Iterable[Tally]) -> list[Tally]:
    """The last result for each cell, in a fixed order. A failure never replaces a result."""
    latest: dict[Hashable, Tally] = {}
    for tally in tallies:
        key = _identity(tally)
        if tally.done or key not in latest or not latest[key].done:
            latest[key] = tally
    return sorted(latest.values(), key=_identity)


def dumps(tallies: list[Tally]) -> str:
    """The entry for tallies of one data set and defense, with one cell a line."""
    runs = []
    for shared, rows in grouped(map(_flat, tallies), lambda row: _json({k: row[k] for k in _SHARED})).items():
        own = [{k: v for k, v in row.items() if k not in _SHARED and v not in (None, [], {})} for row in rows]
        runs.append(shared.removesuffix("}") + ',"cells":[\n  ' + ",\n  ".join(map(_json, own)) + "]}")
    head = _json({"format": FORMAT, "dataset": tallies[0].cell.dataset, "defense": tallies[0].cell.defense})
    return head.removesuffix("}") + ',"runs":[\n ' + ",\n ".join(runs) + "]}\n"


def loads(content: str | bytes, source: object) -> list[Tally]:
    """The tallies in an entry. `source` names it in errors."""
    try:
        document = json.loads(content)
        version = document.get("format") if isinstance(document, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise UsageError(
                f"{source} is a leaderboard entry of format {version}, but this robench reads up to "
                f"format {FORMAT}: upgrade robench."
            )
        entry = _Entry.model_validate(document)
        names = {"dataset": entry.dataset, "defense": entry.defense}
        return [_tally(names | (run.model_extra or {}) | row) for run in entry.runs for row in run.cells]
    except UsageError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    raise UsageError(f"{source} is not a leaderboard entry ({cause}).")


def read_folder(folder: Path) -> dict[str, list[Tally]]:
    """Each entry's tallies, by file name."""
    return {path.name: loads(path.read_bytes(), path) for path in sorted(folder.glob("*.json"))}


def _identity(tally: Tally) -> tuple[str, ...]:
    cell = tally.cell
    rest = cell.protocol, tally.threat, cell.mode, cell.attack
    return cell.dataset, cell.defense, *map(str, rest)


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=str)


def _flat(tally: Tally) -> dict[str, Any]:
    row = asdict(tally)
    row = row.pop("cell") | row
    del row["dataset"], row["defense"]
    return row | {key: _rounded(row[key]) for key in _ROUNDED}


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return None if value is None else round(value, 5)


def _tally(row: dict[str, Any]) -> Tally:
    cell = {key: value for key, value in row.items() if key not in _TALLY_FIELDS}
    tally = _TALLY.validate_python(row | {"cell": cell})
    shlex.split(tally.cell.command)  # boards take commands apart, so a broken one must fail here
    if tally.done and not (
        tally.budgets
        and min(tally.sizes, default=-1) >= 0
        and 0 < sum(tally.sizes) == len(tally.degrees) == tally.correct.shape[1]
        and len(tally.budgets) == len(tally.allowed) == len(tally.certified)
    ):
        raise ValueError(f"the results of {tally.cell.attack!r} do not match its targets and budgets")
    return tally
