"""Parquet tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from robench.data.files import reading
from robench.data.limits import check_size
from robench.data.tables.numbers import to_numbers
from robench.data.tables.table import Rows
from robench.errors import UsageError

SUFFIXES = (".parquet", ".pq")
ROWS_PER_BATCH = 4096


class ParquetTable:
    """A Parquet file, read once its metadata shows it to be within the limits."""

    def __init__(self, path: Path, rows_are: str) -> None:
        self.path, self.place = path, f"{path}, row"
        with self._reading(), pq.ParquetFile(path) as file:
            frame = _read_within_limits(path, file, rows_are).to_pandas(integer_object_nulls=True)
            self.frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
        self.frame.index = pd.RangeIndex(1, len(frame) + 1)
        self.header: list[str] | None = [str(name).strip() for name in self.frame.columns]
        self.width = len(self.frame.columns)
        self.notes: list[str] = []

    def read(self, text: Sequence[int], numeric: Sequence[int] = ()) -> Rows:
        with self._reading():
            texts = pd.DataFrame({column: self._text(column) for column in text}).set_axis(self.frame.index)
        blocks = [self._spread(column) for column in numeric]
        names = [str(self.frame.columns[i]) for i, block in zip(numeric, blocks, strict=True) for _ in block]
        cells = pd.concat([self.frame[[]], *blocks], axis=1, ignore_index=True)
        return Rows(self.place, texts, to_numbers(self.place, cells, names, ".", stated=False))

    def _text(self, column: int) -> pd.Series:
        # Arrow writes 7.0 as "7", so whole numbers that pandas widened to hold a NaN keep their names.
        cells = pa.array(self.frame.iloc[:, column], from_pandas=True).cast(pa.string())
        return cells.fill_null("").to_pandas().str.strip()

    def _spread(self, column: int) -> pd.DataFrame:
        """A column of vectors, such as embeddings, as one column for each entry."""
        cells = self.frame.iloc[:, column]
        if not isinstance(cells.iloc[0], np.ndarray):
            return cells.to_frame()
        if (odd := cells.map(np.shape) != cells.iloc[0].shape).any():
            raise UsageError(f"{self.place} {odd.idxmax()}: the vectors in {cells.name!r} differ in length.")
        return pd.DataFrame(np.stack(cells), cells.index)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with reading(self.path):
                if not self.path.stat().st_size:
                    raise UsageError(f"{self.path} is empty.")
                yield
        except pa.ArrowException as error:
            raise UsageError(f"{self.path} cannot be read: {error}") from error


def _read_within_limits(path: Path, file: pq.ParquetFile, rows_are: str) -> pa.Table:
    # Only the file's totals are consulted: asking about a damaged column's metadata aborts the process.
    metadata = file.metadata
    if not metadata.num_rows:
        raise UsageError(f"{path} is empty: it has no rows.")
    check_size(path, rows_are, metadata.num_rows)
    check_size(path, "feature values", metadata.num_rows * metadata.num_columns)
    batches, size = [], 0
    for batch in file.iter_batches(ROWS_PER_BATCH):
        check_size(path, "bytes", size := size + batch.nbytes)
        batch.validate(full=True)
        batches.append(batch)
    table = pa.Table.from_batches(batches, file.schema_arrow)
    if len(table) != metadata.num_rows:
        raise UsageError(f"{path} is damaged: it declares {metadata.num_rows:,} rows but has {len(table):,}.")
    return table
