"""The progress bar, on standard error. In a log file it is a line every half minute."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from robench.runner.jobs import Job, Search, fit_of

_LOG_EVERY_SECONDS = 30


class TimeLeft:
    """An estimate from the jobs done so far. Costs differ a hundredfold, so like is estimated by like."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._left = Counter(_likeness(job) for job in jobs)
        self._seconds: defaultdict[tuple[str, ...], float] = defaultdict(float)
        self._timed: Counter[tuple[str, ...]] = Counter()

    def finish(self, job: Job, seconds: float | None) -> None:
        """Count a job as done, or with no time as dropped."""
        likeness = _likeness(job)
        self._left[likeness] -= 1
        if seconds is not None:
            for group in _ever_wider(likeness):
                self._seconds[group] += seconds
                self._timed[group] += 1

    def seconds(self) -> float | None:
        """The work that is left, for one worker."""
        if not self._timed:
            return None
        return sum(count * self._mean(likeness) for likeness, count in self._left.items() if count)

    def _mean(self, likeness: tuple[str, ...]) -> float:
        group = next(group for group in _ever_wider(likeness) if self._timed[group])
        return self._seconds[group] / self._timed[group]


def _likeness(job: Job) -> tuple[str, ...]:
    fit = fit_of(job)
    attack = job.attack.method.name if isinstance(job, Search) else ""
    return type(job).__name__, *((fit.fold.data_digest, attack, fit.defense.method.name) if fit else ())


def _ever_wider(likeness: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [likeness[:length] for length in range(len(likeness), -1, -1)]


class ProgressBar:
    def __init__(self, title: str, jobs: list[Job], quiet: bool) -> None:
        self._title, self._total, self._done = title, len(jobs), 0
        self._time_left = TimeLeft(jobs)
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)
        self._live = not quiet and (self._console.is_terminal or self._console.is_jupyter)
        self._logged = time.monotonic()
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("jobs, {task.fields[outlook]}", markup=False),
            console=self._console,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(title, total=self._total, outlook="starting")

    def __enter__(self) -> ProgressBar:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._bar.stop()

    def finish(self, job: Job, seconds: float | None = None) -> None:
        self._done += 1
        self._time_left.finish(job, seconds)

    def show(self, workers: int) -> None:
        outlook = self._outlook(workers)
        self._bar.update(self._task, completed=self._done, outlook=outlook)
        if not self._live and time.monotonic() - self._logged > _LOG_EVERY_SECONDS:
            self._logged = time.monotonic()
            self._console.print(f"{self._title}: {self._done}/{self._total} jobs, {outlook}", soft_wrap=True)

    def _outlook(self, workers: int) -> str:
        if not workers:
            return "waiting for workers"
        seconds = self._time_left.seconds()
        return "starting" if seconds is None else f"about {timedelta(seconds=round(seconds / workers))} left"
