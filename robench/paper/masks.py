"""Table 5: the soft median with and without BBRW, as more of the target's out-links are locked."""

from dataclasses import dataclass, replace

from robench.paper.measurements import Measurements
from robench.paper.published import published, spell
from robench.paper.runs import ATTACKS, CORA, Run, percent
from robench.paper.section import Section, remarks_on
from robench.paper.tables import accuracy
from robench.report import wording
from robench.report.table import Row, Table

BUDGET = 0.5
BACKBONE, BIASED = "soft-median", "bbrw-soft-median"


@dataclass(frozen=True)
class Reading:
    """One meaning of "a masking rate". `params` are the threat's, given the rate and the rest."""

    name: str
    meaning: str
    params: str

    def run(self, defense: str, rate: float) -> Run:
        # At 100% both readings are rdga, and share their cells.
        partial = "rdga-partial:" + self.params.format(rate=rate, rest=round(1 - rate, 9))
        return Run(CORA, defense, threat="rdga" if rate == 1 else partial, budgets=(BUDGET,))

    def candidates(self, rate: float, data: Measurements) -> dict[float, Run]:
        return {beta: self.run(f"{BIASED}:beta={beta}", rate) for beta in data.scale.mask_betas}

    def best_beta(self, rate: float, data: Measurements) -> float | None:
        """The β that leaves the most targets right under PGD; the smallest, in a tie."""
        cells = {beta: data.done(run) for beta, run in self.candidates(rate, data).items()}
        right = {beta: int(cell.correct(BUDGET).sum()) for beta, cell in cells.items() if cell}
        return max(right, key=right.__getitem__, default=None)

    def best_run(self, rate: float, data: Measurements) -> Run:
        """If no β has a result, the first, whose cell then shows the cause."""
        return self.candidates(rate, data)[self.best_beta(rate, data) or data.scale.mask_betas[0]]


READINGS = (
    Reading("locked links", "that share of the target's possible out-links is locked", "mask_rate={rate}"),
    Reading(
        "locked budget",
        "that share of the budget may not go to the target's out-links",
        "mask_rate=0,out_share={rest}",
    ),
)


@dataclass(frozen=True)
class MaskTable:
    name: str
    title: str

    def runs(self, data: Measurements) -> list[Run]:
        runs: list[Run] = []
        for reading in READINGS:
            for rate in data.scale.mask_rates:
                shown = [reading.run(BACKBONE, rate)]
                shown += [reading.best_run(rate, data)] if reading.best_beta(rate, data) else []
                runs += reading.candidates(rate, data).values()
                runs += [replace(run, attack=attack) for run in shown for attack in ATTACKS]
        return runs

    def section(self, data: Measurements) -> Section:
        return Section(self.title, [self._table(reading, data) for reading in READINGS])

    def _table(self, reading: Reading, data: Measurements) -> Table:
        paper, rates = published().tables[self.name], data.scale.mask_rates
        columns, rows = [percent(rate) for rate in rates], []
        shown = {
            BACKBONE: [reading.run(BACKBONE, rate) for rate in rates],
            BIASED: [reading.best_run(rate, data) for rate in rates],
        }
        for defense, runs in shown.items():
            rows.append(Row(defense, "paper", [spell(paper.at(defense, column)) for column in columns]))
            rows += [
                _row(defense, heading, [replace(run, attack=attack) for run in runs], data)
                for attack, heading in ATTACKS.items()
            ]
        rows.append(Row("best β", "paper", [str(published().best_beta[column]) for column in columns]))
        rows.append(Row("best β", "PGD", [str(reading.best_beta(r, data) or wording.MISSING) for r in rates]))
        rows += [
            _row(f"at β = {beta}", "PGD", [reading.candidates(rate, data)[beta] for rate in rates], data)
            for beta in data.scale.mask_betas
        ]
        return Table([], f"Read as {reading.name}: {reading.meaning}.", columns, rows, "model", "source")


def _row(model: str, source: str, runs: list[Run], data: Measurements) -> Row:
    return Row(
        model, source, [accuracy(data.done(run), BUDGET) for run in runs], notes=remarks_on(runs, data)
    )
