"""What the readers of text and Parquet tables have in common."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from robench.arrays import Floats
from robench.data.dataset import listed
from robench.errors import UsageError


@dataclass(frozen=True)
class Rows:
    """A table's content, without its blank rows.

    Attributes:
        place: the file and its word for a row, as in "nodes.csv, line".
        text: the columns read as text, stripped, keyed by position and indexed by line number.
        numbers: the columns read as numbers, all finite.
    """

    place: str
    text: pd.DataFrame
    numbers: Floats

    def error(self, row: int, cause: str) -> UsageError:
        return UsageError(f"{self.place} {self.text.index[row]}: {cause}.")


class Table(Protocol):
    """An open table. `header` is None if the first row is data, and `notes` says what was passed over."""

    header: list[str] | None
    width: int
    notes: list[str]

    def read(self, text: Sequence[int], numeric: Sequence[int] = ()) -> Rows: ...


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


def is_unnamed(name: str) -> bool:
    """Whether this is the row number that pandas, R or a spreadsheet adds."""
    return re.fullmatch(r"#?|Unnamed: \d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__", name) is not None


def has_column(header: Sequence[str], names: Sequence[str]) -> bool:
    return not set(map(plain, names)).isdisjoint(map(plain, header))


def find_column(path: object, header: Sequence[str], names: Sequence[str]) -> int | None:
    """The position of the column with the earliest of these names."""
    plain_header = [plain(column) for column in header]
    for name in names:
        wanted = plain(name)
        if plain_header.count(wanted) == 1:
            return plain_header.index(wanted)
        if header.count(name) == 1:
            return header.index(name)
        if wanted in plain_header:
            raise UsageError(f"{path} has more than one column named {name!r}.")
    return None


def require_column(path: object, header: Sequence[str], names: Sequence[str], option: str) -> int:
    position = find_column(path, header, names)
    if position is None:
        raise UsageError(
            f"{path} has no column {names[0]!r} among {listed(header)}; name it with {option}=NAME."
        )
    return position
