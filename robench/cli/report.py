"""`robench report`: tables of stored results."""

from pathlib import Path
from typing import Annotated

from typer import Option

from robench.cli.shared import DEFAULT_STORE
from robench.errors import UsageError

_FILTERS = "Which results"
Names = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="As typed, or NAME:* for any parameters. Repeats.", rich_help_panel=_FILTERS),
]
_AS_RUN = Option(help="As in the run.", rich_help_panel=_FILTERS)


def report(
    store: Annotated[Path, Option(metavar="DIR", help="The folder of results.")] = DEFAULT_STORE,
    format: Annotated[str, Option(help="table, markdown, latex, csv or json.")] = "table",
    by: Annotated[
        str, Option(help="budget, the target's degree, or the member of an ensemble that broke it.")
    ] = "budget",
    compare: Annotated[
        tuple[str, str] | None, Option(metavar="A B", help="Test two defenses on their shared targets.")
    ] = None,
    sweep: Annotated[str | None, Option(metavar="KEY", help="The swept parameter to --plot.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw a stored sweep: .png, .svg or .pdf.")
    ] = None,
    dataset: Names = None,
    defense: Names = None,
    attack: Names = None,
    threat: Names = None,
    mode: Names = None,
    setting: Annotated[str | None, _AS_RUN] = None,
    scope: Annotated[str | None, _AS_RUN] = None,
    stage: Annotated[str | None, _AS_RUN] = None,
    seed: Annotated[int | None, _AS_RUN] = None,
    splits: Annotated[int | None, _AS_RUN] = None,
    targets: Annotated[int | None, _AS_RUN] = None,
) -> None:
    """Tabulate stored results, or compare two defenses, without running anything."""
    from robench.report.plots import plot_sweep
    from robench.report.results import Results
    from robench.runner.store import Store
    from robench.runner.stored import current_and_outdated, select, with_protocol

    if (sweep is None) != (plot is None):
        raise UsageError("--sweep KEY and --plot FILE go together.")
    if compare and by != "budget":
        raise UsageError("--compare goes by budget, so it cannot take --by.")
    with Store(store) as opened:
        stored, _ = current_and_outdated(opened)
    cells = select(stored, dataset=dataset, defense=defense, attack=attack, threat=threat, mode=mode)
    cells = with_protocol(
        cells, setting=setting, scope=scope, stage=stage, seed=seed, splits=splits, targets=targets
    )
    shown = set(map(id, cells))
    results = Results(cells, unshown=[cell for cell in stored if id(cell) not in shown])
    table = results.render_comparison(*compare, format) if compare else results.render(format, by)
    if sweep is not None and plot is not None:
        plot_sweep(cells, sweep, plot)
    print(table)
