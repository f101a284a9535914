"""What the paper's tables and figures have in common."""

from dataclasses import dataclass
from typing import Protocol

from robench.paper.measurements import Measurements
from robench.paper.runs import Run
from robench.report.generated import Plot
from robench.report.table import Table
from robench.report.tally import unique
from robench.report.views import remarks


@dataclass(frozen=True)
class Section:
    title: str
    tables: list[Table]
    plot: Plot | None = None


class Part(Protocol):
    """A table or a figure."""

    def runs(self, data: Measurements) -> list[Run]:
        """The cells that it needs, as far as the results so far can tell."""

    def section(self, data: Measurements) -> Section: ...


def remarks_on(runs: list[Run], data: Measurements) -> list[str]:
    """The failures, flags and notes of a row's cells."""
    return unique(remark for run in runs if run in data.cells for remark in remarks(data.cells[run].tally))
