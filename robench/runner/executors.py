"""Where jobs run. An executor has slots, each of which does one request at a time and keeps its caches."""

import pickle
import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cloudpickle

from robench.graph.graph import Graph
from robench.runner.jobs import Failure, Reply, Request
from robench.runner.process import WorkerProcess

if TYPE_CHECKING:
    from robench.runner.perform import Workbench

_MAX_SLOTS = 4096


class Executor(ABC):
    blocks = False  # whether `submit` returns only once the job is done

    def __init__(self) -> None:
        self.graphs: dict[str, Graph] = {}

    @abstractmethod
    def slots(self) -> Sequence[Hashable]:
        """The slots that exist now. Nothing is started until this is first asked."""

    @abstractmethod
    def submit(self, slot: Any, request: Request) -> Future[Reply]: ...

    @abstractmethod
    def close(self) -> None:
        """Stop at once, leaving no process behind."""


class InProcess(Executor):
    """This very process, for debuggers and profilers. It has no timeout and no shield against a crash."""

    blocks = True
    _bench: Workbench | None = None

    def slots(self) -> Sequence[Hashable]:
        return [0]

    def submit(self, slot: int, request: Request) -> Future[Reply]:
        from robench.runner.perform import Workbench, like_a_worker

        self._bench = self._bench or Workbench()
        self._bench.graphs.update(self.graphs)
        future: Future[Reply] = Future()
        with like_a_worker(), redirect_stdout(sys.stderr):
            future.set_result(self._bench.perform(request))
        return future

    def close(self) -> None:
        self._bench = None


class OutOfProcess(Executor):
    """Pickles each request, and waits for its reply in a thread."""

    def __init__(self, timeout: float | None) -> None:
        super().__init__()
        self.timeout = timeout
        self._threads = ThreadPoolExecutor(_MAX_SLOTS)
        self._pickled: dict[str, bytes] = {}

    @abstractmethod
    def send(self, slot: Any, request: bytes, graphs: dict[str, bytes]) -> Reply:
        """Have the slot's WorkerProcess run the request, and wait for it."""

    def submit(self, slot: Any, request: Request) -> Future[Reply]:
        try:
            pickled = cloudpickle.dumps(request)
        except (pickle.PicklingError, TypeError) as error:
            cause = f"it cannot be sent to a worker ({error}), so it needs in_process=True"
            return self._threads.submit(Reply, [], Failure("failed", cause))
        digest = request.data_digest
        if digest and digest not in self._pickled:
            self._pickled[digest] = pickle.dumps(replace(self.graphs[digest]))  # without its cached tensors
        return self._threads.submit(
            self.send, slot, pickled, {digest: self._pickled[digest]} if digest else {}
        )

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


class LocalProcesses(OutOfProcess):
    """`count` processes, or one a core, but no more than `most`."""

    def __init__(self, count: int | None, most: int, timeout: float | None) -> None:
        super().__init__(timeout)
        self._count, self._most = count, most
        self._processes: list[WorkerProcess] = []

    def slots(self) -> Sequence[Hashable]:
        if not self._processes:  # all at once, so that their imports overlap
            from joblib import cpu_count  # it heeds a container's limit

            self._processes.extend(
                WorkerProcess() for _ in range(min(self._count or cpu_count(), self._most))
            )
        return range(len(self._processes))

    def send(self, slot: int, request: bytes, graphs: dict[str, bytes]) -> Reply:
        return self._processes[slot].run(request, graphs, self.timeout)

    def close(self) -> None:
        for process in self._processes:
            process.close()
        super().close()
        self._processes.clear()
