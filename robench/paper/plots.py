"""The pictures of the figures. All values are in per cent."""

import hashlib
import io
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robench.paper.links import KINDS
from robench.report.figures import AMBER, BLUE, GREEN, GREY, ORANGE, SKY, figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NARROWEST_LABELLED = 5


@dataclass(frozen=True)
class _Plot:
    title: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()

    def _finished(self, drawn: Figure, mark: str) -> bytes:
        drawn.suptitle(self.title, fontsize=11)
        image = io.BytesIO()
        drawn.savefig(image, format="png", metadata={"Software": mark, "Comment": self.digest})
        return image.getvalue()


@dataclass(frozen=True)
class LinkPlot(_Plot):
    """A bar a victim, in the paper's colours. One without flips has no shares."""

    bars: dict[str, list[float]]

    def png(self, mark: str) -> bytes:
        shares = np.array([bar or [0.0] * len(KINDS) for bar in self.bars.values()])
        starts = shares.cumsum(axis=1) - shares
        with figure(9, 1.4 + 0.4 * len(shares)) as drawn:
            axes = drawn.subplots()
            for widths, left, name, colour in zip(
                shares.T, starts.T, KINDS.values(), (AMBER, ORANGE, SKY), strict=True
            ):
                drawn_bars = axes.barh(list(self.bars), widths, left=left, color=colour, label=name)
                labels = [f"{width:.1f}" if width >= _NARROWEST_LABELLED else "" for width in widths]
                axes.bar_label(drawn_bars, labels, label_type="center")
            axes.set(xlim=(0, 100), xlabel="share of PGD's flips (%)")
            axes.invert_yaxis()
            axes.tick_params(axis="y", length=0)
            drawn.legend(loc="outside lower center", ncols=len(KINDS))
            return self._finished(drawn, mark)


class Point(NamedTuple):
    beta: float
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class BetaPlot(_Plot):
    """A panel a mode, and in it a curve a budget."""

    panels: dict[str, dict[str, list[Point]]]

    def png(self, mark: str) -> bytes:
        with figure(9, 4) as drawn:
            grid = drawn.subplots(1, len(self.panels), sharey=True)
            for axes, (mode, curves) in zip(grid, self.panels.items(), strict=True):
                for (budget, points), colour, marker in zip(
                    curves.items(), (GREY, BLUE, GREEN, ORANGE), "os^D", strict=True
                ):
                    beta, accuracy, low, high = np.reshape(points, (-1, 4)).T
                    axes.plot(beta, accuracy, color=colour, marker=marker, ms=4, label=f"budget {budget}")
                    axes.fill_between(beta, low, high, color=colour, alpha=0.12, linewidth=0)
                axes.set(title=mode, xlabel="β (0: in-links only, 1: out-links only)", ylim=(-2, 102))
                axes.grid(True)
            grid[0].set_ylabel("accuracy on the targets (%), 95% interval")
            drawn.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
            return self._finished(drawn, mark)
