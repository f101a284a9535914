"""An attacked graph as an edge list."""

import csv
import io
from collections.abc import Sequence
from operator import attrgetter

from robench.core.records import Cell, Name, Outcome
from robench.errors import UsageError
from robench.graph.graph import Graph

_FIELDS = ("dataset", "defense", "attack", "threat", "mode", "protocol.stage")


def find_outcome(
    cells: Sequence[Cell], target: str, split: int | None, budget: float | None
) -> tuple[Cell, Outcome]:
    """The target in the first split that has it, at the largest budget, unless these are given.

    Of several runs of the same methods, the latest that has the target answers.
    """
    for cell in reversed(_of_one_kind(cells)):
        at = max(cell.protocol.budgets) if budget is None else budget
        for result in cell.results:
            for outcome in result.outcomes if split in (None, result.split) else []:
                if str(outcome.target) == target and outcome.budget == at:
                    return cell, outcome
    where = "".join(
        f" at {name} {value:g}" for name, value in (("split", split), ("budget", budget)) if value is not None
    )
    raise UsageError(f"No stored attack has the target {target!r}{where}; `robench export` lists them.")


def targeted(cells: Sequence[Cell]) -> list[Cell]:
    kept = [cell for cell in cells if cell.protocol.scope == "targeted"]
    if cells and not kept:
        raise UsageError(
            "These attacks are global, so no target has flips of its own; "
            "`robench export --format edges` without --target writes the attacked graph."
        )
    return kept


def find_perturbation(
    cells: Sequence[Cell], split: int | None, budget: float | None
) -> tuple[Cell, list[list[Name]]]:
    """A global attack's flips, in the first split and at the largest budget unless these are given."""
    shared = _of_one_kind([cell for cell in cells if cell.protocol.scope == "global"])
    if not shared:
        raise UsageError("Each target was attacked alone, so --format edges needs a --target.")
    for cell in reversed(shared):
        for result in cell.results:
            by_budget = dict(zip(cell.protocol.budgets, result.perturbations, strict=True))
            at = max(by_budget) if budget is None else budget
            if split in (None, result.split) and at in by_budget:
                return cell, by_budget[at]
    raise UsageError("No stored global attack has that split and budget; `robench report` lists them.")


def _of_one_kind(cells: Sequence[Cell]) -> list[Cell]:
    done = [cell for cell in cells if cell.status == "done"]
    for field in _FIELDS:
        if len(values := sorted(set(map(attrgetter(field), done)))) > 1:
            option = field.removeprefix("protocol.")
            raise UsageError(f"Several stored results fit, so choose a --{option}: {', '.join(values)}.")
    return done


def attacked_edge_list(graph: Graph, flipped: list[list[Name]]) -> str:
    """CSV that `--dataset` reads back as edges.csv: ids are written exactly as they were read."""
    links = dict.fromkeys((graph.node_name(u), graph.node_name(v)) for u, v in graph.links.tolist())
    flips = dict.fromkeys((u, v) for u, v in flipped)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["source", "target"])
    writer.writerows(link for link in links | flips if (link in links) != (link in flips))
    return text.getvalue().removesuffix("\n")
