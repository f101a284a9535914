"""A folder with a table of links and a table of nodes."""

import re
from collections.abc import Iterable
from pathlib import Path

from robench.data.assemble import assemble
from robench.data.dataset import Dataset, listed
from robench.data.files import files_like, only_file
from robench.data.npz import read_npy
from robench.data.tables.links import read_links
from robench.data.tables.nodes import Columns, read_nodes
from robench.data.tables.text import Dialect
from robench.errors import UsageError

TABLE = r"\.((csv|tsv|txt)(\.gz)?|parquet|pq)"

Names = list[str] | str | None


def read_tables(
    path: Path,
    *,
    edges: str | None = None,
    nodes: str | None = None,
    source: str | None = None,
    target: str | None = None,
    id: str | None = None,
    label: str | None = None,
    split: str | None = None,
    features: Names = None,
    ignore: Names = None,
    classes: Names = None,
    unlabelled: Names = None,
    unknown: str = "error",
    decimal: str | None = None,
    encoding: str = Dialect.encoding,
) -> Dataset:
    """`path` is the folder, or its edge list. docs/graphs.md describes the options."""
    folder = path if path.is_dir() else path.parent
    if path.is_file() and not re.fullmatch("nodes" + TABLE, path.name, re.IGNORECASE):
        edges = edges or path.name
    elif path.is_file():
        nodes = nodes or path.name
    links_file, nodes_file = _table(folder, "edges", edges), _table(folder, "nodes", nodes)
    dialect = Dialect(encoding, decimal)

    arrays = files_like(folder, r".*\.npy")
    array = only_file(folder, r"features\.npy", "features") if features is None else None
    if isinstance(features, str) and features.lower().endswith(".npy"):
        array = folder / features
    feature_columns = [] if array or features == "none" else _items(features)
    columns = Columns(id, label, split, feature_columns, _items(ignore) or ())
    table = read_nodes(nodes_file, columns, dialect, _items(unlabelled))
    if features is None and not (array or table.feature_names):
        array = only_file(folder, r".*\.npy", "features")
    links, link_notes = read_links(
        links_file, table.ids, dialect, source=source, target=target, unknown=unknown
    )

    notes = [*table.notes, *link_notes]
    if not table.labels[-1] and len(table.ids) - 1 not in links:
        notes.append(f"the last row, {listed([table.ids[-1]])}, has no label or links but counts as a node")
    if array:
        notes.append(f"took features from {array.name}, a row for each row of {nodes_file.name}")
    elif arrays and features is None:
        notes.append(f"did not read {listed([file.name for file in arrays])}; features=FILE would")
    return assemble(
        folder,
        links,
        table.labels,
        read_npy(array) if array else table.features,
        node_names=table.ids.tolist(),
        classes=_as_spelled(_items(classes), table.labels),
        split=table.split,
        feature_names=table.feature_names,
        notes=notes,
    )


def _table(folder: Path, role: str, name: str | None) -> Path:
    path = folder / name if name else only_file(folder, role + TABLE, role)
    if path is None:
        present = listed(sorted(file.name for file in folder.iterdir())) or "nothing"
        raise UsageError(f"{folder} has no {role}.csv (it holds {present}); name the file with {role}=FILE.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise UsageError(f"{path} is a workbook; save the sheet as CSV.")
    return path


def _items(names: Names) -> list[str] | None:
    if names is None:
        return None
    return list(map(str, names if isinstance(names, Iterable) and not isinstance(names, str) else [names]))


def _as_spelled(classes: list[str] | None, labels: list[str]) -> list[str] | None:
    """The option's notation reads `true`, `TRUE` and `none` as values, which loses their case."""
    present = set(labels)
    spelled = {label.lower(): label for label in sorted(present)}
    return classes and [name if name in present else spelled.get(name.lower(), name) for name in classes]
