"""A cell reduced to what tables and tests need: which targets stand, without the flips."""

import base64
import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from robench.arrays import Bools
from robench.core.records import Cell, Name, Outcome


@dataclass(frozen=True)
class Tally:
    """Targets run split by split, and by name within a split, so equal protocols pair up by position.

    Attributes:
        cell: the cell without its results.
        sizes: the number of targets in each split.
        bits: base64 of the packed rows of `correct`.
        allowed, certified: for each budget, the mean flips allowed and the certified accuracy.
        breaks: for each member of an ensemble, the targets that it broke, the flips that it spent on
            them, and the fewest on any one.
    """

    cell: Cell
    sizes: list[int] = field(default_factory=list)
    degrees: list[int] = field(default_factory=list)
    bits: str = ""
    clean_accuracy: float = 0.0
    allowed: list[float] = field(default_factory=list)
    certified: list[float | None] = field(default_factory=list)
    fit_seconds: float = 0.0
    attack_seconds: float = 0.0
    breaks: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, cell: Cell) -> Tally:
        if cell.status != "done":
            return cls(replace(cell, results=[]))
        results = sorted(cell.results, key=lambda result: result.split)
        splits = [_histories(result.outcomes) for result in results]
        histories = [history for split in splits for history in split]
        by_budget = list(zip(*histories, strict=True))
        correct = [[history[0].clean_prediction == history[0].label for history in histories]]
        correct += [[outcome.correct for outcome in outcomes] for outcomes in by_budget]
        return cls(
            cell=replace(cell, results=[]),
            sizes=[len(split) for split in splits],
            degrees=[history[0].degree for history in histories],
            bits=base64.b64encode(np.packbits(correct).tobytes()).decode(),
            clean_accuracy=float(np.mean([result.clean_accuracy for result in results])),
            allowed=[float(np.mean([outcome.allowed for outcome in outcomes])) for outcomes in by_budget],
            certified=[_certified_accuracy(outcomes) for outcomes in by_budget],
            fit_seconds=sum(result.fit_seconds for result in results),
            attack_seconds=sum(result.attack_seconds for result in results),
            breaks=_breaks(histories),
            flags=unique(flag for result in results for flag in result.flags),
            notes=unique(note for result in results for note in result.notes),
        )

    @property
    def done(self) -> bool:
        return self.cell.status == "done"

    @property
    def budgets(self) -> list[float]:
        return sorted(self.cell.protocol.budgets)

    @cached_property
    def correct(self) -> Bools:
        """One column a target. Row 0 is unattacked, then one row a budget."""
        bits = np.unpackbits(np.frombuffer(base64.b64decode(self.bits), np.uint8))
        rows, targets = 1 + len(self.budgets), sum(self.sizes)
        return bits[: rows * targets].reshape(rows, targets).astype(bool)

    @property
    def standing(self) -> Bools:
        """Whether each target is right under attack, one row a budget."""
        return self.correct[1:]

    @cached_property
    def threat(self) -> str:
        """The threat with every parameter, so that two spellings of one threat are equal."""
        params = ",".join(f"{key}={_spell(value)}" for key, value in self._threat_params)
        return f"{base_name(self.cell.threat)}:{params}".removesuffix(":")

    @property
    def _threat_params(self) -> list[tuple[str, Any]]:
        return sorted((key, value) for key, value in self.cell.threat_params.items() if value is not None)

    @property
    def model(self) -> tuple[str, str]:
        """Equal for two cells that attack the same defense with the same settings."""
        return self.cell.defense, json.dumps(self.cell.defense_params, sort_keys=True, default=str)

    @property
    def arena(self) -> Hashable:
        """Equal for two cells that face the same targets under the same rules."""
        return self.cell.dataset, self.cell.protocol, self.threat, tuple(self.sizes)


def worst_case(tallies: Sequence[Tally]) -> Bools:
    """`standing` under the worst of several attacks in one arena.

    Each target may meet its own worst attack, but a global perturbation is one for a whole split.
    """
    standing, first = np.array([tally.standing for tally in tallies]), tallies[0]
    if first.cell.protocol.scope == "targeted":
        return np.logical_and.reduce(standing)
    splits = np.split(standing, np.cumsum(first.sizes)[:-1], axis=2)
    return np.hstack([split[split.sum(2).argmin(0), np.arange(len(first.budgets))] for split in splits])


def base_name(spec: str) -> str:
    """A method's name without its parameters."""
    return spec.partition(":")[0]


def unique[Key: Hashable](items: Iterable[Key]) -> list[Key]:
    return list(dict.fromkeys(items))


def grouped[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items under each key, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _spell(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _histories(outcomes: Sequence[Outcome]) -> list[list[Outcome]]:
    """Each target's outcomes, from the smallest budget up."""
    by_target: dict[Name, list[Outcome]] = grouped(outcomes, lambda outcome: outcome.target)
    return [
        sorted(by_target[name], key=lambda outcome: outcome.budget) for name in sorted(by_target, key=str)
    ]


def _certified_accuracy(outcomes: Sequence[Outcome]) -> float | None:
    if all(outcome.certified is None for outcome in outcomes):
        return None
    return float(np.mean([bool(outcome.certified) and outcome.correct for outcome in outcomes]))


def _breaks(histories: list[list[Outcome]]) -> dict[str, tuple[int, int, int]]:
    spent = defaultdict(list)
    for history in histories:
        first = next((outcome for outcome in history if not outcome.correct), None)
        if first and first.broken_by and first.clean_prediction == first.label:
            spent[first.broken_by].append(first.spent)
    ranked = sorted(spent.items(), key=lambda item: (-len(item[1]), item[0]))
    return {member: (len(flips), sum(flips), min(flips)) for member, flips in ranked}
