"""An attacked graph as an edge list."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence

from robench.core.records import Cell, Outcome
from robench.errors import UsageError
from robench.graph.graph import Graph

_FIELDS = ("dataset", "defense", "attack", "threat", "mode")


def find_outcome(
    cells: Sequence[Cell], target: str, split: int | None, budget: float | None
) -> tuple[Cell, Outcome]:
    """The target in the first split that has it, at the largest budget, unless these are given.

    Of several runs of the same methods, the latest that has the target answers.
    """
    cells = [cell for cell in cells if cell.status == "done"]
    for name in _FIELDS:
        if len(values := sorted({getattr(cell, name) for cell in cells})) > 1:
            raise UsageError(f"Several stored results fit, so choose a --{name}: {', '.join(values)}.")
    for cell in reversed(cells):
        at = max(cell.protocol.budgets) if budget is None else budget
        for result in cell.results:
            for outcome in result.outcomes if split in (None, result.split) else []:
                if str(outcome.target) == target and outcome.budget == at:
                    return cell, outcome
    where = "".join(
        f" at {name} {value:g}" for name, value in (("split", split), ("budget", budget)) if value is not None
    )
    raise UsageError(f"No stored attack has the target {target!r}{where}; `robench export` lists them.")


def attacked_edge_list(graph: Graph, outcome: Outcome) -> str:
    """CSV that `--dataset` reads back as edges.csv: ids are written exactly as they were read."""
    links = dict.fromkeys((graph.node_name(u), graph.node_name(v)) for u, v in graph.links.tolist())
    flips = dict.fromkeys((u, v) for u, v in outcome.flips)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["source", "target"])
    writer.writerows(link for link in links | flips if (link in links) != (link in flips))
    return text.getvalue().removesuffix("\n")
