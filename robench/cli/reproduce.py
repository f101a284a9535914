"""`robench reproduce`: the paper's tables, figures and claims."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from robench.cli import shared
from robench.errors import UsageError
from robench.report.text import plain

# Apart from the usual store, so that the paper's many variants stay off the user's leaderboards.
_STORE = Path("robench-paper")


def reproduce(
    names: Annotated[
        list[str] | None,
        Argument(metavar="NAME", help="table-1 to table-5, figure-2 to figure-6.", show_default="all"),
    ] = None,
    quick: Annotated[bool, Option("--quick", help="A small version on generated graphs, offline.")] = False,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The folder of the page.", show_default="full or quick in the store"),
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Run and write nothing; exit with 1 if the page and its data disagree.")
    ] = False,
    rebuild: Annotated[bool, Option("--rebuild", help="Run nothing; write the page from its data.")] = False,
    store: shared.StoreFolder = _STORE,
    jobs: shared.Jobs = None,
    timeout: shared.Timeout = None,
    device: shared.Device = "cpu",
    scheduler: shared.Scheduler = None,
    in_process: shared.InProcess = False,
    quiet: shared.Quiet = False,
) -> None:
    """Compute the paper's tables and figures, set them beside its own numbers, and judge its claims."""
    from robench.paper import folder
    from robench.paper.compute import measure
    from robench.paper.page import judge, verdict_table
    from robench.paper.parts import PARTS
    from robench.report.table import to_terminal
    from robench.runner.options import Execution, one_of

    if bool(names) + check + rebuild > 1:
        raise UsageError("Give names to compute, --check or --rebuild, but only one of the three.")
    chosen = [one_of("NAME", name, PARTS) for name in names or PARTS]
    execution = Execution(jobs, timeout, device, scheduler, in_process, quiet)
    out = out or store / ("quick" if quick else "full")
    if check:
        _check(out)
        return
    failed = []
    if rebuild:
        data = folder.rebuild(out)
    else:
        folder.open_for(out, quick)
        new = measure(chosen, quick, store, execution)
        failed = [cell for found in new.cells.values() if (cell := found.tally.cell).status == "failed"]
        data = folder.add(out, new)
    typer.echo(to_terminal([verdict_table(judge(data))]) + "\n")
    if data.quick:
        typer.echo("These graphs are generated, so the verdicts say nothing about the paper.")
    typer.echo(plain(f"The tables, figures and evidence are in {out / folder.PAGE}."))
    for cell in failed:
        shared.log.error("%s against %s (%s) failed: %s", cell.attack, cell.defense, cell.mode, cell.cause)
    if failed:
        raise typer.Exit(1)


def _check(out: Path) -> None:
    from robench.paper.folder import outdated

    if stale := outdated(out):
        typer.echo("\n".join(plain(f"Out of date: {path}") for path in stale), err=True)
        typer.echo(plain(f"Run `robench reproduce --rebuild --out {out}`."), err=True)
        raise typer.Exit(1)
    typer.echo(plain(f"The page in {out} agrees with its data."))
