"""Feature columns become numbers, and a mark that could mean two things is never guessed at."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from robench.arrays import Floats
from robench.errors import UsageError

DECIMAL_MARKS = {"point": ".", "comma": ","}
WITH_ONE_MARK = re.compile(r"^\s*[-+−]?\d*([.,])\d+(?:[eE][-+]?\d+)?\s*$", re.MULTILINE)
MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
WORDS = {"true": "1", "false": "0"}


def find_decimal_mark(place: str, rows: Iterable[tuple[int, Sequence[str]]], delimiter: str) -> str:
    """The mark in the first number that can be read in one way only. `rows` are (line number, cells)."""
    doubt = None
    for line, cells in rows:
        for number in WITH_ONE_MARK.finditer("\n".join(cells)):
            value, mark = number[0].strip(), number[1]
            # Only the locales that separate columns by semicolons group thousands with points.
            if not MAYBE_THOUSANDS.fullmatch(value) or (mark == "." and delimiter != ";"):
                return mark
            doubt = doubt or f"{place} {line}: the {mark!r} in {value!r} could mark decimals or thousands"
    if doubt:
        raise UsageError(f"{doubt}; give the decimal mark with decimal=comma or decimal=point.")
    return "."


def to_numbers(place: str, frame: pd.DataFrame, names: Sequence[str], mark: str, stated: bool) -> Floats:
    """The frame as float32, or an error about its first cell that is not a finite number.

    Where the user `stated` the decimal mark, the other mark may group thousands.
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
    cause = _cause(frame.iat[row, column], stated)
    raise UsageError(f"{place} {frame.index[row]}: column {names[column]} {cause}.")


def _parse(cells: pd.Series, mark: str, stated: bool) -> pd.Series:
    other = "," if mark == "." else "."
    text = cells.astype("string").str.strip().str.lower().replace(WORDS).str.replace("−", "-")
    if stated:
        grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{other}]\d{{3}})+([{mark}]\d*)?", na=False)
        text = text.mask(grouped, text.str.replace(other, ""))
    text = text.mask(text.str.contains(other, regex=False, na=False)).str.replace(mark, ".")
    return pd.to_numeric(text, errors="coerce")


def _cause(cell: object, stated: bool) -> str:
    text = "" if pd.isna(cell) else str(cell).strip()
    if not text:
        return "is empty or NaN, but every feature must be a finite number"
    if not isinstance(cell, str) and isinstance(cell, float | np.floating):
        return f"holds {text}, which is not a finite 32-bit number"
    if re.fullmatch(r"[-+]?\d*([.,]\d+)+", text) and not stated:
        return (
            f"holds {text!r}, whose marks could be for decimals or thousands; "
            "give the decimal mark with decimal=comma or decimal=point"
        )
    return f"holds {text[:60]!r}, which is not a finite number; correct it, or leave out the column"
