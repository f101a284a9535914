"""The units of work. A job's key covers everything that its result depends on."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from robench.core.records import PROTOCOL_VERSION, Game
from robench.core.registry.parameters import plain
from robench.core.seeds import derive_seed

if TYPE_CHECKING:
    from robench.arrays import Ints
    from robench.core.registry import Method
    from robench.graph.graph import Split

Result = dict[str, Any]
"""What a finished job leaves in the store, ready for JSON."""


def key_of(*parts: object) -> str:
    """A hash of JSON data and arrays of whole numbers."""
    text = json.dumps([PROTOCOL_VERSION, *parts], sort_keys=True, default=_array_digest)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _array_digest(array: Ints) -> str:
    return hashlib.sha256(np.ascontiguousarray(array, np.int64).data).hexdigest()


@dataclass(frozen=True)
class Failure:
    """Why a job has no result. A refusal is the user's mistake and ends the run; the others end a cell."""

    status: Literal["failed", "skipped", "refused"]
    cause: str


@dataclass(frozen=True, eq=False)
class Described:
    """A method, with the facts about it that only importing it can tell."""

    method: Method
    params: dict[str, Any] = field(default_factory=dict)  # every value, defaults included
    version: int | None = None
    pretrained: bool = False
    backbone: str | None = None
    search_space: dict[str, list[Any]] = field(default_factory=dict)
    games: list[Game] = field(default_factory=list)  # what an attack can be run for
    paired: bool = False  # whether a threat's move is an unordered pair
    failure: Failure | None = None  # set, instead of the facts, if it cannot be imported or built

    @cached_property
    def key(self) -> str:
        if self.failure:
            return key_of(self.method.label)
        return key_of(self.method.name, self.method.fingerprint(), self.params)


@dataclass(frozen=True, eq=False)
class Fold:
    """One split of one graph, as every defense sees it."""

    data_digest: str
    seed: int
    index: int
    split: Split
    held_out: Ints  # nodes whose links and features training does not see
    evaluated: Ints  # the nodes that clean accuracy is over
    device: str

    @cached_property
    def key(self) -> str:
        nodes = self.split.train, self.split.val, self.held_out, self.evaluated
        return key_of(self.data_digest, self.seed, self.index, nodes, self.device)

    def seed_for(self, *purpose: object) -> int:
        """The same for every method, so that a difference between two of them is not one of luck."""
        return derive_seed(self.seed, self.index, *purpose)


@dataclass(frozen=True, eq=False)
class Batch:
    """Targets that are searched together, and what may be spent on each or, unless targeted, on all."""

    threat: Described
    targets: Ints
    allowed: Ints  # budgets x targets, or one column for them all
    game: Game = "targeted"

    @cached_property
    def key(self) -> str:
        return key_of(self.threat.key, self.targets, self.allowed, self.game)


@dataclass(frozen=True, eq=False)
class Describe:
    """Check a method's parameters and read its facts. Stored, so that a stored run imports no method."""

    method: Method
    arguments: tuple[int, ...] = ()  # a defense's numbers of features and classes
    typed: bool = False  # whether the user set a parameter, and so is at fault if a value is rejected

    @cached_property
    def key(self) -> str:
        method = self.method
        identity = method.kind, method.name, method.fingerprint(), plain(method.params)
        return key_of("describe", identity, self.arguments)


@dataclass(frozen=True, eq=False)
class Fit:
    """Train a defense on a fold."""

    fold: Fold
    defense: Described

    @cached_property
    def key(self) -> str:
        return key_of("fit", self.fold.key, self.defense.key)


@dataclass(frozen=True, eq=False)
class Search:
    """Find flips against a fitted defense. `surrogate` is fitted only if the search asks for it."""

    fit: Fit
    surrogate: Fit
    attack: Described
    batch: Batch
    stop_early: bool

    @cached_property
    def key(self) -> str:
        inputs = self.fit.key, self.surrogate.key, self.attack.key, self.batch.key
        return key_of("search", inputs, self.stop_early)


@dataclass(frozen=True, eq=False)
class Score:
    """Check and apply a search's flips. The search may have been against another defense.

    Under poisoning it trains the defense anew on each attacked graph.
    """

    fit: Fit
    search_key: str
    batch: Batch
    budgets: tuple[float, ...]
    exhaustive: bool

    @cached_property
    def key(self) -> str:
        return key_of("score", self.fit.key, self.search_key, self.batch.key, self.budgets, self.exhaustive)


Job = Describe | Fit | Search | Score


def fit_of(job: Job) -> Fit | None:
    """The fit that a worker must hold to do this job."""
    if isinstance(job, Describe):
        return None
    return job if isinstance(job, Fit) else job.fit


def inputs_of(job: Job) -> list[str]:
    """The keys of the jobs that must finish first."""
    if isinstance(job, Score):
        return [job.fit.key, job.search_key]
    return [job.fit.key] if isinstance(job, Search) else []


@dataclass(frozen=True)
class Request:
    """A job with the stored inputs that it needs, as workers never open the store."""

    job: Job
    weights: dict[str, bytes] = field(default_factory=dict)  # safetensors, by the key of the fit
    found: Result = field(default_factory=dict)  # for a Score, the search's result

    @property
    def data_digest(self) -> str | None:
        fit = fit_of(self.job)
        return fit.fold.data_digest if fit else None


@dataclass(frozen=True)
class Finished:
    key: str
    result: Result
    weights: bytes | None = None


@dataclass(frozen=True)
class Reply:
    """Everything that finished during a request: the job, unless it failed, and any fit made for it."""

    finished: list[Finished]
    failure: Failure | None = None
