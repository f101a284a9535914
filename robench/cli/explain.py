"""`robench explain`: how one stored target was attacked."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from robench.cli.shared import DEFAULT_STORE
from robench.core.records import Cell
from robench.errors import UsageError

_WHICH = Option(help="As in the run.", rich_help_panel="Which result, if there are several")


def explain(
    target: Annotated[
        str | None, Option(metavar="ID", help="A node.", show_default="the first broken")
    ] = None,
    split: Annotated[int | None, Option(help="Its number.", show_default="the first with the target")] = None,
    budget: Annotated[float | None, Option(help="A rate or a count.", show_default="the largest")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw it too: .png, .svg or .pdf.")] = None,
    format: Annotated[str, Option(help="table, markdown or json.")] = "table",
    store: Annotated[Path, Option(metavar="DIR", help="The folder of results.")] = DEFAULT_STORE,
    plugin: Annotated[list[Path] | None, Option(metavar="FILE", help="A plugin that the run used.")] = None,
    dataset: Annotated[str | None, _WHICH] = None,
    defense: Annotated[str | None, _WHICH] = None,
    attack: Annotated[str | None, _WHICH] = None,
    threat: Annotated[str | None, _WHICH] = None,
    mode: Annotated[str | None, _WHICH] = None,
    setting: Annotated[str | None, _WHICH] = None,
    seed: Annotated[int | None, _WHICH] = None,
) -> None:
    """Show one target's flips by kind, its margin after each, and a picture of its neighbourhood."""
    from robench.report.explanation import FORMATS
    from robench.report.explanation_plot import plot_explanation
    from robench.runner import explain as replay
    from robench.runner.edge_list import find_outcome, targeted
    from robench.runner.options import one_of
    from robench.runner.store import Store
    from robench.runner.stored import current_and_outdated, select, with_protocol

    one_of("--format", format, FORMATS)
    with Store(store) as opened, redirect_stdout(sys.stderr):  # a defense may print
        cells, _ = current_and_outdated(opened)
        cells = select(cells, dataset=dataset, defense=defense, attack=attack, threat=threat, mode=mode)
        cells = targeted(with_protocol(cells, setting=setting, seed=seed))
        if target is None:
            split, target = _first_broken(cells, split, budget)
        cell, outcome = find_outcome(cells, target, split, budget)
        explanation = replay.explain(opened, cell, outcome, plugin or [])
    if plot is not None:
        plot_explanation(explanation, plot)
    print(explanation.render(format))


def _first_broken(cells: list[Cell], split: int | None, budget: float | None) -> tuple[int, str]:
    for cell in reversed(cells):
        for result in cell.results:
            for outcome in result.outcomes if split in (None, result.split) else []:
                if outcome.flips and not outcome.correct and budget in (None, outcome.budget):
                    return result.split, str(outcome.target)
    raise UsageError("No stored attack here broke a target; name one with --target to see it anyway.")
