"""robench from Python. The command line is a thin layer over this."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from robench.core.registry import load_plugins
from robench.data.dataset import Dataset
from robench.data.load import load_dataset
from robench.errors import UsageError
from robench.report.results import Results
from robench.runner import tuned, tuning
from robench.runner.benchmark import Benchmark
from robench.runner.methods import resolve_all, resolve_attacks, unasked_attacks
from robench.runner.options import (
    SPLIT_COUNT,
    STORE,
    Execution,
    Numbers,
    ProtocolOptions,
    TargetIds,
    as_list,
    checked_modes,
)
from robench.runner.provenance import REPLAY
from robench.runner.session import Session
from robench.runner.sweep import Sweep

PathLike = str | os.PathLike[str]


def run(
    attack: Any,
    defense: Any,
    dataset: Any = "synthetic",
    *,
    plugin: PathLike | list[PathLike] | None = None,
    threat: Any = None,
    mode: str | list[str] | None = None,
    replay: str | list[str] | None = None,
    scope: str | None = None,
    stage: str = "evasion",
    budget: Numbers | None = None,
    flips: Numbers | None = None,
    max_flips: int | None = None,
    splits: int = SPLIT_COUNT,
    targets: int | None = None,
    target_ids: TargetIds | None = None,
    split: str | None = None,
    setting: str | None = None,
    seed: int = 0,
    certify: bool = False,
    untuned: bool = False,
    sweep: str | Mapping[str, Iterable[Any]] | None = None,
    plot: PathLike | None = None,
    store: PathLike = STORE,
    jobs: int | None = None,
    timeout: float | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
    in_process: bool = False,
    quiet: bool = False,
) -> Results:
    """Run every attack against every defense, on every data set, computing only what the store lacks.

    The options are those of `robench run`. `attack`, `defense`, `dataset` and `threat` each take a name
    (`NAME:key=value,...`), an object, or a list of either. A cell that fails is reported in the results.

    Raises:
        UsageError: a bad option, name, parameter, input file or store.
    """
    execution = Execution(jobs, timeout, str(device), scheduler, in_process, quiet)
    options = ProtocolOptions.checked(
        budget=budget,
        flips=flips,
        max_flips=max_flips,
        splits=splits,
        targets=targets,
        target_ids=target_ids,
        split=split,
        setting=setting,
        seed=seed,
        scope=scope,
        stage=stage,
    )
    if certify and options.scope == "global":
        raise UsageError("--certify tries single flips against one target, so it needs --scope targeted.")
    modes = checked_modes(mode or []) + [REPLAY + source for source in dict.fromkeys(as_list(replay))]
    varied = None if sweep is None else Sweep.parse(sweep)
    if plot is not None:
        _check_plot(plot, varied)
    load_plugins(plugin)
    extras = [word for path in as_list(plugin) for word in ("--plugin", str(path))]
    extras += ["--target-ids", str(target_ids)] if isinstance(target_ids, str | os.PathLike) else []
    extras += (
        ["--certify"] * certify + ["--untuned"] * untuned + ["--device", str(device)] * (device != "cpu")
    )
    benchmark = Benchmark(
        attacks=resolve_attacks(_required("attack", attack), resolve_all("threat", as_list(threat))),
        unasked=unasked_attacks(as_list(attack)),
        defenses=resolve_all("defense", _required("defense", defense)),
        datasets=_datasets(dataset),
        modes=modes or ["adaptive"],
        options=options,
        sweep=varied,
        certify=certify,
        untuned=untuned,
        extras=extras,
    )
    with Session(store, execution, benchmark.width) as session:
        cells = benchmark.run(session)
    if varied and plot is not None and any(cell.status == "done" for cell in cells):
        from robench.report.plots import plot_sweep

        plot_sweep(cells, varied.key, Path(plot))
    return Results(cells)


def tune(
    defense: Any,
    dataset: Any = "synthetic",
    *,
    plugin: PathLike | list[PathLike] | None = None,
    split: str | None = None,
    setting: str | None = None,
    seed: int = 0,
    ship: PathLike | None = None,
    store: PathLike = STORE,
    jobs: int | None = None,
    timeout: float | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
    in_process: bool = False,
    quiet: bool = False,
) -> tuning.Choices:
    """Choose each defense's parameters on validation nodes. Later runs on this store and data use them.

    The options are those of `robench tune`.
    """
    execution = Execution(jobs, timeout, str(device), scheduler, in_process, quiet)
    options = ProtocolOptions.checked(splits=tuning.SPLITS, split=split, setting=setting, seed=seed)
    if ship is not None:
        _check_folder(ship)
        tuned.read_shipped(Path(ship))
    load_plugins(plugin)
    methods, datasets = resolve_all("defense", _required("defense", defense)), _datasets(dataset)
    choices = []
    with Session(store, execution, tuning.SPLITS * len(tuning.GRID["beta"])) as session:
        for data in datasets:
            made = tuning.Tuner(session, data, options.for_dataset(data)).tune_all(methods)
            if ship is not None:
                tuned.ship(Path(ship), data, {c.defense: c.params for c in made if c.status == "done"})
            choices += made
    return tuning.Choices(choices)


def _required(kind: str, value: Any) -> list[Any]:
    if not as_list(value):
        raise UsageError(f"Name at least one {kind} with --{kind}; `robench list` shows them.")
    return as_list(value)


def _datasets(given: Any) -> list[Dataset]:
    is_arrays = isinstance(given, tuple) and len(given) == 3 and not isinstance(given[0], str | os.PathLike)
    sources = [given] if is_arrays else _required("dataset", given)
    return list({(d.name, d.graph.digest): d for d in map(load_dataset, sources)}.values())


def _check_plot(plot: PathLike, sweep: Sweep | None) -> None:
    if sweep is None:
        raise UsageError("--plot draws a sweep, so it needs --sweep.")
    if Path(plot).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"--plot writes a .png, .svg or .pdf file, not {plot}.")
    _check_folder(plot)


def _check_folder(file: PathLike) -> None:
    if not Path(file).parent.is_dir():
        raise UsageError(f"Cannot write {file}: its folder does not exist.")
