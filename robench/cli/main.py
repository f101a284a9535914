"""The `robench` command."""

import logging
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from robench.cli.check import check
from robench.cli.explain import explain
from robench.cli.export import export
from robench.cli.leaderboard import leaderboard
from robench.cli.listing import list_methods
from robench.cli.report import report
from robench.cli.reproduce import reproduce
from robench.cli.run import run
from robench.cli.shared import log
from robench.cli.tune import tune
from robench.errors import RobenchError, UsageError
from robench.report.text import plain

COMMANDS: dict[str, Callable[..., None]] = {
    "run": run,
    "list": list_methods,
    "check": check,
    "tune": tune,
    "export": export,
    "report": report,
    "explain": explain,
    "leaderboard": leaderboard,
    "reproduce": reproduce,
}

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for name, command in COMMANDS.items():
    app.command(name)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"robench {version('robench')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """A benchmark of attacks and defenses for graph neural networks on directed graphs."""


class _Messages(logging.Handler):
    """One plain line each, on whatever standard error is now: the progress bar stands in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(f"{record.levelname.capitalize()}: {plain(record.getMessage())}", file=sys.stderr)


def main(args: list[str] | None = None) -> None:
    """Exit with 0 when done, 1 if part of the work failed, 2 for bad usage or input, 130 after Ctrl-C."""
    messages = _Messages()
    log.addHandler(messages)
    try:
        app(args, prog_name="robench")
    except (RobenchError, OSError) as error:
        log.error("%s", error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        log.removeHandler(messages)
