"""Feature columns become numbers, and a mark that could mean two things is never guessed at."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from robench.arrays import Floats
from robench.errors import UsageError

DECIMAL_MARKS = {"point": ".", "comma": ","}
SPACES = " \xa0\u202f'’"  # these only ever group thousands
WITH_DECIMALS = re.compile(
    rf"^[-+−]?(?:\d*|\d{{1,3}}(?:([.,{SPACES}])\d{{3}})+)(?!\1)([.,])\d+(?:[eE][-+]?\d+)?$", re.MULTILINE
)
MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
WORDS = {"true": "1", "false": "0"}


def find_decimal_mark(place: str, rows: Iterable[tuple[int, Sequence[str]]], delimiter: str) -> str:
    """The mark in the first number that can be read in one way only. `rows` are (line number, cells)."""
    doubt = None
    for line, cells in rows:
        for number in WITH_DECIMALS.finditer("\n".join(cells)):
            value, mark = number[0], number[2]
            # Only the locales that separate columns by semicolons group thousands with points.
            if not MAYBE_THOUSANDS.fullmatch(value) or (mark == "." and delimiter != ";"):
                return mark
            doubt = doubt or f"{place} {line}: the {mark!r} in {value!r} could mark decimals or thousands"
    if doubt:
        raise UsageError(f"{doubt}; give the decimal mark with decimal=comma or decimal=point.")
    return "."


def to_numbers(
    place: str, frame: pd.DataFrame, names: Sequence[str | int], mark: str, stated: bool
) -> Floats:
    """The frame as float32, or an error about its first cell that is not a finite number.

    `names` are the columns' names, or their numbers if they have none. A lone group of thousands, as in
    1,234, counts as one only where the user `stated` the decimal mark.
    """
    unparsed = [column for column, dtype in frame.dtypes.items() if not is_numeric_dtype(dtype)]
    parsed = frame.copy(deep=False)
    for column in unparsed:
        parsed[column] = _parse(frame[column], mark, stated)
    with np.errstate(over="ignore"):
        numbers = parsed.to_numpy(np.float32, na_value=np.nan)
    if (finite := np.isfinite(numbers)).all():
        return numbers
    row, column = divmod(int(finite.argmin()), numbers.shape[1])
    cause = _cause(frame.iat[row, column], names[column], stated)
    raise UsageError(f"{place} {frame.index[row]}: column {names[column]!r} {cause}.")


def _parse(cells: pd.Series, mark: str, stated: bool) -> pd.Series:
    other = "," if mark == "." else "."
    text = cells.astype("string").str.strip().str.lower().replace(WORDS).str.replace("−", "-")
    grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{other}{SPACES}]\d{{3}})+([{mark}]\d*)?", na=False)
    if not stated:
        grouped &= ~text.str.fullmatch(rf"[-+]?\d+[{other}]\d+", na=False)
    text = text.mask(grouped, text.str.replace(f"[{other}{SPACES}]", "", regex=True))
    text = text.mask(text.str.contains(other, regex=False, na=False)).str.replace(mark, ".")
    return pd.to_numeric(text, errors="coerce")


def _cause(cell: object, column: str | int, stated: bool) -> str:
    text = "" if pd.isna(cell) else str(cell).strip()
    if not text:
        return "is empty or NaN, but every feature must be a finite number"
    if isinstance(cell, float | np.floating):
        return f"holds {text}, which is not a finite 32-bit number"
    if re.fullmatch(r"[-+]?\d*([.,]\d+)+", text) and not stated:
        return (
            f"holds {text!r}, whose marks could be for decimals or thousands; "
            "give the decimal mark with decimal=comma or decimal=point"
        )
    advice = f"; correct it, or leave the column out with ignore={column}" * (
        isinstance(column, str) and column.isprintable()
    )
    return f"holds {text[:60]!r}, which is not a finite number{advice}"
