"""The picture of a sweep: accuracy against one parameter, with a panel for each budget."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from robench.core.records import Cell
from robench.errors import UsageError
from robench.report import wording
from robench.report.figures import PALETTE, figure, label, save
from robench.report.statistics import interval
from robench.report.tally import Tally, grouped, unique

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KINDS = ("defense", "attack", "threat")
_PANELS_ACROSS = 4


@dataclass(frozen=True)
class _Point:
    """A cell, with the swept value taken out of its names. A baseline has no value."""

    tally: Tally
    names: dict[str, str]
    value: str | None

    @property
    def series(self) -> tuple[str, str, str]:
        return self.names["defense"], self.names["attack"], self.tally.cell.mode


def plot_sweep(cells: Sequence[Cell], key: str, path: str | Path) -> None:
    """Draw the cells whose names end in `key=value` as curves, and the others as level lines."""
    points = _points([Tally.of(cell) for cell in cells if cell.status == "done"], key)
    values = unique(point.value for point in points if point.value is not None)
    if not values:
        raise UsageError(f"No finished result varies {key!r}, so there is nothing to plot.")
    numeric = all(map(_is_number, values))
    positions = {value: float(value) if numeric else index for index, value in enumerate(values)}
    styles = _styles(points)
    blocks = grouped(points, lambda p: (p.tally.cell.dataset, p.tally.cell.protocol, p.names["threat"]))
    panels = 1 + max(len(point.tally.budgets) for point in points)
    across, down = min(panels, _PANELS_ACROSS), -(-panels // _PANELS_ACROSS)
    with figure(max(8, 3 * across), 3.3 * down * len(blocks) + 0.3 + 0.1 * len(styles)) as drawn:
        parts = drawn.subfigures(len(blocks), squeeze=False).ravel()
        for part, ((dataset, protocol, threat), block) in zip(parts, blocks.items(), strict=True):
            part.suptitle(f"{label(dataset)} under {label(threat)}\n{wording.describe_protocol(protocol)}")
            titles = ["clean", *(f"budget {name}" for name in wording.budget_names(protocol))]
            grid = part.subplots(down, across, sharey=True, squeeze=False)
            for panel, axes in enumerate(grid.ravel()):
                if panel >= len(titles):
                    axes.set_visible(False)
                    continue
                for series, members in grouped(block, lambda point: point.series).items():
                    _draw_series(axes, members, panel, positions, styles[series])
                _dress(axes, titles[panel], key, positions, numeric)
            for axes in grid[:, 0]:
                axes.set_ylabel("accuracy (%), 95% interval")
        handles = [grid[0, 0].plot([], [], **style)[0] for style in styles.values()]
        drawn.legend(handles, _legend(list(styles)), loc="outside lower center", ncols=2 if across < 4 else 3)
        save(drawn, Path(path))


def _points(tallies: list[Tally], key: str) -> list[_Point]:
    # A sweep adds its parameter to the end of the name, so the text there is the value as typed.
    ending = re.compile(rf"[:,]{re.escape(key)}=(\[.*\]|[^,]*)$")

    def value(tally: Tally, kind: str) -> str | None:
        match = ending.search(getattr(tally.cell, kind))
        return match and match[1]

    swept = max(_KINDS, key=lambda kind: len({value(tally, kind) for tally in tallies} - {None}))
    points = []
    for tally in tallies:
        names = {kind: getattr(tally.cell, kind) for kind in _KINDS}
        points.append(_Point(tally, names | {swept: ending.sub("", names[swept])}, value(tally, swept)))
    return points


def _draw_series(
    axes: Axes, points: list[_Point], panel: int, positions: dict[str, float], style: dict[str, Any]
) -> None:
    curve = sorted((positions[p.value], *_figures(p.tally, panel)) for p in points if p.value is not None)
    if curve:
        x, accuracy, low, high = np.array(curve).T
        axes.plot(x, 100 * accuracy, **style)
        axes.fill_between(x, 100 * low, 100 * high, color=style["color"], alpha=0.13, linewidth=0)
    for point in points:
        if point.value is None:
            axes.axhline(100 * _figures(point.tally, panel)[0], color=style["color"], linestyle="--")


def _figures(tally: Tally, panel: int) -> tuple[float, float, float]:
    """The accuracy and its interval. Clean accuracy is over other nodes than the targets, and has none."""
    if panel == 0:
        return (tally.clean_accuracy,) * 3
    return float(tally.correct[panel].mean()), *interval(tally.correct[panel], tally.sizes)


def _dress(axes: Axes, title: str, key: str, positions: dict[str, float], numeric: bool) -> None:
    axes.set(title=title, xlabel=label(key), ylim=(-2, 102))
    axes.grid(True)
    low, high = min(positions.values()), max(positions.values())
    if not numeric:
        axes.set_xticks(list(positions.values()), [label(value, 14) for value in positions])
    elif low > 0 and high / low > 30:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")  # the usual labels are math text, which is switched off
        axes.minorticks_off()


def _styles(points: list[_Point]) -> dict[tuple[str, str, str], dict[str, Any]]:
    looks = itertools.cycle(itertools.product("os^Dv", PALETTE))
    styles = {}
    for series, members in grouped(points, lambda point: point.series).items():
        marker, colour = next(looks)
        is_curve = any(point.value is not None for point in members)
        styles[series] = {"color": colour} | (
            {"marker": marker, "ms": 4} if is_curve else {"linestyle": "--"}
        )
    return styles


def _legend(series: list[tuple[str, str, str]]) -> list[str]:
    return [f"{label(defense)} ({label(attack)}, {label(mode)})" for defense, attack, mode in series]


def _is_number(text: str) -> bool:
    try:
        return bool(np.isfinite(float(text)))
    except ValueError:
        return False
