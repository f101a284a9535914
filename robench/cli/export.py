"""`robench export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from robench.cli.shared import DEFAULT_STORE, log
from robench.errors import UsageError

Filter = Annotated[list[str] | None, Option(metavar="NAME", help="Only these, as typed in the run. Repeats.")]


def export(
    store: Annotated[Path, Option(metavar="DIR", help="The folder of results.")] = DEFAULT_STORE,
    format: Annotated[str, Option(help="json or csv; or edges, for one attacked graph.")] = "json",
    dataset: Filter = None,
    defense: Filter = None,
    attack: Filter = None,
    threat: Filter = None,
    mode: Filter = None,
    setting: Annotated[str | None, Option(help="Only runs in this setting.")] = None,
    scope: Annotated[str | None, Option(help="Only runs in this scope.")] = None,
    stage: Annotated[str | None, Option(help="Only runs at this stage.")] = None,
    seed: Annotated[int | None, Option(help="Only runs with this seed.")] = None,
    target: Annotated[
        str | None, Option(metavar="ID", help="For edges: the attacked node, unless global.")
    ] = None,
    split: Annotated[int | None, Option(help="For edges.", show_default="the first with the target")] = None,
    budget: Annotated[float | None, Option(help="For edges.", show_default="the largest")] = None,
    plugin: Annotated[
        list[Path] | None, Option(metavar="FILE", help="For edges: the data set's plugin.")
    ] = None,
) -> None:
    """Write the flips and predictions of every stored target, or one attacked graph."""
    from robench.core.registry import load_plugins
    from robench.report.export import WRITERS, render_outcomes
    from robench.runner.edge_list import attacked_edge_list, find_outcome, find_perturbation, targeted
    from robench.runner.options import one_of
    from robench.runner.store import Store
    from robench.runner.stored import current_and_outdated, graph_of, select, with_protocol

    one_of("--format", format, [*WRITERS, "edges"])
    if format != "edges" and (target, split, budget) != (None, None, None):
        raise UsageError(
            "--target, --split and --budget choose an attacked graph, so they need --format edges."
        )
    with Store(store) as opened:
        cells, _ = current_and_outdated(opened)
    cells = select(cells, dataset=dataset, defense=defense, attack=attack, threat=threat, mode=mode)
    cells = with_protocol(cells, setting=setting, scope=scope, stage=stage, seed=seed)
    if format != "edges":
        for cell in cells:
            if cell.status != "done":
                log.warning(
                    "%s against %s has no rows (%s): %s", cell.attack, cell.defense, cell.status, cell.cause
                )
        print(render_outcomes(cells, format))
        return
    if target is None:
        cell, flips = find_perturbation(cells, split, budget)
    else:
        cell, outcome = find_outcome(targeted(cells), target, split, budget)
        flips = outcome.flips
    load_plugins(plugin)
    print(attacked_edge_list(graph_of(cell), flips))
