"""Runs the cells that some tables and figures need, on one set of workers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from robench.core.registry import resolve
from robench.data.dataset import Dataset
from robench.data.load import load_dataset
from robench.paper.links import neighbours_by_name
from robench.paper.measurements import Measurement, Measurements
from robench.paper.parts import runs_of
from robench.paper.runs import Run, Scale
from robench.report.tally import grouped, unique
from robench.runner.benchmark import Benchmark
from robench.runner.options import Execution
from robench.runner.session import Session


def measure(names: Sequence[str], quick: bool, store: Path, execution: Execution) -> Measurements:
    """Jobs that the store has are not run again."""
    data = Measurements(quick, frozenset(names))
    scale, wanted = data.scale, runs_of(names, data)
    datasets = {graph: load_dataset(scale.datasets[graph]) for graph in unique(run.graph for run in wanted)}
    neighbours = {graph: neighbours_by_name(dataset.graph) for graph, dataset in datasets.items()}
    with Session(store, execution, len(wanted) * scale.options.splits) as session:
        # Table 5 knows which cells need `auto` only once PGD has picked its β.
        while missing := [run for run in runs_of(names, data) if run not in data.cells]:
            for runs in _grids(missing):
                session.say(f"Cells {len(data.cells) + 1} to {len(data.cells) + len(runs)}:")
                cells = _benchmark(runs, datasets[runs[0].graph], scale).run(session)
                data = data.adding(
                    Measurement.of(run, cell, neighbours[run.graph])
                    for run, cell in zip(runs, cells, strict=True)
                )
    return data


def _grids(runs: list[Run]) -> Iterator[list[Run]]:
    """The runs as full grids of defenses by offences, each in the order that a benchmark returns."""
    for alike in grouped(sorted(runs), lambda run: (run.graph, run.budgets, run.mode)).values():
        rows = grouped(alike, lambda run: run.defense).values()
        for grid in grouped(rows, lambda row: tuple((run.attack, run.threat) for run in row)).values():
            yield [run for row in grid for run in row]


def _benchmark(grid: list[Run], dataset: Dataset, scale: Scale) -> Benchmark:
    offences = unique((run.attack, run.threat) for run in grid)
    return Benchmark(
        datasets=[dataset],
        defenses=[resolve("defense", defense) for defense in unique(run.defense for run in grid)],
        attacks=[(resolve("attack", attack), resolve("threat", threat)) for attack, threat in offences],
        modes=[grid[0].mode],
        options=replace(scale.options, budgets=grid[0].budgets),
        sweep=None,
        certify=False,
        untuned=False,
        extras=[],
    )
