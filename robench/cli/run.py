"""`robench run`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from robench.cli import shared
from robench.cli.shared import METHODS, PROTOCOL, RUNNING


def _what(metavar: str, help: str, default: str | bool = False) -> Any:
    return Option(metavar=metavar, help=help, show_default=default, rich_help_panel=METHODS)


def _how(metavar: str, help: str, default: str | bool = False) -> Any:
    return Option(metavar=metavar, help=help, show_default=default, rich_help_panel=PROTOCOL)


def run(
    attack: Annotated[list[str], _what("NAME", "An attack as NAME:key=value,..., or all. Repeats.")],
    defense: shared.Defenses,
    dataset: shared.Datasets = None,
    plugin: shared.Plugins = None,
    threat: Annotated[list[str] | None, _what("NAME", "What an attack may flip. Repeats.", "rdga")] = None,
    mode: Annotated[list[str] | None, _what("MODES", "adaptive, transfer or both.", "adaptive")] = None,
    replay: Annotated[list[str] | None, _what("DEFENSE", "Score the flips stored for this defense.")] = None,
    sweep: Annotated[
        str | None, _what("KEY=VALUES", "Vary a parameter: beta=0:1:0.1 or hidden=16,64.")
    ] = None,
    plot: Annotated[Path | None, _what("FILE", "Draw the sweep in a .png, .svg or .pdf file.")] = None,
    untuned: Annotated[
        bool, Option("--untuned", help="Ignore tuned choices.", rich_help_panel=METHODS)
    ] = False,
    scope: Annotated[
        str | None, _how("SCOPE", "targeted, or global: all targets at once.", "targeted")
    ] = None,
    stage: Annotated[
        str, _how("STAGE", "evasion, or poisoning: train on the attacked graph.", True)
    ] = "evasion",
    budget: Annotated[
        str | None,
        _how("RATES", "Rates of the degree; if global, of all links.", "0.25,0.5,1; 0.01,0.05,0.1"),
    ] = None,
    flips: Annotated[str | None, _how("COUNTS", "Budgets as counts instead, such as 1,2.")] = None,
    max_flips: Annotated[int | None, _how("N", "A cap on any target's budget.")] = None,
    splits: Annotated[int, _how("N", "How many seeded splits.", True)] = 10,
    targets: Annotated[int | None, _how("N", "How many targets a split.", "20")] = None,
    target_ids: Annotated[Path | None, _how("FILE", "Attack these nodes instead: one id a line.")] = None,
    split: shared.SplitKind = None,
    setting: shared.Setting = None,
    seed: shared.Seed = 0,
    certify: Annotated[
        bool, Option("--certify", help="Try every flip where the budget is one.", rich_help_panel=PROTOCOL)
    ] = False,
    store: shared.StoreFolder = shared.DEFAULT_STORE,
    jobs: shared.Jobs = None,
    timeout: shared.Timeout = None,
    device: shared.Device = "cpu",
    scheduler: shared.Scheduler = None,
    in_process: shared.InProcess = False,
    quiet: shared.Quiet = False,
    format: Annotated[
        str, Option(help="table, markdown, latex, csv or json.", rich_help_panel=RUNNING)
    ] = "table",
) -> None:
    """Run every chosen attack against every chosen defense."""
    options: dict[str, Any] = dict(locals(), dataset=dataset or "synthetic")
    from robench import api
    from robench.report.results import FORMATS
    from robench.runner.options import one_of

    one_of("--format", options.pop("format"), FORMATS)
    results = api.run(**options)
    print(results.render(format))
    for cell in results.failed:
        shared.log.error("%s against %s (%s) failed: %s", cell.attack, cell.defense, cell.mode, cell.cause)
    if results.failed:
        raise Exit(1)
