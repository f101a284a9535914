"""From paired results on the same targets to a verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from robench.arrays import Ints
from robench.paper.measurements import Measurements
from robench.paper.runs import Run
from robench.report.statistics import SIGNIFICANCE, holm, interval, paired_p_value
from robench.runner.options import RATES

SAME_WITHIN = 0.05
NOT_MEASURED = "not measured"
# The rule of three: with fewer targets, even perfect agreement leaves room for a larger difference.
_FEWEST_FOR_SAME = round(3 / SAME_WITHIN)

Outcome = Literal["for", "against", "open"]


@dataclass(frozen=True)
class Accuracy:
    """A cell's accuracy, averaged over these budgets."""

    run: Run
    budgets: tuple[float, ...] = RATES

    def counts(self, data: Measurements, attack: str) -> Ints | None:
        """For each target, at how many of the budgets it is right."""
        cell = data.done(replace(self.run, attack=attack))
        return np.sum([cell.correct(budget) for budget in self.budgets], axis=0) if cell else None


@dataclass(frozen=True)
class BestOf:
    """The best of several cells. Each split takes the one that the other splits prefer, to avoid luck."""

    runs: list[Run]
    budgets: tuple[float, ...] = RATES

    def counts(self, data: Measurements, attack: str) -> Ints | None:
        found = [Accuracy(run, self.budgets).counts(data, attack) for run in self.runs]
        if any(counts is None for counts in found):
            return None
        by_split = np.array(found).reshape(len(found), data.scale.options.splits, -1)
        totals = by_split.sum(axis=2)
        picked = (totals.sum(axis=1, keepdims=True) - totals).argmax(axis=0)
        return by_split[picked, np.arange(len(picked))].ravel()


@dataclass(frozen=True)
class Comparison:
    """The statement that `first` is above `second`, or if `same`, that they are alike."""

    statement: str
    first: Accuracy | BestOf
    second: Accuracy | BestOf
    same: bool = False


@dataclass(frozen=True)
class Finding:
    """The first accuracy less the second, its 95% interval, and its p-value after Holm's correction."""

    difference: float
    low: float
    high: float
    p_value: float
    outcome: Outcome


def weigh(comparisons: Sequence[Comparison], data: Measurements, attack: str) -> list[Finding | None]:
    """One finding a comparison, or None where a cell is missing. They are one family of tests."""
    leads = [_lead(comparison, data, attack) for comparison in comparisons]
    p_values = holm([1.0 if lead is None else paired_p_value(lead) for lead in leads])
    sizes = [data.scale.options.targets] * data.scale.options.splits
    return [
        None if lead is None else _finding(comparison, lead, p_value, sizes)
        for comparison, lead, p_value in zip(comparisons, leads, p_values, strict=True)
    ]


def verdict(findings: Sequence[Finding | None]) -> str:
    """A word and the counts behind it. A claim is judged only once all its comparisons are in."""
    counts = Counter(finding.outcome for finding in findings if finding)
    if counts.total() < len(findings):
        return NOT_MEASURED
    if counts["against"]:
        word = "mixed" if counts["for"] else "contradicted"
    elif counts["for"]:
        word = "partly supported" if counts["open"] else "supported"
    else:
        word = "inconclusive"
    outcomes: list[Outcome] = ["for", "against", "open"]
    return f"{word} ({', '.join(f'{counts[outcome]} {outcome}' for outcome in outcomes if counts[outcome])})"


def _lead(comparison: Comparison, data: Measurements, attack: str) -> Ints | None:
    first, second = comparison.first.counts(data, attack), comparison.second.counts(data, attack)
    return None if first is None or second is None else first - second


def _finding(comparison: Comparison, lead: Ints, p_value: float, sizes: list[int]) -> Finding:
    shares = lead / len(comparison.first.budgets)
    difference, (low, high) = float(shares.mean()), interval(shares, sizes)
    outcome: Outcome = "open"
    if comparison.same and max(-low, high) <= SAME_WITHIN and len(lead) >= _FEWEST_FOR_SAME:
        outcome = "for"
    elif p_value < SIGNIFICANCE and not low <= 0 <= high:
        outcome = "for" if difference > 0 and not comparison.same else "against"
    return Finding(difference, low, high, p_value, outcome)
