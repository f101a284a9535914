"""`robench report`: tables of stored results."""

from pathlib import Path
from typing import Annotated

import typer

from robench.errors import UsageError

Names = Annotated[list[str] | None, typer.Option(help="Keep only this one. Repeats.")]
Number = Annotated[int | None, typer.Option(help="Keep only the runs made with this value.")]


def report(
    store: Annotated[Path, typer.Option(help="The folder of results.")] = Path("robench-results"),
    dataset: Names = None,
    defense: Names = None,
    attack: Names = None,
    threat: Names = None,
    mode: Names = None,
    setting: Names = None,
    seed: Number = None,
    splits: Number = None,
    targets: Number = None,
    by: Annotated[
        str, typer.Option(help="budget, the target's degree, or the member of an ensemble that broke it.")
    ] = "budget",
    compare: Annotated[
        tuple[str, str] | None, typer.Option(metavar="A B", help="Test two defenses on their shared targets.")
    ] = None,
    sweep: Annotated[str | None, typer.Option(metavar="KEY", help="The swept parameter to --plot.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw a stored sweep in this .png, .svg or .pdf.")] = None,
    format: Annotated[str, typer.Option(help="table, markdown, latex, csv or json.")] = "table",
) -> None:
    """Tabulate stored results, or compare two defenses, without running anything."""
    from robench.report.plots import plot_sweep
    from robench.report.results import Results
    from robench.runner.store import Store

    if (sweep is None) != (plot is None):
        raise UsageError("--sweep KEY and --plot FILE go together.")
    if compare and by != "budget":
        raise UsageError("--compare goes by budget, so it cannot take --by.")
    with Store(store) as opened:
        stored = Results(opened.cells())
    names = {"dataset": dataset, "defense": defense, "attack": attack, "threat": threat, "mode": mode}
    results = stored.where(**names, setting=setting, seed=seed, splits=splits, targets=targets)
    table = results.render_comparison(*compare, format) if compare else results.render(format, by)
    if sweep is not None and plot is not None:
        plot_sweep(results.cells, sweep, plot)
    typer.echo(table)
