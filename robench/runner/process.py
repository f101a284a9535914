"""A worker process, seen from outside. Whatever a method does to it, only the job in hand is lost."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, cast

from robench.runner.jobs import Failure, Reply

# Results must not depend on the number of cores, and jobs use those better than threads do.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
_ATTEMPTS = 2  # a process may be killed from outside, through no fault of its job


class WorkerProcess:
    """Runs pickled requests one at a time, and starts again after a crash or a timeout."""

    def __init__(self) -> None:
        self._closed = False
        self._lock = threading.Lock()  # so that no restart follows a close from another thread
        self._start()

    def __reduce__(self) -> tuple[type[WorkerProcess], tuple[()]]:
        return WorkerProcess, ()  # it holds only caches, so a new one is as good as a copy

    def run(self, request: bytes, graphs: dict[str, bytes], timeout: float | None) -> Reply:
        """Do one request. `graphs` holds the pickled graph that it needs, by digest."""
        for _ in range(_ATTEMPTS):
            with self._lock:
                if self._process.poll() is not None and not self._closed:
                    self._discard()
                    self._start()
            expired = threading.Event()
            try:
                return self._exchange(request, graphs, timeout, expired)
            except EOFError, OSError, pickle.UnpicklingError:
                self._kill()
                status = self._process.wait()
            if expired.is_set():
                return Reply([], Failure("failed", f"it took longer than the timeout of {timeout:g} s"))
        return Reply([], Failure("failed", _cause_of_death(status)))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._kill()
        self._process.wait()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "robench.runner.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C goes to the driver alone, which then ends its workers
        )
        self._inbox = cast(IO[bytes], self._process.stdin)
        self._outbox = cast(IO[bytes], self._process.stdout)
        self._ready = False
        self._sent: set[str] = set()

    def _exchange(
        self, request: bytes, graphs: dict[str, bytes], timeout: float | None, expired: threading.Event
    ) -> Reply:
        def expire() -> None:
            expired.set()
            self._kill()

        if not self._ready:  # imports do not count towards the timeout
            self._ready = pickle.load(self._outbox)
        unsent = {digest: graph for digest, graph in graphs.items() if digest not in self._sent}
        pickle.dump((request, unsent), self._inbox)
        self._inbox.flush()
        self._sent.update(unsent)
        timer = threading.Timer(min(timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), expire)
        timer.daemon = True
        timer.start()
        try:
            return pickle.load(self._outbox)
        finally:
            timer.cancel()

    def _kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)  # with any process that a method started

    def _discard(self) -> None:
        with suppress(BrokenPipeError):
            self._inbox.close()
        self._outbox.close()

    def __del__(self) -> None:
        self.close()
        self._discard()


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"its process exited with status {status}"
    hint = ", as happens when memory runs out" if -status == signal.SIGKILL else ""
    return f"its process was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
