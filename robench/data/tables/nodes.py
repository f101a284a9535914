"""The table of nodes: ids, labels, an optional split, and features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from robench.arrays import Bools, Floats
from robench.data.dataset import listed
from robench.data.tables import parquet
from robench.data.tables.ids import checked_ids, standard_spelling
from robench.data.tables.start import find_header, likeliest_start
from robench.data.tables.table import Rows, Table, find_column, has_column, is_unnamed, plain, require_column
from robench.data.tables.text import Dialect, TextFile, TextTable
from robench.data.words import IN_NO_SPLIT, SPLIT_WORDS
from robench.errors import UsageError

ID = ("id", "node id", "node")
LABEL = ("label", "labels", "class", "y")
MASK_WORDS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}
MAY_MEAN_UNLABELLED = {"-1", "-1.0", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "\\n", "unknown"}


@dataclass(frozen=True)
class Columns:
    """The columns that the user named. None asks for the usual names, and for all the rest as features."""

    id: str | None = None
    label: str | None = None
    split: str | None = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()


@dataclass(frozen=True)
class Nodes:
    ids: pd.Index
    labels: list[str]
    split: dict[str, Bools] | None
    features: Floats
    feature_names: list[str]
    notes: list[str]


def read_nodes(path: Path, columns: Columns, dialect: Dialect, unlabelled: Sequence[str] | None) -> Nodes:
    """`unlabelled` are the labels, besides an empty cell, that mean none."""
    id_names, label_names = [columns.id] if columns.id else ID, [columns.label] if columns.label else LABEL
    table = _open(path, id_names, label_names, dialect)
    header = table.header or []
    ignored = {require_column(path, header, [name], "ignore") for name in columns.ignore}
    shown = ["" if position in ignored else name for position, name in enumerate(header)]
    index_is_id = not columns.id and is_unnamed(header[0]) and not has_column(shown, ID)
    id_column = 0 if index_is_id else require_column(path, shown, id_names, "id")
    label_column = require_column(path, shown, label_names, "label")
    split_columns = _split_columns(path, shown, columns.split)
    text = [id_column, label_column, *split_columns.values()]
    if len(set(text)) < len(text):
        raise UsageError(f"id, label and split must name different columns of {path}.")
    rest = [position for position in range(len(header)) if position not in text]
    if columns.features is None:
        numeric = [position for position in rest if not is_unnamed(shown[position])]
    else:
        numeric = [require_column(path, header, [name], "features") for name in columns.features]
        if taken := [header[position] for position in numeric if position in text]:
            raise UsageError(f"The column {taken[0]!r} of {path} is the id, label or split, not a feature.")

    rows = table.read(text, numeric)
    ids = checked_ids(rows, id_column)
    if (again := (rows.text[text] == [header[position] for position in text]).all(axis=1)).any():
        raise rows.error(int(again.argmax()), "the header appears a second time")
    labels, notes = _labels(rows, label_column, unlabelled)
    for role, position in {"id": id_column, "label": label_column}.items():
        if getattr(columns, role) is None and plain(header[position]) != role:
            notes.append(f"took each {role} from column {position + 1} ({header[position]!r})")
    if unused := [header[position] for position in sorted(set(rest) - set(numeric))]:
        notes.append(f"left out columns of {path.name} ({listed(unused)})")
    names = [header[position] for position in numeric]
    return Nodes(ids, labels, _split(rows, split_columns), rows.numbers, names, table.notes + notes)


def _open(path: Path, id_names: Sequence[str], label_names: Sequence[str], dialect: Dialect) -> Table:
    if path.suffix.lower() in parquet.SUFFIXES:
        return parquet.ParquetTable(path, "nodes")
    file = TextFile(path, "nodes", dialect)

    def is_header(cells: list[str]) -> bool:
        return has_column(cells, label_names) and (has_column(cells, id_names) or not cells[0])

    # Failing that, take the likeliest line, so that the error can say which column it lacks.
    return find_header(file, file.head, is_header) or TextTable(file, *likeliest_start(file), has_header=True)


def _split_columns(path: Path, header: list[str], name: str | None) -> dict[str, int]:
    """The position of the one column of split names, under "split", or of a mask for each part."""
    if name is not None:
        return {"split": require_column(path, header, [name], "split")}
    names = {part: [f"{word} mask" for word in words] for part, words in SPLIT_WORDS.items()}
    found = {part: find_column(path, header, names) for part, names in {"split": ["split"], **names}.items()}
    return {part: position for part, position in found.items() if position is not None}


def _split(rows: Rows, columns: dict[str, int]) -> dict[str, Bools] | None:
    masks = {part: np.zeros(len(rows.text), bool) for part in SPLIT_WORDS}
    for role, column in columns.items():
        cells = rows.text[column].str.lower()
        known = [*IN_NO_SPLIT, *np.concatenate(list(SPLIT_WORDS.values()))] if role == "split" else MASK_WORDS
        if (odd := ~cells.isin(known)).any():
            row = int(odd.argmax())
            rule = (
                "just one of train, val and test, or empty" if role == "split" else "0 or 1, as it is a mask"
            )
            raise rows.error(row, f"the split is {rows.text[column].iloc[row]!r}, but must be {rule}")
        if role == "split":
            for part, words in SPLIT_WORDS.items():
                masks[part] |= cells.isin(words).to_numpy()
        else:
            masks[role] |= cells.map(MASK_WORDS).to_numpy(bool)
    return masks if any(mask.any() for mask in masks.values()) else None


def _labels(rows: Rows, column: int, unlabelled: Sequence[str] | None) -> tuple[list[str], list[str]]:
    labels = rows.text[column]
    labels = labels.mask(labels.str.lower().isin([label.lower() for label in unlabelled or []]), "")
    names = pd.Series(labels.unique())
    folded = names.map(standard_spelling).str.normalize("NFKC").str.casefold().str.rstrip(".")
    notes = []
    if unlabelled is None:
        for name in names[folded.isin(MAY_MEAN_UNLABELLED)]:
            notes.append(f"the label {name!r} counts as a class (if it means none, give unlabelled={name})")
    if (alike := folded.duplicated(keep=False)).any():
        notes.append(f"labels that look alike count as different classes ({listed(list(names[alike]))})")
    return labels.tolist(), notes
