"""The picture of an explanation: the target's neighbourhood, and its margin after each flip."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from robench.arrays import Floats
from robench.core.records import Name
from robench.report.explanation import Explanation, Link, Step
from robench.report.figures import AMBER, BLUE, GREEN, GREY, ORANGE, PINK, SKY, figure, label, save
from robench.report.tally import unique

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NEIGHBOURS = 24
_MOST_FLIPS = 16
_LINES: dict[str, dict[str, Any]] = {
    "link": {"color": GREY, "linewidth": 1},
    "added": {"color": ORANGE, "linewidth": 1.8},
    "removed": {"color": "black", "linewidth": 1.4, "linestyle": ":"},
}
_CLASS_COLOURS = (SKY, AMBER, GREEN, PINK, "#f0e442", "#b8a9e6")
_OTHER_CLASSES = "#d9dce0"


def plot_explanation(explanation: Explanation, path: str | Path) -> None:
    with figure(11, 6.4) as drawn:
        graph, margins = drawn.subplots(1, 2, width_ratios=[2.2, 1])
        _draw_neighbourhood(graph, explanation)
        _draw_margins(margins, explanation)
        lines = [textwrap.fill(label(line, 240), 120) for line in (explanation.verdict, explanation.context)]
        drawn.suptitle("\n".join(lines), fontsize=10.5)
        save(drawn, Path(path))


def _draw_neighbourhood(axes: Axes, explanation: Explanation) -> None:
    target, steps = explanation.outcome.target, explanation.steps[:_MOST_FLIPS]
    flipped = [link for step in steps for link in step.links]
    places = _places(target, explanation.links, flipped)
    for link in explanation.links:
        if link not in flipped and all(node in places for node in link):
            _draw_link(axes, places, link, "link")
    for number, step in enumerate(steps, 1):
        _draw_step(axes, places, step, number)
    classes = unique([explanation.class_of(node) for node in places])
    colours = dict(zip(classes, _CLASS_COLOURS, strict=False))
    for node, place in places.items():
        colour = colours.get(explanation.class_of(node), _OTHER_CLASSES)
        axes.plot(
            *place, "*" if node == target else "o", color=colour, mec="#333", ms=30 if node == target else 15
        )
        if node != target:
            _draw_name(axes, node, place)
    handles = [axes.plot([], [], **style)[0] for style in _LINES.values()]
    shown = {f"class {label(name, 20)}": colour for name, colour in colours.items()}
    shown |= {"other classes": _OTHER_CLASSES} if len(classes) > len(colours) else {}
    handles += [axes.plot([], [], "o", color=colour, mec="#333", ms=9)[0] for colour in shown.values()]
    axes.legend(handles, [*_LINES, *shown], loc="center right", bbox_to_anchor=(0, 0.5))
    hidden = len({node for link in explanation.links for node in link} - places.keys())
    omitted = [f"{hidden} neighbours"] * bool(hidden)
    omitted += [f"the flips after number {_MOST_FLIPS}"] * (len(explanation.steps) > len(steps))
    axes.set_title(f"Not shown: {' and '.join(omitted)}" if omitted else "", color=GREY)
    reach = 1.3 * max(1.0, *(float(np.linalg.norm(place)) for place in places.values()))
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set_axis_off()


def _places(target: Name, links: list[Link], flipped: list[Link]) -> dict[Name, Floats]:
    """The target in the middle, its neighbours on a ring, and far ends of flips on a second ring."""
    touched = unique(node for link in flipped for node in link if node != target)
    near = unique(node for link in links + flipped if target in link for node in link if node != target)
    quiet = [node for node in near if node not in touched]
    busy = [node for node in near if node in touched]
    quiet = quiet[: max(0, _MOST_NEIGHBOURS - len(busy))]
    # Interleaved, so that the flips spread round the ring.
    turns = [(index / len(part), node) for part in (busy, quiet) for index, node in enumerate(part)]
    ring = [node for _, node in sorted(turns, key=lambda turn: turn[0])]
    angles = dict(zip(ring, np.linspace(0, 2 * np.pi, len(ring), endpoint=False).tolist(), strict=True))
    places = {target: np.zeros(2)} | {node: _polar(1, angle) for node, angle in angles.items()}
    free = np.linspace(0, 2 * np.pi, 2 * _MOST_FLIPS, endpoint=False).tolist()
    for node in touched:
        if node not in places:
            partners = [
                angles[other] for link in flipped if node in link for other in link if other in angles
            ]
            # A little to one side, so that the arrow clears its partner's name.
            wanted = partners[0] + 0.4 if partners else np.pi / 2
            angles[node] = free.pop(int(np.argmax(np.cos(np.array(free) - wanted))))
            places[node] = _polar(1.8, angles[node])
    return places


def _polar(radius: float, angle: float) -> Floats:
    return radius * np.array([np.cos(angle), np.sin(angle)])


def _draw_link(axes: Axes, places: dict[Name, Floats], link: Link, look: str) -> None:
    # A slight bend keeps the two halves of a reciprocal pair apart.
    arrow = {"arrowstyle": "-|>", "shrinkA": 11, "shrinkB": 11, "connectionstyle": "arc3,rad=0.08"}
    axes.annotate("", tuple(places[link[1]]), tuple(places[link[0]]), arrowprops=arrow | _LINES[look])


def _draw_step(axes: Axes, places: dict[Name, Floats], step: Step, number: int) -> None:
    look = "added" if step.added else "removed"
    for link in step.links:
        _draw_link(axes, places, link, look)
    start, end = (places[node] for node in step.links[0])
    across = np.array([end[1] - start[1], start[0] - end[0]])
    x, y = 0.6 * start + 0.4 * end + 0.04 * across
    box = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": _LINES[look]["color"]}
    axes.text(x, y, str(number), ha="center", va="center", fontsize=8, bbox=box, zorder=4)


def _draw_name(axes: Axes, node: Name, place: Floats) -> None:
    x, y = place / np.linalg.norm(place)
    across = "left" if x > 0.3 else "right" if x < -0.3 else "center"
    up = "bottom" if y > 0.3 else "top" if y < -0.3 else "center"
    axes.annotate(
        label(node, 14),
        tuple(place),
        (10 * x, 10 * y),
        textcoords="offset points",
        ha=across,
        va=up,
        fontsize=8,
    )


def _draw_margins(axes: Axes, explanation: Explanation) -> None:
    margins = [explanation.clean_margin, *(step.margin for step in explanation.steps)]
    axes.axhline(0, color=ORANGE, linewidth=1)
    axes.plot(margins, "o-", color=BLUE, markersize=5 if len(margins) < 40 else 0)
    axes.set(xlabel="flips applied", ylabel="margin (below 0, the target is broken)", box_aspect=1.2)
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.grid(True)
