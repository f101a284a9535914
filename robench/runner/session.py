"""An open store with an executor: what `run` and `tune` both work through."""

import os
import sys
from collections.abc import Iterable, Sequence
from functools import partial

from robench.core.registry import Method
from robench.data.dataset import Dataset
from robench.graph.graph import Graph
from robench.report.text import plain
from robench.runner.cluster import DaskCluster
from robench.runner.executors import Executor, InProcess, LocalProcesses
from robench.runner.jobs import Describe, Described, Failure
from robench.runner.options import Execution
from robench.runner.schedule import Goal, Schedule
from robench.runner.store import Store


class Session:
    """`width` is the most jobs that could run at once, so that no worker is started to stand idle."""

    def __init__(self, store: str | os.PathLike[str], execution: Execution, width: int) -> None:
        self.execution = execution
        self.store = Store(store, create=True)
        self._executor = _executor(execution, width)

    def __enter__(self) -> Session:
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        with self.store:
            self._executor.close()
        if kind is KeyboardInterrupt:
            self.say(f"Stopped. Finished jobs are in {self.store.path}; the same command goes on from there.")
        elif kind is None:
            self.say("")  # on a terminal, the results follow at once

    def say(self, message: str) -> None:
        if not self.execution.quiet:
            print(plain(message), file=sys.stderr)

    def add_dataset(self, dataset: Dataset) -> None:
        self._executor.graphs[dataset.graph.digest] = dataset.graph
        self.say(dataset.summary())

    def complete(self, goals: Sequence[Goal], title: str) -> None:
        Schedule(goals, self.store, self._executor).run(plain(title), self.execution.quiet)

    def describe(
        self, methods: Iterable[Method], graph: Graph | None = None, tuned: bool = False
    ) -> list[Described]:
        """Have workers check these methods, or recall that they did. Defenses need the graph's sizes.

        A rejected parameter ends the run, unless the values are `tuned` ones, which the user did not type.
        """
        sizes = (graph.num_features, graph.num_classes) if graph else ()
        jobs = [Describe(method, sizes, not tuned and method.params != method.fixed) for method in methods]
        failures: dict[str, Failure | None] = {}
        self.complete(
            [Goal([job], partial(failures.__setitem__, job.key)) for job in jobs], "Loading methods"
        )
        return [
            Described(job.method, failure=failures[job.key])
            if failures[job.key]
            else Described(job.method, **self.store.required(job.key))
            for job in jobs
        ]


def _executor(execution: Execution, width: int) -> Executor:
    if execution.scheduler:
        return DaskCluster(execution.scheduler, execution.jobs, execution.timeout)
    if execution.in_process:
        return InProcess()
    return LocalProcesses(execution.jobs, width, execution.timeout)
