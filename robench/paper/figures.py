"""Figures 2 to 6, under PGD, each with the table of what it draws."""

from dataclasses import dataclass

from robench.paper.links import KINDS
from robench.paper.measurements import Measurement, Measurements
from robench.paper.plots import BetaPlot, LinkPlot, Point
from robench.paper.published import published
from robench.paper.runs import CORA, MODES, Run, biased_gcn, percent
from robench.paper.section import Section, remarks_on
from robench.paper.tables import accuracy
from robench.report import wording
from robench.report.statistics import interval
from robench.report.table import Row, Table
from robench.runner.options import RATES


@dataclass(frozen=True)
class LinkFigure:
    """The kinds of link that are flipped against each victim: a defense, and the mode of attack."""

    title: str
    victims: list[tuple[str, str]]
    budgets: tuple[float, ...]

    def runs(self, data: Measurements) -> list[Run]:
        return [Run(CORA, defense, mode=mode) for defense, mode in self.victims]

    def section(self, data: Measurements) -> Section:
        rows, bars = [], {}
        for run in self.runs(data):
            for budget in self.budgets:
                name, cell = f"{run.defense}, {run.mode}, {percent(budget)}", data.done(run)
                if paper := published().link_shares.get(f"{run.defense} {run.mode} {percent(budget)}"):
                    rows.append(Row(name, "paper", [f"{paper[k]:.2f}" if k in paper else "" for k in KINDS]))
                counts = cell.links[run.budgets.index(budget)] if cell else []
                shares = [count / sum(counts) for count in counts] if sum(counts) else []
                figures = [*map(wording.percent, shares), str(sum(counts))] if shares else [wording.MISSING]
                rows.append(Row(name, "PGD", figures, notes=remarks_on([run], data)))
                bars[name] = [round(100 * share, 1) for share in shares]
        table = Table([], "Shares of the flips, in %:", [*KINDS, "flips"], rows, "victim", "source")
        return Section(
            self.title, [table], LinkPlot(f"Adversarial links on {data.scale.datasets[CORA]}", bars)
        )


@dataclass(frozen=True)
class BetaFigure:
    title: str
    graph: str

    def runs(self, data: Measurements) -> list[Run]:
        return [self._run(beta, mode) for beta in data.scale.swept_betas for mode in MODES]

    def section(self, data: Measurements) -> Section:
        betas = data.scale.swept_betas
        panels = {
            mode: {
                percent(budget): [
                    _point(beta, cell, budget) for beta in betas if (cell := data.done(self._run(beta, mode)))
                ]
                for budget in (0, *RATES)
            }
            for mode in MODES
        }
        shown = {"0%": (MODES[0], 0.0)} | {f"{percent(b)} {mode}": (mode, b) for b in RATES for mode in MODES}
        rows = [
            Row(
                "",
                f"{beta:g}",
                [accuracy(data.done(self._run(beta, mode)), budget) for mode, budget in shown.values()],
                notes=remarks_on([self._run(beta, mode) for mode in MODES], data),
            )
            for beta in betas
        ]
        plot = BetaPlot(f"bbrw-gcn under PGD on {data.scale.datasets[self.graph]}", panels)
        return Section(self.title, [Table([], "", list(shown), rows, "", "β")], plot)

    def _run(self, beta: float, mode: str) -> Run:
        return Run(self.graph, biased_gcn(beta), mode=mode)


def _point(beta: float, cell: Measurement, budget: float) -> Point:
    correct = cell.correct(budget)
    shares = float(correct.mean()), *interval(correct, cell.tally.sizes)
    return Point(beta, *(round(100 * share, 1) for share in shares))
