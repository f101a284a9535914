"""Every attack against every defense of a board, on one sample of targets."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robench.core.records import Protocol
from robench.report.leaderboard.board import MEAN, Board, Probe
from robench.report.tally import Tally, grouped, unique


class AttackScore(NamedTuple):
    """Means over the defenses that an attack ran against. `excess` is over each one's strongest attack."""

    probe: Probe
    excess: float
    accuracy: float
    defenses: int
    seconds_per_target: float


@dataclass(frozen=True, eq=False)
class Matrix:
    """The board's cells under the protocol that has the most of them."""

    board: Board

    @cached_property
    def _tallies(self) -> list[Tally]:
        ranked = {contender.name: contender.first.model for contender in self.board.contenders}
        # A result for other settings of a ranked defense would pass for the ranked model's.
        fitting = [
            t for t in self.board.tallies if not t.done or ranked.get(t.cell.defense, t.model) == t.model
        ]
        groups = grouped(fitting, lambda tally: tally.cell.protocol).values()
        return max(groups, key=lambda group: (len(group), group[0].cell.protocol == self.board.protocol))

    @property
    def protocol(self) -> Protocol:
        return self._tallies[0].cell.protocol

    @cached_property
    def rows(self) -> dict[str, dict[Probe, Tally]]:
        """Each defense's cells, with the defenses in the board's order."""
        by_defense = grouped(self._tallies, lambda tally: tally.cell.defense)
        order = unique([contender.name for _, contender in self.board.ranking()] + list(by_defense))
        return {name: {self._probe(t): t for t in by_defense[name]} for name in order if name in by_defense}

    @cached_property
    def probes(self) -> list[Probe]:
        """The strongest first."""
        ran = [score.probe for score in self.attack_ranking(MEAN)]
        return unique(ran + [probe for row in self.rows.values() for probe in row])

    def span_like(self, span: slice) -> slice:
        """A span of the board's budgets applies only if the matrix has the same ones."""
        ours, boards = self.protocol, self.board.protocol
        return span if (ours.budgets, ours.budget_kind) == (boards.budgets, boards.budget_kind) else MEAN

    def attack_ranking(self, span: slice) -> list[AttackScore]:
        measured = []
        for row in self.rows.values():
            accuracies = {probe: tally.standing[span].mean() for probe, tally in row.items() if tally.done}
            for probe, accuracy in accuracies.items():
                seconds = row[probe].attack_seconds / sum(row[probe].sizes)
                measured.append((probe, (accuracy - min(accuracies.values()), accuracy, seconds)))
        scores = []
        for probe, items in grouped(measured, lambda item: item[0]).items():
            excess, accuracy, seconds = np.mean([figures for _, figures in items], axis=0).tolist()
            scores.append(AttackScore(probe, excess, accuracy, len(items), seconds))
        return sorted(scores, key=lambda score: (round(score.excess, 9), score.probe.mode, str(score.probe)))

    def _probe(self, tally: Tally) -> Probe:
        """A cell that failed early has no version, but belongs in its attack's column."""
        probe = Probe.of(tally)
        if tally.done:
            return probe
        return next((Probe.of(t) for t in self._tallies if t.done and Probe.of(t)[:2] == probe[:2]), probe)
