"""Node ids, and finding the node that a cell names."""

import re
import unicodedata
from functools import cached_property

import pandas as pd

from robench.arrays import Ints
from robench.data.tables.table import Rows

# A whole number that went through a float: 7.0 from pandas, 7.000e+00 from numpy.savetxt. 7.000 may be 7000.
FLOAT_SPELLING = re.compile(r"-?(0|[1-9][0-9]*)(\.(?!000$)0+|(\.[0-9]+)?[eE]\+[0-9]{2})")
LARGEST_EXACT_FLOAT = 2**53


def standard_spelling(name: str) -> str:
    """The name without what tools change unasked: the form of accents and spaces, and a float's `.0`."""
    if FLOAT_SPELLING.fullmatch(name) and float(name).is_integer() and abs(float(name)) < LARGEST_EXACT_FLOAT:
        return str(int(float(name)))
    return unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ")


def checked_ids(rows: Rows, column: int) -> pd.Index:
    ids = rows.text[column]
    if (empty := ids == "").any():
        raise rows.error(int(empty.argmax()), "the node has no id")
    if (repeated := ids.duplicated()).any():
        row = int(repeated.argmax())
        first = (ids == ids.iloc[row]).idxmax()
        raise rows.error(row, f"the id {ids.iloc[row]!r} is repeated, from {rows.place.split()[-1]} {first}")
    return pd.Index(ids)


class NodeFinder:
    """A cell names the node with exactly that id, or else the only one with the same standard spelling.

    Attributes:
        respelled: a cell and an id that matched in the second way, if any did.
    """

    def __init__(self, ids: pd.Index) -> None:
        self.ids = ids
        self.respelled: tuple[str, str] | None = None

    def __contains__(self, name: str) -> bool:
        return name in self.ids or self._by_spelling.get(standard_spelling(name), -1) >= 0

    def positions(self, cells: pd.Series) -> Ints:
        """The node that each cell names, or -1."""
        codes, names = pd.factorize(cells)  # far fewer names than links
        found = self.ids.get_indexer(names)
        inexact = found < 0
        found[inexact] = [self._by_spelling.get(standard_spelling(name), -1) for name in names[inexact]]
        if (matched := inexact & (found >= 0)).any():
            self.respelled = names[matched.argmax()], self.ids[found[matched.argmax()]]
        return found[codes]

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        positions: dict[str, int] = {}
        for position, name in enumerate(map(standard_spelling, self.ids.tolist())):
            positions[name] = -1 if name in positions else position
        return positions
