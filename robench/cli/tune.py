"""`robench tune`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from robench.cli import shared
from robench.cli.shared import RUNNING


def tune(
    defense: shared.Defenses,
    dataset: shared.Datasets = None,
    plugin: shared.Plugins = None,
    split: shared.SplitKind = None,
    setting: shared.Setting = None,
    seed: shared.Seed = 0,
    store: shared.StoreFolder = shared.DEFAULT_STORE,
    ship: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Also add the choices to a package's tuned.json.", rich_help_panel=RUNNING
        ),
    ] = None,
    jobs: shared.Jobs = None,
    timeout: shared.Timeout = None,
    device: shared.Device = "cpu",
    scheduler: shared.Scheduler = None,
    in_process: shared.InProcess = False,
    quiet: shared.Quiet = False,
    format: Annotated[
        str, Option(help="table, or json with every trial.", rich_help_panel=RUNNING)
    ] = "table",
) -> None:
    """Choose defenses' parameters on validation nodes, for later runs on this store."""
    options: dict[str, Any] = dict(locals(), dataset=dataset or "synthetic")
    from robench import api
    from robench.runner.options import one_of

    one_of("--format", options.pop("format"), ("table", "json"))
    choices = api.tune(**options)
    print(json.dumps(choices.records(), indent=2) if format == "json" else choices)
    if choices.failed:
        raise Exit(1)
