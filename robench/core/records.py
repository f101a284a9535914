"""What a run measures. Plain data: the runner writes it, and reports read it."""

from dataclasses import dataclass, field
from typing import Any, Literal

Name = str | int
"""A node or a class, as the user calls it."""

Game = Literal["targeted", "global", "poisoning"]
"""A scope and a stage together. Poisoning is always global."""

PROTOCOL_VERSION = 1
"""Raised whenever a change to the framework can change a result."""


@dataclass(frozen=True)
class Outcome:
    """One target at one budget.

    In the global scope, `allowed` and `spent` are those of the whole perturbation, and `flips` holds its
    links at this target.
    """

    budget: float  # the rate, or the count under --flips
    target: Name
    label: Name
    degree: int
    allowed: int  # units of budget
    spent: int  # units used; under uga one unit can change two links
    flips: list[list[Name]]  # every link that changed
    clean_prediction: Name
    prediction: Name
    margin: float  # the true class's logit minus the largest other
    broken_by: str | None = None  # the member of an ensemble that found the flips
    certified: bool | None = None  # None where there is no proof either way

    @property
    def correct(self) -> bool:
        return self.prediction == self.label


@dataclass(frozen=True)
class SplitResult:
    """One cell's results on one split."""

    split: int
    clean_accuracy: float
    fit_seconds: float
    attack_seconds: float  # set-up, search and scoring, for all budgets together
    outcomes: list[Outcome]
    flags: list[str] = field(default_factory=list)  # reasons to distrust the result, as short phrases
    notes: list[str] = field(default_factory=list)  # how it was measured, where that is not the usual way
    perturbations: list[list[list[Name]]] = field(default_factory=list)  # if global: each budget's flips


@dataclass(frozen=True)
class Protocol:
    """The choices that must be equal before two cells are compared."""

    data_digest: str
    split: str  # per-class, ratio or own
    setting: str  # inductive or transductive
    seed: int
    splits: int
    targets: int  # asked for, per split
    budgets: tuple[float, ...]
    budget_kind: Literal["rate", "flips"]
    max_flips: int | None = None
    target_ids: tuple[Name, ...] | None = None
    version: int = PROTOCOL_VERSION
    scope: str = "targeted"  # or global
    stage: str = "evasion"  # or poisoning

    @property
    def game(self) -> Game:
        if self.stage == "poisoning":
            return "poisoning"
        return "global" if self.scope == "global" else "targeted"


@dataclass(frozen=True)
class Cell:
    """One attack against one defense. Names are as typed, parameters included."""

    dataset: str
    defense: str
    attack: str
    threat: str
    mode: str
    protocol: Protocol
    status: Literal["done", "failed", "skipped"]
    cause: str | None = None  # why it failed or was skipped
    results: list[SplitResult] = field(default_factory=list)  # empty unless done
    defense_params: dict[str, Any] = field(default_factory=dict)  # every value used, defaults included
    attack_params: dict[str, Any] = field(default_factory=dict)
    threat_params: dict[str, Any] = field(default_factory=dict)
    attack_version: int | None = None
    description: str = ""  # the first line of the defense's docstring
    labels: list[str] = field(default_factory=list)  # "tuned", "pretrained"
    command: str = ""  # repeats this cell alone
    environment: dict[str, str] = field(default_factory=dict)  # commit and library versions
