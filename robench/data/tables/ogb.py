"""An Open Graph Benchmark node data set: raw/*.csv.gz and split/KIND/*.csv.gz, in a folder or its zip."""

import numpy as np
import pandas as pd

from robench.arrays import Floats
from robench.data.assemble import assemble
from robench.data.dataset import Dataset, counted, listed
from robench.data.limits import check_size
from robench.data.tables.start import likeliest_start
from robench.data.tables.table import Rows
from robench.data.tables.text import AnyPath, Dialect, TextFile, TextTable
from robench.errors import UsageError

SPLIT_FILES = {"train": "train", "val": "valid", "test": "test"}


def read_ogb(path: AnyPath, *, split: str | None = None) -> Dataset:
    """`split` names a folder under split/, where there are several."""
    raw = path / "raw"
    num_nodes, num_links = _declared(raw, "num-node-list", "nodes"), _declared(raw, "num-edge-list", "links")
    links = _numbers(raw, "edge", "links", width=2)
    labels = _labels(_table(raw, "node-label", "nodes", width=1).read([0]))
    for name, found, declared in (("edge", len(links), num_links), ("node-label", len(labels), num_nodes)):
        if found != declared:
            raise UsageError(
                f"{_file(raw, name)} has {found:,} rows, but the data set declares {declared:,}."
            )
    features = _numbers(raw, "node-feat", "nodes") if _file(raw, "node-feat").is_file() else None
    notes = ["dropped the link features or weights"] if _file(raw, "edge-feat").is_file() else []
    parts = None
    if (folder := _split_folder(path / "split", split)) is not None:
        parts = {part: _numbers(folder, name, "nodes", width=1)[:, 0] for part, name in SPLIT_FILES.items()}
    return assemble(path, links, labels, features, split=parts, notes=notes)


def _file(folder: AnyPath, name: str) -> AnyPath:
    unzipped = folder / f"{name}.csv"
    return unzipped if unzipped.is_file() else folder / f"{name}.csv.gz"


def _table(folder: AnyPath, name: str, rows_are: str, width: int | None) -> TextTable:
    file = TextFile(_file(folder, name), rows_are, Dialect())
    table = TextTable(file, *likeliest_start(file), has_header=False)
    if width is not None and table.width != width:
        found = counted(table.width, "column")
        raise UsageError(f"{file.path} has {found}, where node classification has {width}.")
    return table


def _numbers(folder: AnyPath, name: str, rows_are: str, width: int | None = None) -> Floats:
    """Node numbers too: float32 is exact up to three times the limit on nodes."""
    table = _table(folder, name, rows_are, width)
    return table.read([], range(table.width)).numbers


def _declared(raw: AnyPath, name: str, what: str) -> int:
    counts = _table(raw, name, "nodes", width=1).read([0]).text[0]
    if len(counts) != 1 or not counts.str.fullmatch(r"[0-9]{1,18}").all():
        raise UsageError(f"{_file(raw, name)} must hold one number, as the data set must be one graph.")
    check_size(raw, what, count := int(counts.iloc[0]))
    return count


def _labels(rows: Rows) -> Floats:
    cells = rows.text[0]
    labels = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64)
    if (odd := np.isnan(labels) & (cells.str.lower() != "nan").to_numpy()).any():
        raise rows.error(int(odd.argmax()), f"the label {cells.iloc[odd.argmax()]!r} is not a number")
    return labels


def _split_folder(parent: AnyPath, name: str | None) -> AnyPath | None:
    kinds = sorted(child.name for child in parent.iterdir() if child.is_dir()) if parent.is_dir() else []
    if name in kinds or (name is None and len(kinds) == 1):
        return parent / (name or kinds[0])
    if name is None and not kinds:
        return None
    raise UsageError(f"{parent} holds {listed(kinds) or 'no splits'}; choose one with split=NAME.")
