"""The store: one SQLite file of finished jobs, cells and tuned choices, with weights beside it."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from robench.core.records import Cell, Outcome, Protocol, SplitResult
from robench.errors import UsageError
from robench.runner.jobs import Finished, Result, key_of
from robench.runner.weights import WeightsFolder

FORMAT_VERSION = 1
FILE_NAME = "results.sqlite"
_TABLES = ("jobs", "weights", "cells", "choices")
_CONTENT = "CAST(value AS BLOB), checksum"  # bytes, which are checked before they are decoded
_LOCK_WAIT_SECONDS = 120


@dataclass(frozen=True)
class SplitKeys:
    """The jobs behind one split of a cell: for each batch a score and, unless replayed, a search."""

    fit: str
    searches: list[str]
    scores: list[str]


class Store:
    """A folder of results. Every write is one transaction, so a run may be killed at any moment.

    It uses SQLite's rollback journal, which, unlike its write-ahead log, needs no shared memory and can be
    read in a read-only folder.
    """

    def __init__(self, path: str | os.PathLike[str], create: bool = False) -> None:
        self.path = Path(path).expanduser()
        self._weights = WeightsFolder(self.path / "weights")
        file = self.path / FILE_NAME
        with self._explaining("open"):
            if self.path.is_file():
                raise UsageError(f"The store {self.path} is a file; name a folder.")
            if create:
                self.path.mkdir(parents=True, exist_ok=True)
            elif not file.is_file() or not file.stat().st_size:
                raise UsageError(f"There is no store in {self.path}; `robench run --store DIR` makes one.")
            self._db = sqlite3.connect(file, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)
            self._check_format()

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *error: object) -> None:
        self._db.close()

    def result(self, key: str) -> Result | None:
        """What the job with this key produced, if it has finished."""
        return self._get("jobs", key)

    def has(self, key: str) -> bool:
        with self._explaining("read"):
            return bool(self._db.execute("SELECT 1 FROM jobs WHERE key = ?", [key]).fetchall())

    def weights(self, fit_key: str) -> bytes | None:
        digest = self._get("weights", fit_key)
        with self._explaining("read"):
            return self._weights.read(digest) if digest else None

    def add(self, *jobs: Finished) -> None:
        """Keep finished jobs. Where another run got there first, its result stands."""
        with self._explaining("write to"):
            digests = {job.key: self._weights.write(job.weights) for job in jobs if job.weights}
            with self._transaction():
                for job in jobs:
                    self._put("jobs", job.key, job.result, on_conflict="IGNORE")
                for key, digest in digests.items():
                    self._put("weights", key, digest)

    def cells(self) -> list[Cell]:
        """The latest state of every cell, failed ones too, in the order in which they were first planned."""
        return [self.with_results(cell, keys) for cell, keys in self.entries()]

    def entries(self) -> list[tuple[Cell, list[SplitKeys]]]:
        """Every cell without its results, and the keys of the jobs that hold them."""
        with self._explaining("read"):
            rows = self._db.execute(f"SELECT {_CONTENT} FROM cells").fetchall()
        return [_entry(value) for value in sorted(map(self._decode, rows), key=lambda value: value["order"])]

    def outdated(self) -> set[str]:
        """The keys of cells whose data set's or defense's name stood for something else in a later run."""
        with self._explaining("read"):  # writing a row again gives it the highest rowid
            rows = self._db.execute(f"SELECT key, {_CONTENT} FROM cells ORDER BY rowid DESC").fetchall()
        graphs: dict[str, str] = {}
        fits: dict[tuple[object, ...], str] = {}
        outdated = set()
        for key, *content in rows:
            cell, keys = _entry(self._decode(content))
            if not keys:  # a failure measured nothing
                continue
            digest, fit = cell.protocol.data_digest, keys[0].fit
            if (
                graphs.setdefault(cell.dataset, digest) != digest
                or fits.setdefault(_fitting(cell), fit) != fit
            ):
                outdated.add(key)
        return outdated

    def make_latest(self, cells: Sequence[Cell]) -> None:
        """A run that found these cells stored says that they are current, as after an edit is undone."""
        if keys := self.outdated() & set(map(cell_key, cells)):
            with self._explaining("write to"), self._transaction():
                for key in sorted(keys):
                    self._put("cells", key, self._get("cells", key))

    def keys_of(self, cell: Cell) -> list[SplitKeys]:
        value = self._get("cells", cell_key(cell))
        return _entry(value)[1] if value else []

    def add_cell(self, cell: Cell, keys: list[SplitKeys], order: tuple[float, int]) -> Cell:
        """Record a cell's state. One that has not changed keeps the environment that measured it."""
        key = cell_key(cell)
        if earlier := self._get("cells", key):
            known, known_keys = _entry(earlier)
            if known_keys == keys and known == replace(cell, environment=known.environment):
                return known
            order = earlier["order"]
        with self._explaining("write to"):
            self._put("cells", key, {"cell": asdict(cell), "keys": list(map(asdict, keys)), "order": order})
        return cell

    def with_results(self, cell: Cell, keys: list[SplitKeys]) -> Cell:
        return replace(cell, results=[self._split_result(index, part) for index, part in enumerate(keys)])

    def choices(self, data_digest: str) -> dict[str, dict[str, Any]]:
        """The parameters that `robench tune` chose on this graph, by defense."""
        return self._get("choices", data_digest) or {}

    def add_choice(self, data_digest: str, defense: str, params: dict[str, Any]) -> None:
        with self._explaining("write to"), self._transaction():
            self._put("choices", data_digest, self.choices(data_digest) | {defense: params})

    def required(self, key: str) -> Result:
        """The result of a job that is known to have finished."""
        result = self.result(key)
        if result is None:
            raise self._damaged("a finished job is missing")
        return result

    def _split_result(self, index: int, keys: SplitKeys) -> SplitResult:
        fit = self.required(keys.fit)
        scores = [self.required(key) for key in keys.scores]
        steps = [self.required(key) for key in keys.searches] + scores
        outcomes = [Outcome(**outcome) for score in scores for outcome in score["outcomes"]]
        return SplitResult(
            split=index,
            clean_accuracy=fit["clean_accuracy"],
            fit_seconds=fit["seconds"],
            attack_seconds=fit["setup_seconds"] + sum(step["seconds"] for step in steps),
            outcomes=sorted(outcomes, key=lambda outcome: outcome.budget),
            flags=sorted({flag for step in steps for flag in step["flags"]}),
            notes=sorted({note for step in steps for note in step["notes"]}),
            perturbations=[flips for score in scores for flips in score.get("perturbations", [])],
        )

    def _check_format(self) -> None:
        if not self._table_names():
            with self._transaction():
                if not self._table_names():  # another run may have been making it too
                    self._create_tables()
        if "format" not in self._table_names():
            raise UsageError(f"{self.path / FILE_NAME} is not a robench store; choose another --store.")
        [(version,)] = self._db.execute("SELECT max(version) FROM format").fetchall()
        if version != FORMAT_VERSION:
            raise UsageError(
                f"The store {self.path} has format version {version}, but this robench reads version "
                f"{FORMAT_VERSION}; upgrade robench or choose another --store."
            )

    def _table_names(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]

    def _create_tables(self) -> None:
        self._db.execute("CREATE TABLE format (version INTEGER NOT NULL)")
        self._db.execute("INSERT INTO format VALUES (?)", [FORMAT_VERSION])
        for table in _TABLES:
            self._db.execute(f"CREATE TABLE {table} (key TEXT PRIMARY KEY, value TEXT, checksum INTEGER)")

    def _get(self, table: str, key: str) -> Any:
        with self._explaining("read"):
            rows = self._db.execute(f"SELECT {_CONTENT} FROM {table} WHERE key = ?", [key]).fetchall()
        return self._decode(rows[0]) if rows else None

    def _put(self, table: str, key: str, value: object, on_conflict: str = "REPLACE") -> None:
        text = json.dumps(value, separators=(",", ":"))
        row = key, text, zlib.crc32(text.encode())
        self._db.execute(f"INSERT OR {on_conflict} INTO {table} VALUES (?, ?, ?)", row)

    def _decode(self, row: Sequence[Any]) -> Any:
        text, checksum = row
        if not text or zlib.crc32(text) != checksum:  # SQLite checks its structure, but not the values
            raise self._damaged("a record fails its checksum")
        return json.loads(text)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            cause = getattr(error, "strerror", None) or error
            raise UsageError(f"Cannot {action} the store {self.path} ({cause}); nothing was lost.") from error
        except sqlite3.DatabaseError as error:
            raise self._damaged(str(error)) from error

    def _damaged(self, cause: str) -> UsageError:
        file = self.path / FILE_NAME
        return UsageError(f"The store {file} is damaged ({cause}); restore it or choose another --store.")


def cell_key(cell: Cell) -> str:
    return key_of(cell.dataset, cell.defense, cell.attack, cell.threat, cell.mode, asdict(cell.protocol))


def _fitting(cell: Cell) -> tuple[object, ...]:
    """Cells that agree in this share their fits, unless the defense's code or tuned values differ."""
    protocol = cell.protocol
    folds = protocol.split, protocol.setting, protocol.seed, protocol.target_ids
    return cell.dataset, cell.defense, folds, cell.environment.get("device")


def _entry(value: dict[str, Any]) -> tuple[Cell, list[SplitKeys]]:
    fields = value["cell"]["protocol"].items()
    protocol = Protocol(**{name: tuple(item) if isinstance(item, list) else item for name, item in fields})  # type: ignore[arg-type]
    return Cell(**value["cell"] | {"protocol": protocol}), [SplitKeys(**keys) for keys in value["keys"]]
