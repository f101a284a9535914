"""Doing jobs. This is the part of the runner that needs torch, and it runs in the workers."""

import sysconfig
import time
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from robench.core.attack import Unsupported
from robench.core.global_problem import GlobalProblem
from robench.core.records import Name
from robench.core.registry.parameters import plain
from robench.core.threats import Threat
from robench.core.training import seeded
from robench.core.victim import Victim
from robench.data.splits import training_graph
from robench.errors import MethodError, RobenchError, UsageError
from robench.graph.graph import Graph
from robench.runner import devices
from robench.runner.fitted import Fitter
from robench.runner.global_scope import score_global, search_global, search_poison
from robench.runner.jobs import (
    Describe,
    Described,
    Failure,
    Finished,
    Fit,
    Fold,
    Reply,
    Request,
    Result,
    Score,
    Search,
)
from robench.runner.score import score
from robench.runner.search import Found, search

_VICTIMS_KEPT = 3
_NOT_THE_USERS = (
    str(Path(__file__).parents[1]) + "/",
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
)


class Refusal(UsageError):
    """The user's mistake, found in a worker. Any other error there is a method's, and fails only its cell."""


class Workbench:
    """What a worker keeps between jobs. No result may depend on what it happens to hold."""

    def __init__(self) -> None:
        self.graphs: dict[str, Graph] = {}
        self._placed: dict[str, Graph] = {}  # on the run's device
        self._victims: dict[str, Victim] = {}  # by fit, the least recently used first
        self._request: Request | None = None
        self._finished: list[Finished] = []
        self._fit_seconds = 0.0

    def perform(self, request: Request) -> Reply:
        job, self._request, self._finished = request.job, request, []
        try:
            if isinstance(job, Describe):
                self._finished.append(Finished(job.key, _describe(job)))
            elif isinstance(job, Fit):
                self._victims.pop(job.key, None)
                with on_device(job.fold):
                    self._victim(job, {})
            else:
                with on_device(job.fit.fold):
                    self._finished.append(Finished(job.key, self._attack(job, request)))
        except (Exception, SystemExit) as error:
            self._victims.clear()  # a method that failed midway may have left its model changed
            return Reply(self._finished, failure_of(error))
        return Reply(self._finished)

    def _victim(self, fit: Fit, weights: dict[str, bytes]) -> Victim:
        started = time.perf_counter()
        victim = self._victims.pop(fit.key, None)
        if victim is None and fit.key in weights:
            victim = self._fitter(fit).restore(weights[fit.key])
        elif victim is None:
            victim, finished = self._fitter(fit).train()
            self._finished.append(finished)
        self._victims = dict([*self._victims.items(), (fit.key, victim)][-_VICTIMS_KEPT:])
        self._fit_seconds += time.perf_counter() - started
        return victim

    def _fitter(self, fit: Fit) -> Fitter:
        return Fitter(fit, self._graph(fit.fold), self._surrogate)

    def _surrogate(self) -> Victim:
        if not self._request or not isinstance(job := self._request.job, Search):
            raise MethodError("only a search has a surrogate")
        if job.surrogate.defense.failure:
            raise MethodError(f"the surrogate did not load: {job.surrogate.defense.failure.cause}")
        return self._victim(job.surrogate, self._request.weights)

    def _attack(self, job: Search | Score, request: Request) -> Result:
        victim = self._victim(job.fit, request.weights)
        started, self._fit_seconds = time.perf_counter(), 0.0
        threat, remarks = bound_threat(job.batch.threat, victim.graph, job.fit.fold), _remarks(victim)
        if job.batch.game != "targeted":
            threat = threat.against_all(job.batch.targets)
        victim.defense.require(threat)
        with seeded(job.fit.fold.seed_for("globals")):
            if isinstance(job, Search):
                result = _search(job, victim, threat)
            else:
                result = self._score(job, victim, threat, request.found)
        if _remarks(victim) != remarks:  # what one attack found out must not reach another's records
            self._victims.pop(job.fit.key, None)
        return result | {"seconds": time.perf_counter() - started - self._fit_seconds}

    def _score(self, job: Score, victim: Victim, threat: Threat, searched: Result) -> Result:
        if searched["false_hops_of"] == job.fit.key:
            victim = self._fitter(job.fit).without_hops(victim)
        batch, found = job.batch, Found(**searched["found"])
        flips: list[list[list[Name]]] = []
        if batch.game == "targeted":
            outcomes = score(victim, threat, batch.targets, job.budgets, batch.allowed, found, job.exhaustive)
        else:
            retrain = self._fitter(job.fit).poisoned_logits if batch.game == "poisoning" else None
            outcomes, flips = score_global(
                victim, threat, batch.targets, job.budgets, batch.allowed, found, retrain
            )
        return {"outcomes": [vars(outcome) for outcome in outcomes], "perturbations": flips} | _remarks(
            victim
        )

    def _graph(self, fold: Fold) -> Graph:
        if fold.data_digest not in self._placed:
            self._placed[fold.data_digest] = replace(self.graphs[fold.data_digest], device=fold.device)
        return self._placed[fold.data_digest]


def bound_threat(threat: Described, graph: Graph, fold: Fold) -> Threat:
    try:
        return threat.method.build().bind(graph, fold.seed_for("threat"))
    except UsageError as error:
        raise Refusal(error) from error


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, Unsupported):
        return Failure("skipped", str(error))
    if isinstance(error, RobenchError):
        return Failure("refused" if isinstance(error, Refusal) else "failed", str(error))
    frames = traceback.extract_tb(error.__traceback__)
    frame = ([frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)] or frames)[-1]
    what = "it ran out of memory" if isinstance(error, MemoryError) else type(error).__name__
    detail = f": {str(error)[:500]}" if str(error) else ""
    return Failure("failed", f"{what}{detail} ({Path(frame.filename).name}, line {frame.lineno})")


@contextmanager
def like_a_worker() -> Iterator[None]:
    """One thread, so that sums are added up in the same order as in a worker process."""
    from threadpoolctl import threadpool_limits

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


def on_device(fold: Fold) -> AbstractContextManager[None]:
    if cause := devices.missing(fold.device):
        raise Refusal(cause)
    return devices.repeatable(fold.device)


def _search(job: Search, victim: Victim, threat: Threat) -> Result:
    fold, batch, hops = job.fit.fold, job.batch, victim.hops
    known = training_graph(victim.graph, fold.split, fold.held_out[:0]).labels
    attack, seed = job.attack.method.build(), fold.seed_for("search")
    if batch.game == "targeted":
        found = search(victim, attack, threat, batch.targets, batch.allowed, known, seed, job.stop_early)
    else:
        poisoning = batch.game == "poisoning"
        problem = GlobalProblem.of(victim, threat, batch.targets, known, fold.split.train, seed, poisoning)
        problem = replace(problem, stop_early=job.stop_early and not poisoning)
        found = (search_poison if poisoning else search_global)(attack, problem, batch.allowed[:, 0])
    false_hops_of = job.fit.key if victim.hops != hops else None
    return {"found": vars(found), "false_hops_of": false_hops_of} | _remarks(found)


def _describe(job: Describe) -> Result:
    method = job.method
    method.load()
    try:
        params = method.full_params()
        with seeded(0):
            built = method.build(*job.arguments)
    except ValueError as error:
        if not job.typed:  # the fault is the method's, and must not stop the others
            raise
        raise Refusal(error if method.name in str(error) else f"{method.label}: {error}") from error
    if method.kind == "defense":
        backbone = getattr(built, "backbone", None)
        return {
            "params": params,
            "pretrained": bool(method.pretrained),
            "backbone": backbone if isinstance(backbone, str) else None,
            "search_space": plain(built.search_space),
        }
    if method.kind == "attack":
        return {"params": params, "version": built.version, "games": built.games}
    return {"params": params, "paired": bool(built.paired)}


def _remarks(source: Victim | Found) -> Result:
    return {"flags": list(source.flags), "notes": list(source.notes)}
