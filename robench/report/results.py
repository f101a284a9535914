"""What `robench.run` returns."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from robench.core.records import Cell
from robench.errors import UsageError
from robench.report.compare import compare
from robench.report.export import WRITERS, Record, outcome_rows
from robench.report.reliability import with_cross_flags
from robench.report.table import RENDERERS, Table, to_html
from robench.report.tally import Tally
from robench.report.views import VIEWS, View, comparable

if TYPE_CHECKING:
    from pandas import DataFrame

FORMATS = (*RENDERERS, *WRITERS)


class Results:
    """Cells that print as a table and convert to records.

    `by` chooses what a record or a column stands for: a `budget`, a band of the target's `degree`,
    or the `member` of an ensemble that broke the target. The cells in `unshown` appear nowhere,
    but a stronger attack among them still gets a weak one flagged.
    """

    def __init__(self, cells: Iterable[Cell], unshown: Iterable[Cell] = ()) -> None:
        self.cells = list(cells)
        self._unshown = list(unshown)

    @property
    def failed(self) -> list[Cell]:
        """The cells that failed. A skipped cell is not a failure."""
        return [cell for cell in self.cells if cell.status == "failed"]

    def records(self, by: str = "budget") -> list[Record]:
        """The flat rows of `robench run --format json`."""
        view = _view(by)
        return [record for tally in self._tallies for record in view.records(tally)]

    def outcomes(self) -> list[Record]:
        """The rows of `robench export`: one for each target and budget."""
        return outcome_rows(self.cells)

    def to_frame(self, by: str = "budget") -> DataFrame:
        """`records` as a pandas data frame."""
        import pandas

        return pandas.DataFrame(self.records(by))

    def render(self, format: str = "table", by: str = "budget") -> str:
        """The results as a table, markdown, latex, csv or json."""
        _check_format(format)
        if format in WRITERS:
            return WRITERS[format](self.records(by))
        return RENDERERS[format](self._tables(by)) or f"There are no results by {by}."

    def compare(self, first: str, second: str) -> list[Record]:
        """The paired test between two defenses, named as they were typed."""
        return compare(self._tallies, first, second)[0]

    def render_comparison(self, first: str, second: str, format: str = "table") -> str:
        _check_format(format)
        records, tables = compare(self._tallies, first, second)
        return WRITERS[format](records) if format in WRITERS else RENDERERS[format](tables)

    def __str__(self) -> str:
        return self.render()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return to_html(self._tables("budget"))

    @cached_property
    def _tallies(self) -> list[Tally]:
        return with_cross_flags([Tally.of(cell) for cell in self.cells + self._unshown])[: len(self.cells)]

    def _tables(self, by: str) -> list[Table]:
        return [table for table in map(_view(by).table, comparable(self._tallies)) if table.rows]


def _view(by: str) -> View:
    if by not in VIEWS:
        raise UsageError(f"Results cannot be shown by {by!r}: choose from {', '.join(VIEWS)}.")
    return VIEWS[by]


def _check_format(format: str) -> None:
    if format not in FORMATS:
        raise UsageError(f"Unknown format {format!r}: choose from {', '.join(FORMATS)}.")
