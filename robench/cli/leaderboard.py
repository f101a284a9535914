"""`robench leaderboard`: entries from stored results, and pages from entries."""

from pathlib import Path
from typing import Annotated

import typer

from robench.cli.shared import DEFAULT_STORE
from robench.core.records import Cell
from robench.errors import UsageError
from robench.report.text import plain


def leaderboard(
    store: Annotated[
        Path | None,
        typer.Option(
            help="Write entries for this store's results.", show_default="robench-results, if it exists"
        ),
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder of pages, with their entries in entries/.")] = Path(
        "leaderboards"
    ),
    published: Annotated[bool, typer.Option(help="Rank among the entries that come with robench.")] = True,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit with 1 if pages and entries disagree.")
    ] = False,
) -> None:
    """Rank defenses on a board for each data set, threat and setting, in Markdown and HTML."""
    from robench.report.leaderboard.site import Site, published_folder
    from robench.runner.store import Store
    from robench.runner.stored import current_and_outdated

    if store is None and not check and DEFAULT_STORE.is_dir():
        store = DEFAULT_STORE
    cells: list[Cell] = []
    outdated: list[Cell] = []
    if store is not None:
        with Store(store) as opened:
            cells, outdated = current_and_outdated(opened)
    try:
        site = Site.plan(out, cells, published_folder() if published else None, outdated)
        stale = [*site.outdated(), *site.leftovers()]
        if not check:
            site.write()
    except OSError as error:
        raise UsageError(f"Cannot use {error.filename or out} ({error.strerror}).") from error
    if not check:
        for page in site.pages:
            typer.echo(plain(f"{out / page.board.slug}.md: {page.summary}"))
            for place in page.places({cell.defense for cell in cells if cell.dataset == page.board.dataset}):
                typer.echo("  " + plain(place))
        typer.echo(plain(f"Open {out / 'index.html'} in a browser."))
    elif stale:
        typer.echo("\n".join(plain(f"Out of date: {path}") for path in stale), err=True)
        typer.echo("Run `robench leaderboard` to rebuild the pages from the entries.", err=True)
        raise typer.Exit(1)
    else:
        typer.echo(plain(f"The pages in {out} agree with their entries."))
