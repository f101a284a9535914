"""Made-up results for the whole paper, in which a rule sets each cell's strength."""

from dataclasses import replace

from made_cells import made_cell, protocol

from robench.paper.measurements import Measurement, Measurements
from robench.paper.parts import PARTS, runs_of


def made_measurement(run, strength, quick=False, **fields):
    options = Measurements(quick).scale.options
    rules = protocol(splits=options.splits, targets=options.targets, budgets=run.budgets)
    names = {"dataset": run.graph, "attack": run.attack, "threat": run.threat, "mode": run.mode}
    return Measurement.of(run, made_cell(run.defense, strength, protocol=rules, **names, **fields), {})


def made_paper(strength, names=tuple(PARTS), quick=False):
    data = Measurements(quick, frozenset(names))
    while missing := [run for run in runs_of(names, data) if run not in data.cells]:
        data = data.adding(made_measurement(run, strength(run), quick) for run in missing)
    return data


def failing(data, run, cause):
    old = data.cells[run].tally.cell
    return data.adding([Measurement.of(run, replace(old, status="failed", cause=cause), {})])
