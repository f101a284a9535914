"""Tables 1 to 4: each model's published row, then ours under PGD and under `auto`."""

from dataclasses import dataclass

from robench.paper.measurements import Measurement, Measurements
from robench.paper.published import published, spell
from robench.paper.runs import ATTACKS, MODES, TRANSFER, Run, percent, without_loops
from robench.paper.section import Section, remarks_on
from robench.report import wording
from robench.report.statistics import std_over_splits
from robench.report.table import Row, Table
from robench.runner.options import RATES

Variants = dict[str, tuple[str, str]]
"""The threat and mode behind each of a budget's columns, by the paper's heading."""

BY_THREAT: Variants = {"UGA": ("uga", TRANSFER), "RDGA": ("rdga", TRANSFER)}
BY_MODE: Variants = {mode: ("rdga", mode) for mode in MODES}


@dataclass(frozen=True)
class AccuracyTable:
    name: str
    title: str
    graph: str
    variants: Variants
    both_loop_rules: bool = False

    def runs(self, data: Measurements) -> list[Run]:
        defenses = list(published().tables[self.name].rows)
        defenses += map(without_loops, defenses.copy()) if self.both_loop_rules else []
        return [run for d in defenses for attack in ATTACKS for run in self._row_runs(d, attack).values()]

    def section(self, data: Measurements) -> Section:
        defenses = {defense: defense for defense in published().tables[self.name].rows}
        if not self.both_loop_rules:
            return Section(self.title, [self._table("", defenses, data)])
        walks = {name: without_loops(name) for name in defenses if without_loops(name) != name}
        tables = [
            self._table("With a self-loop on every node (self_loops=all):", defenses, data),
            self._table(
                "With a self-loop only where a row would be empty (self_loops=dangling):", walks, data
            ),
        ]
        return Section(self.title, tables)

    def _row_runs(self, defense: str, attack: str) -> dict[str, Run]:
        return {name: Run(self.graph, defense, attack, *variant) for name, variant in self.variants.items()}

    def _table(self, title: str, defenses: dict[str, str], data: Measurements) -> Table:
        paper, rows = published().tables[self.name], []
        for name, defense in defenses.items():
            rows.append(Row(name, "paper", [spell(printed) for printed in paper.rows[name]]))
            for attack, heading in ATTACKS.items():
                runs = self._row_runs(defense, attack)
                figures = _figures({variant: data.done(run) for variant, run in runs.items()})
                notes = remarks_on(list(runs.values()), data)
                rows.append(Row(name, heading, [figures[column] for column in paper.columns], notes=notes))
        return Table([], title, paper.columns, rows, "model", "source")


def accuracy(cell: Measurement | None, budget: float) -> str:
    """The mean over the targets and its spread over the splits."""
    if cell is None:
        return wording.MISSING
    correct = cell.correct(budget)
    return spell((100 * float(correct.mean()), 100 * std_over_splits(correct, cell.tally.sizes)))


def _figures(cells: dict[str, Measurement | None]) -> dict[str, str]:
    fitted = next(filter(None, cells.values()), None)
    clean = spell((100 * fitted.tally.clean_accuracy, 100 * fitted.clean_std)) if fitted else wording.MISSING
    attacked = {f"{percent(b)} {name}": accuracy(cell, b) for name, cell in cells.items() for b in RATES}
    return {"clean": clean, "0%": accuracy(fitted, 0)} | attacked
