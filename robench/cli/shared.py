"""Options that `run` and `tune` share."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

log = logging.getLogger("robench")

METHODS, PROTOCOL, RUNNING = "What to run", "Protocol", "Where and how"
DEFAULT_STORE = Path("robench-results")

Defenses = Annotated[
    list[str],
    Option(metavar="NAME", help="A defense as NAME:key=value,..., or all. Repeats.", rich_help_panel=METHODS),
]
Datasets = Annotated[
    list[str] | None,
    Option(
        metavar="NAME|PATH",
        help="A named data set or your own graph. Repeats.",
        show_default="synthetic",
        rich_help_panel=METHODS,
    ),
]
Plugins = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="A Python file that registers methods. Repeats.", rich_help_panel=METHODS),
]
SplitKind = Annotated[
    str | None, Option(help="per-class, ratio or own.", show_default="by data set", rich_help_panel=PROTOCOL)
]
Setting = Annotated[
    str | None,
    Option(help="inductive or transductive.", show_default="by data set", rich_help_panel=PROTOCOL),
]
Seed = Annotated[int, Option(help="The source of every random choice.", rich_help_panel=PROTOCOL)]
StoreFolder = Annotated[Path, Option(metavar="DIR", help="The folder of results.", rich_help_panel=RUNNING)]
Jobs = Annotated[
    int | None, Option(help="Worker processes.", show_default="one a core", rich_help_panel=RUNNING)
]
Timeout = Annotated[
    float | None,
    Option(
        metavar="SECONDS", help="Fail a fit, search or scoring that takes longer.", rich_help_panel=RUNNING
    ),
]
Device = Annotated[str, Option(help="cpu, cuda or cuda:N.", rich_help_panel=RUNNING)]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run the jobs on this Dask scheduler.", rich_help_panel=RUNNING),
]
InProcess = Annotated[
    bool, Option("--in-process", help="Use no workers, so that a debugger works.", rich_help_panel=RUNNING)
]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.", rich_help_panel=RUNNING)]
