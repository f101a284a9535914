"""Jobs on Dask. Each Dask thread keeps a WorkerProcess, which contains methods as it does locally."""

import threading
import time
import warnings
from collections.abc import Hashable, Sequence
from concurrent.futures import CancelledError
from typing import Any

from robench.errors import UsageError
from robench.runner.executors import OutOfProcess
from robench.runner.jobs import Failure, Reply
from robench.runner.process import WorkerProcess

_CONNECT_SECONDS = 10
_REFRESH_SECONDS = 1.0

Slot = tuple[str, int]
"""A Dask worker's address and one of its threads."""


def _keep(graph: bytes) -> bytes:
    """Pin a graph on one worker: Dask drops a mere replica between the tasks that use it."""
    return graph


class DaskCluster(OutOfProcess):
    """Everything on the cluster is a task's result, so Dask rebuilds it elsewhere if a worker is lost, and
    releases it when the driver leaves."""

    def __init__(self, address: str, max_slots: int | None, timeout: float | None) -> None:
        super().__init__(timeout)
        try:
            from distributed import Client
        except ImportError as error:
            raise UsageError("--scheduler needs Dask: pip install 'dask[distributed]'") from error
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        self._address = address
        self._max_slots = max_slots
        self._slots: list[Slot] = []
        self._refreshed = -_REFRESH_SECONDS
        self._held: dict[Hashable, Any] = {}
        self._lock = threading.Lock()

    def slots(self) -> Sequence[Hashable]:
        if time.monotonic() - self._refreshed > _REFRESH_SECONDS:
            try:
                threads = self._client.nthreads()
            except (OSError, AttributeError, RuntimeError) as error:
                raise UsageError(self._lost_scheduler()) from error
            slots = [(worker, thread) for worker, count in threads.items() for thread in range(count)]
            self._slots = sorted(slots, key=lambda slot: slot[1])[: self._max_slots]
            self._refreshed = time.monotonic()
        return self._slots

    def send(self, slot: Slot, request: bytes, graphs: dict[str, bytes]) -> Reply:
        from distributed import KilledWorker

        worker = slot[0]
        try:
            with self._lock, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                process = self._once(slot, worker, WorkerProcess)
                there = {digest: self._graph_on(worker, digest, graph) for digest, graph in graphs.items()}
                reply = self._task(worker, WorkerProcess.run, process, request, there, self.timeout)
            return reply.result()
        except KilledWorker:
            return Reply([], Failure("failed", "every Dask worker that took it died"))
        except ModuleNotFoundError as error:
            return Reply([], Failure("refused", f"A Dask worker lacks robench or a dependency: {error}."))
        except CancelledError, OSError, RuntimeError:
            return Reply([], Failure("refused", self._lost_scheduler()))

    def close(self) -> None:
        self._client.close()
        super().close()

    def _graph_on(self, worker: str, digest: str, graph: bytes) -> Any:
        uploaded = self._once(digest, worker, _keep, graph)
        return self._once((worker, digest), worker, _keep, uploaded)

    def _once(self, name: Hashable, worker: str, *call: Any) -> Any:
        if name not in self._held:
            self._held[name] = self._task(worker, *call)
        return self._held[name]

    def _task(self, worker: str, *call: Any) -> Any:
        return self._client.submit(*call, workers=[worker], allow_other_workers=True, pure=False)

    def _lost_scheduler(self) -> str:
        return f"Lost the Dask scheduler at {self._address}; finished jobs are stored, so run again to go on."
