"""The picture of a board's ranking."""

import hashlib
import io
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from robench.report.figures import BLUE, GREY, ORANGE, PINK, figure, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Bar:
    """One defense. Accuracies are between 0 and 1."""

    name: str
    accuracy: float
    interval: tuple[float, float]
    unattacked: float
    by_budget: list[float]
    unlocked: float | None
    is_mlp: bool


@dataclass(frozen=True)
class RankingPlot:
    title: str
    subtitle: str
    budgets: list[str]
    bars: list[Bar]

    @property
    def digest(self) -> str:
        """A hash of everything that is drawn."""
        return hashlib.sha256(repr(self).encode()).hexdigest()

    def png(self, mark: str) -> bytes:
        """The image, with `mark` and the digest in its metadata."""
        with figure(10, 1.9 + 0.25 * len(self.bars)) as drawn:
            left, right = drawn.subplots(1, 2, sharey=True)
            self._draw_means(left)
            self._draw_budgets(right)
            left.set_yticks(range(len(self.bars)), [label(bar.name) for bar in self.bars])
            left.set_ylim(len(self.bars) - 0.4, -0.6)
            for axes in (left, right):
                axes.set_xlim(-2, 102)
                axes.grid(True)
                axes.tick_params(axis="y", length=0)
                axes.legend(
                    loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, columnspacing=1, handletextpad=0.3
                )
            drawn.suptitle(f"{label(self.title, 110)}\n{label(self.subtitle, 120)}", fontsize=11)
            image = io.BytesIO()
            drawn.savefig(image, format="png", metadata={"Software": mark, "Comment": self.digest})
        return image.getvalue()

    def _draw_means(self, axes: Axes) -> None:
        rows = range(len(self.bars))
        axes.hlines(rows, *(100 * np.array([bar.interval for bar in self.bars]).T), color=BLUE)
        axes.plot(
            [100 * bar.accuracy for bar in self.bars], rows, "o", color=BLUE, label="mean, 95% interval"
        )
        unlocked = [
            (100 * bar.unlocked, row) for row, bar in enumerate(self.bars) if bar.unlocked is not None
        ]
        if unlocked:
            axes.plot(*zip(*unlocked, strict=True), "x", color=PINK, mew=1.8, label="out-links unlocked")
        for bar in self.bars:
            if bar.is_mlp:
                axes.axvline(100 * bar.accuracy, color=ORANGE, linestyle="--", linewidth=1, label="MLP")
        axes.set_xlabel("accuracy under attack (%)")

    def _draw_budgets(self, axes: Axes) -> None:
        from matplotlib import colormaps

        rows = range(len(self.bars))
        unattacked = [100 * bar.unattacked for bar in self.bars]
        attacked = 100 * np.array([bar.by_budget for bar in self.bars]).T
        axes.hlines(rows, attacked[-1], unattacked, color=GREY, linewidth=1)
        axes.plot(unattacked, rows, "o", color=GREY, markerfacecolor="white", markersize=9, label="no attack")
        shades = colormaps["viridis"](np.linspace(0.8, 0, len(self.budgets)))
        # Later markers are smaller, so that equal accuracies do not hide each other.
        sizes = np.linspace(7.5, 4, len(self.budgets))
        for name, accuracies, shade, size in zip(self.budgets, attacked, shades, sizes, strict=True):
            axes.plot(accuracies, rows, "o", color=shade, markersize=size, markeredgewidth=0, label=name)
        axes.set_xlabel("accuracy at each budget (%)")
