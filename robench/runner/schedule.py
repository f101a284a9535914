"""The driver's loop: hand out the jobs that the store lacks, and store each as it finishes."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from robench.errors import UsageError
from robench.runner.executors import Executor
from robench.runner.jobs import (
    Failure,
    Finished,
    Job,
    Reply,
    Request,
    Result,
    Score,
    Search,
    fit_of,
    inputs_of,
)
from robench.runner.progress import ProgressBar
from robench.runner.store import Store

_POLL_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Goal:
    """Jobs that are of use only together, as a cell's are. `settle` hears once how they ended."""

    jobs: Sequence[Job]
    settle: Callable[[Failure | None], None]
    failure: Failure | None = None  # of a goal that could not even be planned, and so has no jobs


class Schedule:
    def __init__(self, goals: Sequence[Goal], store: Store, executor: Executor) -> None:
        self._store, self._executor = store, executor
        jobs = {job.key: job for goal in goals for job in goal.jobs}
        self._pending = {key: job for key, job in jobs.items() if not store.has(key)}
        self._unmet = {goal: {job.key for job in goal.jobs} & self._pending.keys() for goal in goals}
        self._goals: defaultdict[str, list[Goal]] = defaultdict(list)
        for goal, keys in self._unmet.items():
            for key in keys:
                self._goals[key].append(goal)

        # Jobs that can start, grouped by the fit they use, with the groups in the order of the plan.
        self._ready: dict[str, list[Job]] = {_group(job): [] for job in self._pending.values()}
        self._followers: defaultdict[str, list[Job]] = defaultdict(list)
        for job in reversed(self._pending.values()):
            for key in inputs_of(job):
                self._followers[key].append(job)
            self._offer(job)
        self._running: dict[Future[Reply], tuple[Hashable, Job, float]] = {}
        self._last_group: dict[Hashable, str] = {}
        self._unsaved: dict[str, Finished] = {}

    def run(self, title: str, quiet: bool) -> None:
        for goal in [goal for goal, keys in self._unmet.items() if not keys]:
            self._settle(goal, goal.failure)
        if not self._unmet:
            return
        with ProgressBar(title, list(self._pending.values()), quiet) as progress:
            while self._unmet or self._running:  # a failed goal's jobs must still free their slots
                try:
                    self._step(progress)
                finally:
                    self._save()

    def _step(self, progress: ProgressBar) -> None:
        """Take in replies and hand out more jobs. Saving comes after, so workers need not wait for it."""
        for future in wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done:
            self._collect(future, progress)
        if self._executor.blocks:
            self._save()
        slots = self._executor.slots()
        self._fill(slots)
        progress.show(len(slots))
        if not slots:  # a cluster with no worker yet
            time.sleep(_POLL_SECONDS)

    def _save(self) -> None:
        finished, self._unsaved = list(self._unsaved.values()), {}
        if finished:
            self._store.add(*finished)
        for job in finished:
            for goal in self._open_goals(job.key):
                self._unmet[goal].discard(job.key)
                if not self._unmet[goal]:
                    self._settle(goal, None)

    def _offer(self, job: Job) -> None:
        if job.key in self._pending and not any(key in self._pending for key in inputs_of(job)):
            self._ready[_group(job)].append(job)

    def _fill(self, slots: Sequence[Hashable]) -> None:
        busy = {slot for slot, _, _ in self._running.values()}
        idle = [slot for slot in slots if slot not in busy]
        for slot in sorted(idle, key=lambda slot: not self._ready.get(self._last_group.get(slot, ""))):
            if job := self._take(slot):
                started = time.monotonic()
                self._running[self._executor.submit(slot, self._request(job))] = slot, job, started

    def _take(self, slot: Hashable) -> Job | None:
        """A job on the fit that this slot holds; else on one that no slot holds; else any."""
        group = self._last_group.get(slot, "")
        if not self._ready.get(group):
            held = set(self._last_group.values())
            groups = [group for group, jobs in self._ready.items() if jobs]
            if not groups:
                return None
            group = next((group for group in groups if group not in held), groups[0])
        self._last_group[slot] = group
        return self._ready[group].pop()  # the newest, so that a score follows its search

    def _request(self, job: Job) -> Request:
        if not isinstance(job, Search | Score):
            return Request(job)
        fits = {job.fit.key, job.surrogate.key} if isinstance(job, Search) else {job.fit.key}
        weights = {key: stored for key in fits if (stored := self._weights(key))}
        return Request(job, weights, self._result(job.search_key) if isinstance(job, Score) else {})

    def _weights(self, key: str) -> bytes | None:
        return self._unsaved[key].weights if key in self._unsaved else self._store.weights(key)

    def _result(self, key: str) -> Result:
        return self._unsaved[key].result if key in self._unsaved else self._store.required(key)

    def _collect(self, future: Future[Reply], progress: ProgressBar) -> None:
        _, job, started = self._running.pop(future)
        reply = future.result()
        for finished in reply.finished:
            self._unsaved[finished.key] = finished
            if done := self._withdraw(finished.key):
                progress.finish(done, time.monotonic() - started if done is job else None)
                for follower in self._followers[done.key]:
                    self._offer(follower)
        if reply.failure and reply.failure.status == "refused":
            raise UsageError(reply.failure.cause)
        if reply.failure and job.key in self._pending:
            self._abandon(job, reply.failure, progress)

    def _abandon(self, job: Job, failure: Failure, progress: ProgressBar) -> None:
        """Fail the goals that need this job, and drop the jobs that only they needed."""
        for goal in self._open_goals(job.key):
            for key in self._settle(goal, failure):
                if not self._open_goals(key) and (dropped := self._withdraw(key)):
                    progress.finish(dropped)

    def _withdraw(self, key: str) -> Job | None:
        job = self._pending.pop(key, None)
        if job and job in (ready := self._ready[_group(job)]):
            ready.remove(job)
        return job

    def _open_goals(self, key: str) -> list[Goal]:
        return [goal for goal in self._goals[key] if goal in self._unmet]

    def _settle(self, goal: Goal, failure: Failure | None) -> set[str]:
        goal.settle(failure)
        return self._unmet.pop(goal)


def _group(job: Job) -> str:
    return (fit_of(job) or job).key
