"""Delimited text: finding where the table starts and what separates its cells, then parsing with pandas."""

import csv
import gzip
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from robench.data.dataset import counted
from robench.data.files import reading
from robench.data.limits import check_size
from robench.data.tables.numbers import DECIMAL_MARKS, find_decimal_mark, to_numbers
from robench.data.tables.table import Rows
from robench.errors import UsageError

DELIMITERS = ("\t", ";", ",", "|", " ")
HEAD_LINES = 200
CELLS_PER_CHUNK = 2_000_000

AnyPath = Path | zipfile.Path


@dataclass(frozen=True)
class Dialect:
    """What the user said about their text files."""

    encoding: str = "utf-8-sig"
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, *DECIMAL_MARKS):
            raise UsageError(f"decimal must be comma or point, not {self.decimal!r}.")


@dataclass(frozen=True)
class Line:
    """One of a file's first lines."""

    number: int
    text: str

    @property
    def is_comment(self) -> bool:
        return self.text.lstrip(' \t"').startswith(("#", "%"))

    def cells(self, delimiter: str) -> list[str]:
        """Its cells, up to the last that is not empty."""
        text = " ".join(self.text.split()) if delimiter == " " else self.text
        try:
            cells = [
                cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
            ]
        except csv.Error:  # one huge cell: this is not the delimiter
            return [text]
        while cells and not cells[-1]:
            cells.pop()
        return cells


class TextFile:
    """A text file, perhaps gzipped, within the limits. `head` is its first lines that hold anything."""

    def __init__(self, path: AnyPath, rows_are: str, dialect: Dialect) -> None:
        self.path, self.dialect = path, dialect
        self.line_count = self._count_lines(rows_are)
        with self.open() as file:
            lines = (Line(number, text) for number, text in enumerate(file, 1) if text.strip(' \t\n,;|"'))
            self.head = list(islice(lines, HEAD_LINES))
        if not self.head:
            raise UsageError(f"{path} is empty.")

    @contextmanager
    def open(self, skip: int = 0) -> Iterator[TextIO]:
        with reading(self.path), self.path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if self.path.name.lower().endswith(".gz") else raw
            try:
                file = io.TextIOWrapper(stream, self.dialect.encoding)
            except LookupError as error:
                raise UsageError(f"Unknown encoding {self.dialect.encoding!r}.") from error
            for _ in range(skip):
                file.readline()
            yield file

    def _count_lines(self, rows_are: str) -> int:
        """One pass in constant memory, which stops as soon as the file is past a limit."""
        lines = size = 0
        with self.open() as file:
            if isinstance(self.path, Path):
                check_size(self.path, "bytes", self.path.stat().st_size)
            while block := file.read(1 << 20):
                if "\0" in block:
                    raise UsageError(
                        f"{self.path} holds zero bytes, so it is not text; save it as UTF-8 CSV."
                    )
                lines, size = lines + block.count("\n"), size + len(block)
                check_size(self.path, rows_are, lines - 1)  # one may be the header
                check_size(self.path, "bytes", size)
        return lines


class TextTable:
    """The table that starts at `start`, which is its header or else its first row."""

    def __init__(self, file: TextFile, start: Line, delimiter: str, has_header: bool) -> None:
        self.file, self.delimiter = file, delimiter
        self.place = f"{file.path}, line"
        cells = start.cells(delimiter)
        if has_header and start.is_comment:  # as numpy.savetxt writes it
            bare = Line(start.number, start.text.lstrip("#% ")) if delimiter == " " else start
            cells = bare.cells(delimiter)
            cells[0] = cells[0].lstrip("#% ")
        self.header = cells if has_header else None
        self.width = len(cells)
        self.skip = start.number if has_header else start.number - 1
        above = file.head.index(start)
        self.notes = (
            [f"skipped {counted(above, 'line')} above the table in {file.path.name}"] if above else []
        )
        check_size(file.path, "features", self.width)
        check_size(file.path, "feature values", self.width * (file.line_count - self.skip))

    def read(self, text: Sequence[int], numeric: Sequence[int] = ()) -> Rows:
        """Parse a chunk at a time, so that only float32 numbers and the wanted text stay in memory."""
        stated = self.file.dialect.decimal
        mark = DECIMAL_MARKS[stated] if stated else self._decimal_mark(numeric)
        names = [self.header[column] if self.header else column + 1 for column in numeric]
        texts, numbers = [], []
        for chunk in self._chunks(numeric, mark):
            texts.append(chunk[list(text)])
            numbers.append(to_numbers(self.place, chunk[list(numeric)], names, mark, stated is not None))
        if not texts:
            raise UsageError(f"{self.file.path} is empty: it has a header but no rows.")
        return Rows(self.place, pd.concat(texts), np.concatenate(numbers))

    def _decimal_mark(self, numeric: Sequence[int]) -> str:
        if not numeric:
            return "."
        marks = '."' if self.delimiter == "," else ".,"  # between commas, a decimal comma is quoted
        with self.file.open(self.skip) as file:
            lines = (Line(number, text) for number, text in enumerate(file, self.skip + 1))
            marked = (line for line in lines if marks[0] in line.text or marks[1] in line.text)
            rows = ((line.number, line.cells(self.delimiter)) for line in marked)
            features = ((line, [cells[i] for i in numeric if i < len(cells)]) for line, cells in rows)
            return find_decimal_mark(self.place, features, self.delimiter)

    def _chunks(self, numeric: Sequence[int], mark: str) -> Iterator[pd.DataFrame]:
        """The rows that are not blank, indexed by line number."""
        # A spare column catches surplus cells, which pandas drops silently at the start of a chunk.
        spare = self.width
        text = sorted(set(range(spare + 1)) - set(numeric))
        next_line = self.skip + 1
        with self.file.open(self.skip) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.ParserWarning)
            try:
                for chunk in pd.read_csv(
                    file,
                    sep=r"\s+" if self.delimiter == " " else self.delimiter,
                    header=None,
                    names=range(spare + 1),
                    index_col=False,
                    dtype=dict.fromkeys(text, str),
                    keep_default_na=False,
                    na_values=[""],
                    decimal=mark,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    low_memory=False,
                    chunksize=CELLS_PER_CHUNK // (spare + 1) + 1,
                ):
                    heights = self._tidy(chunk, text, next_line)
                    chunk.index = next_line + np.cumsum(heights) - heights
                    next_line += int(heights.sum())
                    if (surplus := chunk[spare] != "").any():
                        raise self._too_wide(surplus.idxmax())
                    filled = (chunk[text] != "").any(axis=1) | chunk[list(numeric)].notna().any(axis=1)
                    if filled.any():
                        yield chunk[filled]
            except pd.errors.ParserError as error:
                raise self._unparsable(error) from error

    def _tidy(self, chunk: pd.DataFrame, text: Sequence[int], first_line: int) -> np.ndarray:
        """Strip the text columns, and return the number of lines that each row takes up."""
        heights = np.ones(len(chunk), np.int64)
        for column in text:
            cells = chunk[column].fillna("").astype(str)
            if cells.str.contains("\n", regex=False).any():
                heights += cells.str.count("\n").to_numpy()
            chunk[column] = cells.str.strip()
        if (tall := heights > 1).any() and not any("quoted cell" in note for note in self.notes):
            # It may be meant, or a stray quotation mark may have swallowed rows.
            line = first_line + int(tall.argmax())
            self.notes.append(f"a quoted cell spans several lines from line {line} of {self.file.path.name}")
        return heights

    def _too_wide(self, line: int) -> UsageError:
        first = "header" if self.header else "first row"
        return UsageError(
            f"{self.place} {line}: the row has more cells than the {self.width} of the {first}; "
            f"put quotes around a value that contains {self.delimiter!r}."
        )

    def _unparsable(self, error: Exception) -> UsageError:
        """pandas counts lines from the start of the table; say where the fault is in the file."""
        message = str(error).strip()
        if wide := re.search(r"fields in line (\d+)", message):
            return self._too_wide(self.skip + int(wide[1]))
        if unclosed := re.search(r"inside string starting at row (\d+)", message):
            return UsageError(
                f"{self.place} {self.skip + int(unclosed[1]) + 1}: a quotation mark is never closed."
            )
        return UsageError(f"{self.file.path} cannot be read as a table: {message}")
