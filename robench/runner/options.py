"""A run's options, checked before anything starts. Each takes text as typed, or Python values."""

import math
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Literal

from robench.core.records import Name, Protocol
from robench.core.registry import nearest
from robench.data.dataset import Dataset
from robench.data.splits import SETTINGS, SPLITS, choose_targets, make_split, target_numbers
from robench.errors import UsageError

RATES = (0.25, 0.5, 1.0)
GLOBAL_RATES = (0.01, 0.05, 0.1)
SCOPES = ("targeted", "global")
STAGES = ("evasion", "poisoning")
MODES = ("adaptive", "transfer")
SPLIT_COUNT = 10
TARGET_COUNT = 20
STORE = "robench-results"
_MOST_SPLITS = 1000
_LARGEST_BUDGET = 10**6

Numbers = str | float | Iterable[float]
TargetIds = str | os.PathLike[str] | Iterable[Name]


@dataclass(frozen=True)
class ProtocolOptions:
    """A protocol, but for the choices that each data set makes when the user does not."""

    budgets: tuple[float, ...] = RATES
    budget_kind: Literal["rate", "flips"] = "rate"
    max_flips: int | None = None
    splits: int = SPLIT_COUNT
    targets: int = TARGET_COUNT
    target_ids: tuple[Name, ...] | None = None
    split: str | None = None
    setting: str | None = None
    seed: int = 0
    scope: str = "targeted"
    stage: str = "evasion"

    @classmethod
    def checked(
        cls,
        *,
        budget: Numbers | None = None,
        flips: Numbers | None = None,
        max_flips: int | None = None,
        splits: int = SPLIT_COUNT,
        targets: int | None = None,
        target_ids: TargetIds | None = None,
        split: str | None = None,
        setting: str | None = None,
        seed: int = 0,
        scope: str | None = None,
        stage: str = "evasion",
    ) -> ProtocolOptions:
        if one_of("--stage", stage, STAGES) == "poisoning":
            if scope == "targeted" or setting == "inductive":
                other = "--scope targeted" if scope == "targeted" else "--setting inductive"
                raise UsageError(f"--stage poisoning is global and transductive, so it cannot take {other}.")
            scope, setting = scope or "global", setting or "transductive"
        scope = one_of("--scope", scope or "targeted", SCOPES)
        if scope == "global" and targets is not None:
            raise UsageError(
                "A global attack takes on the whole pool, or every test node, so it has no --targets; "
                "--target-ids names another group."
            )
        if budget is not None and flips is not None:
            raise UsageError("Give --budget (rates) or --flips (counts), not both.")
        if targets is not None and target_ids is not None:
            raise UsageError("Give --targets (how many) or --target-ids (which), not both.")
        if flips is None:
            usual, most = default_rates(scope), 1 if scope == "global" else _LARGEST_BUDGET
            budgets = _budgets("--budget", usual if budget is None else budget, usual, most)
        else:
            counts = _budgets("--flips", flips, (1, 2), _LARGEST_BUDGET)
            budgets = tuple(whole("--flips", count, least=0) for count in counts)
        return cls(
            budgets=budgets,
            budget_kind="rate" if flips is None else "flips",
            max_flips=None if max_flips is None else whole("--max-flips", max_flips, most=_LARGEST_BUDGET),
            splits=whole("--splits", splits, most=_MOST_SPLITS),
            targets=TARGET_COUNT if targets is None else whole("--targets", targets),
            target_ids=None if target_ids is None else _ids(target_ids),
            split=None if split is None else one_of("--split", split, SPLITS),
            setting=None if setting is None else one_of("--setting", setting, SETTINGS),
            seed=whole("--seed", seed, least=0),
            scope=scope,
            stage=stage,
        )

    def for_dataset(self, dataset: Dataset) -> Protocol:
        graph, ids = dataset.graph, self.target_ids
        if ids is not None:
            ids = tuple(map(graph.node_name, target_numbers(graph, ids)))
        kind, setting = self.split or dataset.default_split, self.setting or dataset.default_setting
        targets = len(ids) if ids else self.targets
        if self.scope == "global" and not ids:
            split = make_split(graph, kind, self.seed, 0)
            targets = len(choose_targets(graph, split, setting, self.seed, 0, graph.num_nodes))
        return Protocol(
            data_digest=graph.digest,
            split=kind,
            setting=setting,
            seed=self.seed,
            splits=self.splits,
            targets=targets,
            budgets=self.budgets,
            budget_kind=self.budget_kind,
            max_flips=self.max_flips,
            target_ids=ids,
            scope=self.scope,
            stage=self.stage,
        )


@dataclass(frozen=True)
class Execution:
    """Where and how jobs run. Of these, only the device can change a result."""

    jobs: int | None = None
    timeout: float | None = None
    device: str = "cpu"
    scheduler: str | None = None
    in_process: bool = False
    quiet: bool = False

    def __post_init__(self) -> None:
        if self.jobs is not None:
            whole("--jobs", self.jobs)
        if self.timeout is not None and not (_is_number(self.timeout) and self.timeout > 0):
            raise UsageError(f"--timeout must be a positive number of seconds, not {self.timeout!r}.")
        if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]*))?", self.device):
            raise UsageError(f"--device must be cpu, cuda or cuda:N, not {self.device!r}.")
        if self.in_process and (self.scheduler or self.timeout or (self.jobs or 1) > 1):
            raise UsageError("--in-process uses no workers, so it takes no --jobs, --timeout or --scheduler.")


def default_rates(scope: str) -> tuple[float, ...]:
    return GLOBAL_RATES if scope == "global" else RATES


def as_list(value: Any) -> list[Any]:
    """The values of an option that may be repeated."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def checked_modes(mode: str | Iterable[str]) -> list[str]:
    typed = [word.strip() for item in as_list(mode) for word in str(item).split(",")]
    return list(dict.fromkeys(one_of("--mode", word, MODES) for word in typed))


def one_of(option: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise UsageError(f"{option} cannot be {value!r}; {nearest(str(value), choices)}")
    return value


def whole(option: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if not _is_number(value) or value % 1 or not least <= value <= most:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise UsageError(f"{option} must be a whole number {span}, not {value!r}.")
    return int(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _budgets(option: str, given: Any, usual: Iterable[float], most: int) -> tuple[float, ...]:
    items = given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
    try:
        budgets = sorted({float(item) for item in items})
    except TypeError, ValueError:
        budgets = []
    if not budgets or not all(0 <= budget <= most for budget in budgets):
        example = ",".join(f"{budget:g}" for budget in usual)
        raise UsageError(f"{option} takes numbers from 0 to {most:,}, such as {example}, not {given!r}.")
    return tuple(budgets)


def _ids(given: TargetIds) -> tuple[Name, ...]:
    if not isinstance(given, str | os.PathLike):
        return tuple(id_.item() if hasattr(id_, "item") else id_ for id_ in given)  # arrays and tensors too
    try:
        lines = Path(given).expanduser().read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise UsageError(f"Cannot read the target ids in {given}: {cause}.") from error
    return tuple(line.strip() for line in lines if line.strip())
