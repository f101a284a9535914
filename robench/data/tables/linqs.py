"""The LINQS pair: NAME.content (id, features, label) and NAME.cites (cited, citing)."""

from pathlib import Path

from robench.data.assemble import assemble
from robench.data.dataset import Dataset, listed
from robench.data.files import files_like
from robench.data.tables.ids import checked_ids
from robench.data.tables.links import read_links
from robench.data.tables.start import likeliest_start
from robench.data.tables.text import Dialect, TextFile, TextTable
from robench.errors import UsageError


def read_linqs(path: Path, *, unknown: str = "error", encoding: str = Dialect.encoding) -> Dataset:
    """`path` is either file, or a folder with one pair. Links run from the citing paper to the cited."""
    if path.is_dir():
        files = files_like(path, r".*\.(cites|content)")
        if len(names := sorted({file.stem for file in files})) > 1:
            raise UsageError(f"{path} holds the graphs {listed(names)}; give the path of one .cites file.")
        path = files[0]
    dialect = Dialect(encoding)
    content = TextFile(path.with_suffix(".content"), "nodes", dialect)
    table = TextTable(content, *likeliest_start(content), has_header=False)
    if table.width < 2:
        raise UsageError(f"{content.path} must have an id, the features and a label on each line.")
    last = table.width - 1
    rows = table.read([0, last], range(1, last))
    ids = checked_ids(rows, 0)
    if (short := rows.text[last] == "").any():
        raise rows.error(int(short.argmax()), f"the row has fewer cells than the {table.width} of the first")
    links, notes = read_links(path.with_suffix(".cites"), ids, dialect, unknown=unknown, target_first=True)
    labels = rows.text[last].tolist()
    return assemble(path, links, labels, rows.numbers, node_names=ids.tolist(), notes=table.notes + notes)
