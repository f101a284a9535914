"""`robench explain`: how one stored target was attacked."""

from pathlib import Path
from typing import Annotated

import typer

from robench.errors import UsageError

_HELP = "Needed only if several results match."
Choice = Annotated[str | None, typer.Option(help=_HELP)]
Number = Annotated[int | None, typer.Option(help=_HELP)]


def explain(
    target: Annotated[str | None, typer.Option(help="A node.", show_default="the first that broke")] = None,
    split: Annotated[
        int | None, typer.Option(help="A split's number.", show_default="the first that fits")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(help="A rate or a count.", show_default="the largest")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the neighbourhood in this .png, .svg or .pdf.")
    ] = None,
    store: Annotated[Path, typer.Option(help="The folder of results.")] = Path("robench-results"),
    plugin: Annotated[
        list[Path] | None, typer.Option(help="A plugin file that the run used. Repeats.")
    ] = None,
    dataset: Choice = None,
    defense: Choice = None,
    attack: Choice = None,
    threat: Choice = None,
    mode: Choice = None,
    setting: Choice = None,
    seed: Number = None,
    splits: Number = None,
    targets: Number = None,
    format: Annotated[str, typer.Option(help="table, markdown, latex or json.")] = "table",
) -> None:
    """Show one target's flips by kind, its margin after each, and a picture of its neighbourhood."""
    from robench.report.explanation_plot import plot_explanation
    from robench.report.selection import latest_with, one_name
    from robench.runner.store import Store

    with Store(store) as opened:
        if not (cells := opened.cells()):
            raise UsageError(f"The store {store} has no results to explain.")
        names = {"dataset": dataset, "defense": defense, "attack": attack, "threat": threat, "mode": mode}
        runs = one_name(cells, **names, setting=setting, seed=seed, splits=splits, targets=targets)
        cell = latest_with(runs, target, budget)
        from robench.runner import explain as replay  # imports torch

        explanation = replay.explain(opened, cell, split, target, budget, plugin or [])
    text = explanation.render(format)
    if plot is not None:
        plot_explanation(explanation, plot)
    typer.echo(text)
