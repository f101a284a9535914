"""What every plot shares. Matplotlib loads only when one is drawn."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from robench.errors import UsageError
from robench.report.text import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, PINK, SKY, AMBER = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00"
GREY = "#8a9099"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, AMBER)
"""Okabe and Ito's colours, which stay distinct under colour blindness."""

SUFFIXES = (".png", ".svg", ".pdf")

_STYLE = {
    "text.parse_math": False,  # users' names may hold dollar signs
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e6e9",
    "legend.frameon": False,
    "savefig.dpi": 130,
}


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """A figure in our style, whatever the user's own settings. Save it before the block ends."""
    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(["default", _STYLE]):
        yield Figure(figsize=(width, height), layout="constrained")


def save(drawn: Figure, path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"A picture's name must end in {', '.join(SUFFIXES)}, not {path}.")
    image = io.BytesIO()
    drawn.savefig(image, format=path.suffix[1:].lower())
    try:
        path.write_bytes(image.getvalue())
    except OSError as error:
        raise UsageError(f"Cannot write {path} ({error.strerror}).") from error


def label(name: object, longest: int = 44) -> str:
    """A user's name as one line that leaves room for the plot."""
    line = plain(name)
    half = longest // 2  # similar names tend to differ at their ends
    return line if len(line) <= longest else f"{line[: half - 1]}…{line[-half:]}"
