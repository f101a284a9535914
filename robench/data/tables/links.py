"""Edge lists, with or without a header."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from robench.arrays import Ints
from robench.data.dataset import counted, listed
from robench.data.tables import parquet
from robench.data.tables.ids import NodeFinder
from robench.data.tables.start import find_header, likeliest_start, matches
from robench.data.tables.table import Rows, Table, has_column, is_unnamed, plain, require_column
from robench.data.tables.text import Dialect, Line, TextFile, TextTable
from robench.errors import UsageError

END_NAMES = [
    ("source", "target"),
    ("src", "dst"),
    ("from", "to"),
    ("source id", "target id"),
    ("src id", "dst id"),
    ("from id", "to id"),
    ("source node", "target node"),
    ("from node id", "to node id"),
    ("origin", "destination"),
    ("citing", "cited"),
    ("follower", "followee"),
    ("node 1", "node 2"),
    ("id 1", "id 2"),
]
SOURCE, TARGET = zip(*END_NAMES, strict=True)
GEOM_GCN_HEADER = ["nodeid", "nodeid"]


def read_links(
    path: Path,
    ids: pd.Index,
    dialect: Dialect,
    *,
    source: str | None = None,
    target: str | None = None,
    unknown: str = "error",
    target_first: bool = False,
) -> tuple[Ints, list[str]]:
    """The links as rows (source, target) of positions in `ids`, and notes on what was passed over.

    `target_first` is the order of a file that has no header.
    """
    if unknown not in ("error", "drop"):
        raise UsageError(f"unknown must be error or drop, not {unknown!r}.")
    sources, targets = [source] if source else SOURCE, [target] if target else TARGET
    finder = NodeFinder(ids)
    table: Table
    if path.suffix.lower() in parquet.SUFFIXES:
        table = parquet.ParquetTable(path, "links")
    else:
        file = TextFile(path, "links", dialect)
        table = _find_table(
            file, finder, sources, targets, named=bool(source or target), lax=unknown == "drop"
        )
    header, notes = table.header, []
    if header is None or (list(map(plain, header[:2])) == GEOM_GCN_HEADER and not (source or target)):
        ends = [1, 0] if target_first else [0, 1]
        if header is None and not target_first:
            notes.append(f"{path.name} has no header, so links run from its first column to its second")
        if table.width > 2:
            notes.append(f"dropped {counted(table.width - 2, 'more column')} of {path.name}, such as weights")
    else:
        ends = [
            require_column(path, header, sources, "source"),
            require_column(path, header, targets, "target"),
        ]
        if ends[0] == ends[1]:
            raise UsageError(f"source and target name the same column of {path}, {header[ends[0]]!r}.")
        if others := [name for i, name in enumerate(header) if i not in ends and not is_unnamed(name)]:
            notes.append(f"dropped the weights or other columns of {path.name} ({listed(others)})")
    links, dropped = _positions(table.read(ends), finder, drop=unknown == "drop")
    if finder.respelled:
        notes.append(
            "matched ids that are spelled in two ways, such as {!a} and {!a}".format(*finder.respelled)
        )
    return links, table.notes + notes + dropped


def _find_table(
    file: TextFile, ids: NodeFinder, sources: Sequence[str], targets: Sequence[str], named: bool, lax: bool
) -> TextTable:
    def is_header(cells: list[str]) -> bool:
        usual = has_column(cells, sources) and has_column(cells, targets)
        return usual or list(map(plain, cells[:2])) == GEOM_GCN_HEADER

    def is_link(cells: list[str]) -> bool:
        return cells[0] in ids and cells[1] in ids and not is_header(cells)

    first_link = next(matches(file.head, is_link), None)
    above = file.head[: file.head.index(first_link[0])] if first_link else file.head
    if table := find_header(file, above, is_header):
        return table
    start, delimiter = first_link or likeliest_start(file)
    width = len(start.cells(delimiter))
    if width < 2:
        raise UsageError(f"{file.path}, line {start.number}: a link needs two cells, a source and a target.")
    # A line above the first sound link is a title only if it could be neither a header nor a link.
    for line in above if first_link else [start]:
        cells = line.cells(delimiter)
        names_a_node = any(cell in ids for cell in cells[:2])
        if line.is_comment:  # unless it is a link from something like #tag
            is_title = not (
                names_a_node and len(cells) == width and len(cells[0].split()) == 1 < len(cells[0])
            )
        else:
            is_title = (delimiter == " " and len(cells) > width) or (len(cells) < 2 and not names_a_node)
        if is_title:
            continue
        if not names_a_node and not (lax and all(cell.isdecimal() for cell in cells)):
            raise _neither(file, line, cells, sources[0], targets[0])
        start = line
        break
    if named:
        raise _neither(file, start, start.cells(delimiter), sources[0], targets[0])
    table = TextTable(file, start, delimiter, has_header=False)
    table.width = max(len(line.cells(delimiter)) for line in file.head[file.head.index(start) :])
    return table


def _neither(file: TextFile, line: Line, cells: list[str], source: str, target: str) -> UsageError:
    return UsageError(
        f"{file.path}, line {line.number}: {listed(cells)} is not a header with {source!r} and {target!r}, "
        "and as a link it would join unknown nodes; if it is a header, give source=NAME,target=NAME."
    )


def _positions(rows: Rows, ids: NodeFinder, drop: bool) -> tuple[Ints, list[str]]:
    if (empty := (rows.text == "").to_numpy()).any():
        row, end = divmod(int(empty.argmax()), 2)
        raise rows.error(row, f"the link has no {('source', 'target')[end]}")
    links = np.stack([ids.positions(rows.text.iloc[:, end]) for end in (0, 1)], axis=1)
    broken = (links < 0).any(axis=1)
    if not broken.any():
        return links, []
    count = counted(int(broken.sum()), "link")
    if drop:
        return links[~broken], [f"dropped {count} to unknown nodes"]
    row, end = divmod(int(links.argmin()), 2)
    name = listed([rows.text.iat[row, end]])
    raise rows.error(
        row, f"the link names the unknown node {name}; add it, or drop {count} with unknown=drop"
    )
