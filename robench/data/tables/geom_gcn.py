"""Geom-GCN's and WebKB's pair: out1_node_feature_label.txt and out1_graph_edges.txt."""

import re
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from robench.arrays import Floats
from robench.data.assemble import assemble
from robench.data.dataset import Dataset
from robench.data.files import files_like
from robench.data.limits import check_size
from robench.data.tables.ids import checked_ids
from robench.data.tables.links import read_links
from robench.data.tables.start import find_header
from robench.data.tables.table import Rows, plain
from robench.data.tables.text import Dialect, TextFile
from robench.errors import UsageError

NODES, LINKS = "out1_node_feature_label.txt", "out1_graph_edges.txt"
ID, FEATURES, LABEL = range(3)


def read_geom_gcn(path: Path, *, unknown: str = "error", encoding: str = Dialect.encoding) -> Dataset:
    """`path` is the folder or either file. Nodes are in the order of their ids, as in PyTorch Geometric."""
    folder = path if path.is_dir() else path.parent
    dialect = Dialect(encoding)
    file = TextFile(folder / NODES, "nodes", dialect)
    table = find_header(file, file.head, lambda cells: len(cells) == 3 and plain(cells[LABEL]) == "label")
    if table is None or table.header is None:
        raise UsageError(f"{file.path} lacks its header: node_id, feature and label, separated by tabs.")
    rows = table.read([ID, FEATURES, LABEL])
    ids = checked_ids(rows, ID)
    for column, role, digits in ((ID, "id", r"\d{1,18}"), (LABEL, "label", r"-?\d{1,18}")):
        if (odd := ~rows.text[column].str.fullmatch(digits)).any():
            row = int(odd.argmax())
            raise rows.error(row, f"the {role} {rows.text[column].iloc[row]!r} is not a whole number")
    # The Actor graph lists the positions of its ones, and says so in this way.
    amount = re.search(r"amount\W*(\d+)", table.header[FEATURES], re.IGNORECASE)
    features = _from_positions(file.path, rows, int(amount[1])) if amount else _from_values(rows)
    numbers = ids.astype("int64").to_numpy()
    order = np.argsort(numbers)
    links, notes = read_links(folder / LINKS, ids[order], dialect, unknown=unknown)
    if files_like(folder, r".*split.*\.npz"):
        notes.append("did not read the folder's split files")
    names = None if numbers.max() == len(np.unique(numbers)) - 1 == len(ids) - 1 else numbers[order].tolist()
    labels = rows.text[LABEL].astype("int64").to_numpy()[order]
    return assemble(folder, links, labels, features[order], node_names=names, notes=table.notes + notes)


def _vectors(rows: Rows) -> list[Floats]:
    vectors = []
    for row, cell in enumerate(rows.text[FEATURES]):
        try:
            with np.errstate(over="ignore"):
                vectors.append(np.array(cell.split(",") if cell else [], np.float32))
        except ValueError as error:
            raise rows.error(row, f"a feature is not a number ({error})") from error
        if not np.isfinite(vectors[-1]).all():
            raise rows.error(row, "a feature is not a finite number")
    return vectors


def _from_values(rows: Rows) -> Floats:
    vectors = _vectors(rows)
    for row, vector in enumerate(vectors):
        if len(vector) != len(vectors[0]):
            raise rows.error(row, f"the node has {len(vector)} features, but the first has {len(vectors[0])}")
    return np.stack(vectors)


def _from_positions(origin: object, rows: Rows, amount: int) -> sp.csr_array:
    check_size(origin, "features", amount)
    vectors = [np.unique(vector) for vector in _vectors(rows)]
    for row, vector in enumerate(vectors):
        if ((vector < 0) | (vector > amount) | (vector % 1 != 0)).any():
            raise rows.error(row, f"a feature position is not a whole number from 0 to {amount}")
    columns = np.concatenate(vectors).astype(np.int64)
    starts = np.cumsum([0, *map(len, vectors)])
    # The published file declares 931 features and counts them from 1, so it has 932 columns elsewhere too.
    width = max(amount, columns.max(initial=0) + 1)
    return sp.csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(vectors), width))
