"""`robench tune`: a coordinate search with one objective for every defense, on validation nodes only."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from tabulate import tabulate

from robench.arrays import Ints
from robench.core.records import Protocol
from robench.core.registry import Method, resolve
from robench.data.dataset import Dataset
from robench.data.splits import moved_to_test
from robench.errors import UsageError
from robench.graph.graph import Graph
from robench.report.text import plain
from robench.runner.folds import make_batches, make_fold
from robench.runner.jobs import Described, Failure, Fit, Fold, Job, Score, Search
from robench.runner.methods import SURROGATE, describe_offences, resolve_attacks
from robench.runner.schedule import Goal
from robench.runner.session import Session

log = logging.getLogger("robench")

SPLITS = 2
MOST_SETTINGS = 20
SCORED_NODES = 100
ATTACK = "rdga"
GRID: dict[str, list[Any]] = {
    "lr": [0.05, 0.01, 0.005],
    "weight_decay": [5e-4, 5e-5, 5e-6],
    "dropout": [0.0, 0.5, 0.8],
    "beta": [step / 10 for step in range(11)],
}
Setting = dict[str, Any]


@dataclass(frozen=True)
class Choice:
    """What tuning chose for one defense on one data set."""

    dataset: str
    defense: str
    status: str  # done, failed or skipped
    cause: str | None = None
    params: Setting = field(default_factory=dict)
    objective: float | None = None  # None where nothing was left to choose
    trials: list[dict[str, Any]] = field(default_factory=list)  # each setting tried, with its objective


@dataclass(frozen=True, repr=False)
class Choices:
    """What `robench.tune` returns."""

    choices: list[Choice]

    @property
    def failed(self) -> list[Choice]:
        return [choice for choice in self.choices if choice.status == "failed"]

    def records(self) -> list[dict[str, Any]]:
        return [asdict(choice) for choice in self.choices]

    def __repr__(self) -> str:
        rows = [list(map(plain, _row(choice))) for choice in self.choices]
        return tabulate(
            rows, ["data set", "defense", "settings", "objective", "choice"], disable_numparse=True
        )


def _row(choice: Choice) -> list[object]:
    chosen = f"{choice.status}: {choice.cause}" if choice.cause else _spelled(choice.params)
    objective = "" if choice.objective is None else f"{100 * choice.objective:.1f}"
    return [choice.dataset, choice.defense, len(choice.trials), objective, chosen]


def _spelled(setting: Setting) -> str:
    return ",".join(f"{key}={value}" for key, value in setting.items())


def coordinates(defense: Described) -> dict[str, list[Any]]:
    """The values to try for each free parameter, beside its default, within the cap on settings."""
    params = defense.params
    grid = {} if defense.backbone else {key: values for key, values in GRID.items() if key in params}
    if not isinstance(beta := params.get("beta"), int | float) or not 0 <= beta <= 1:
        grid.pop("beta", None)  # some other quantity of that name
    space = {
        key: [value for value in values if value != params[key]]
        for key, values in (grid | defense.search_space).items()
        if key in params and key not in defense.method.params
    }
    counts = {key: len(values) for key, values in space.items()}
    while sum(counts.values()) >= MOST_SETTINGS:
        counts[max(counts, key=counts.__getitem__)] -= 1
    return {key: _spread(values, counts[key]) for key, values in space.items()}


def _spread(values: list[Any], count: int) -> list[Any]:
    return [values[index] for index in np.linspace(0, len(values) - 1, count).round().astype(int)]


def tuning_fold(graph: Graph, protocol: Protocol, index: int, device: str) -> tuple[Fold, Ints]:
    """A run's split, with some validation nodes treated as a run treats its pool. The rest stop training."""
    fold, _ = make_fold(graph, protocol, index, device)
    val = np.random.default_rng(fold.seed_for("tune")).permutation(fold.split.val)
    if len(val) < 2:
        raise UsageError("Tuning needs at least 2 validation nodes, but this split has fewer.")
    scored = val[: min(SCORED_NODES, len(val) // 2)]
    held_out = np.union1d(fold.held_out, scored) if protocol.setting == "inductive" else fold.held_out
    return replace(fold, split=moved_to_test(fold.split, scored), held_out=held_out, evaluated=scored), scored


class Tuner:
    """Tunes defenses on one data set. Each trial is made of stored jobs, so a second call resumes."""

    def __init__(self, session: Session, dataset: Dataset, protocol: Protocol) -> None:
        self._session, self._dataset, self._protocol = session, dataset, protocol
        session.add_dataset(dataset)
        graph, device = dataset.graph, session.execution.device
        self._folds = [tuning_fold(graph, protocol, index, device) for index in range(protocol.splits)]
        [self._offence] = describe_offences(session, resolve_attacks([ATTACK], []))
        [self._surrogate] = session.describe([resolve("defense", SURROGATE)], graph)
        self.chosen: dict[str, Choice] = {}

    def tune_all(self, methods: Iterable[Method]) -> list[Choice]:
        """The choices for these defenses and for their backbones."""
        for defense in self._session.describe(methods, self._dataset.graph):
            self._tune(defense)
        return list(self.chosen.values())

    def _tune(self, defense: Described) -> Choice:
        label = defense.method.label
        if label not in self.chosen:
            choice = self.chosen[label] = self._choose(defense)
            if choice.status == "done":
                self._session.store.add_choice(self._protocol.data_digest, label, choice.params)
        return self.chosen[label]

    def _choose(self, defense: Described) -> Choice:
        method = defense.method
        choice = partial(Choice, self._dataset.name, method.label)
        if defense.failure:
            return choice("failed", defense.failure.cause)
        if defense.pretrained:
            return choice("skipped", "it is pretrained")
        best: Setting = {}
        if defense.backbone and defense.backbone != method.name:
            [backbone] = self._session.describe([resolve("defense", defense.backbone)], self._dataset.graph)
            inherited = self._tune(backbone)
            if inherited.status != "done":
                return choice(inherited.status, f"its backbone {defense.backbone}: {inherited.cause}")
            best = {
                k: v for k, v in inherited.params.items() if k in defense.params and k not in method.params
            }
        space = coordinates(defense)
        best |= {key: defense.params[key] for key in space}
        trials: list[tuple[Setting, float | Failure]] = []
        objective = None
        for key, values in space.items():
            settings = ([] if trials else [best]) + [best | {key: value} for value in values]
            trials += zip(settings, self._objectives(method, settings, key), strict=True)
            scored = [(setting, value) for setting, value in trials if not isinstance(value, Failure)]
            if not scored:
                return choice(
                    "failed", next(value.cause for _, value in trials if isinstance(value, Failure))
                )
            best, objective = max(scored, key=lambda trial: trial[1])  # a tie keeps the earlier setting
        for setting, value in trials:
            if isinstance(value, Failure):
                log.warning("%s was not scored with %s: %s", method.label, _spelled(setting), value.cause)
        tried = [{"params": s, "objective": None if isinstance(v, Failure) else v} for s, v in trials]
        return choice("done", None, best, objective, tried)

    def _objectives(self, method: Method, settings: Sequence[Setting], key: str) -> list[float | Failure]:
        graph = self._dataset.graph
        defenses = self._session.describe(map(method.with_defaults, settings), graph, tuned=True)
        trials = [[] if defense.failure else self._jobs(defense) for defense in defenses]
        failures: dict[int, Failure | None] = {}
        goals = [
            Goal(jobs, partial(failures.__setitem__, index), defenses[index].failure)
            for index, jobs in enumerate(trials)
        ]
        self._session.complete(goals, f"Tuning {key} of {method.label}")
        return [failures[index] or self._objective(jobs) for index, jobs in enumerate(trials)]

    def _jobs(self, defense: Described) -> list[Job]:
        jobs: list[Job] = []
        for fold, targets in self._folds:
            fit = Fit(fold, defense)
            for batch in make_batches(self._dataset.graph, self._protocol, self._offence.threat, targets):
                search = Search(fit, Fit(fold, self._surrogate), self._offence.attack, batch, stop_early=True)
                jobs += [fit, search, Score(fit, search.key, batch, self._protocol.budgets, exhaustive=False)]
        return jobs

    def _objective(self, jobs: Sequence[Job]) -> float:
        """Accuracy on the scored validation nodes, averaged over no attack and the budgets."""
        scores = [self._session.store.required(job.key) for job in jobs if isinstance(job, Score)]
        outcomes = [outcome for score in scores for outcome in score["outcomes"]]
        clean = [
            o["clean_prediction"] == o["label"] for o in outcomes if o["budget"] == outcomes[0]["budget"]
        ]
        return fmean(clean + [outcome["prediction"] == outcome["label"] for outcome in outcomes])
