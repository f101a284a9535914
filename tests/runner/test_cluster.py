"""A real Dask scheduler and two workers, on loopback."""

import json
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from runner.harness import is_gone, measured, paused_midway, small_run, start, stored_cells, wait_until

from robench import UsageError
from robench.runner import cluster

pytest.importorskip("distributed")


@pytest.fixture
def dask(tmp_path):
    """The scheduler's address, and the workers."""
    started = []

    def launch(*words):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *map(str, words), *local]
        started.append(psutil.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        return started[-1]

    def address():
        with suppress(OSError, ValueError):
            return json.loads(file.read_text())["address"]

    file = tmp_path / "scheduler.json"
    try:
        launch("scheduler", "--port", 0, "--scheduler-file", file)
        worker = ["worker", wait_until(address), "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
        yield address(), [launch(*worker) for _ in range(2)]
    finally:
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()


def test_records_equal_a_local_runs_although_a_worker_is_killed(dask, store, long_run):
    from distributed import Client

    (address, workers), (words, _, expected) = dask, long_run
    with Client(address) as client:
        client.wait_for_workers(2, timeout=120)
    driver = start(*words, "--store", store, "--scheduler", address)
    with paused_midway(store):
        helpers = [helper for worker in workers for helper in worker.children()]
        assert all(worker.children() for worker in workers)
        workers[0].kill()
    _, err = driver.communicate(timeout=120)
    assert driver.returncode == 0, err
    assert measured(stored_cells(store)) == expected
    wait_until(lambda: all(map(is_gone, helpers)))


def test_a_scheduler_that_does_not_answer_is_a_clear_error(store, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as held:  # bound but not listening, so the port is ours and refuses
        held.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match="Cannot reach a Dask scheduler"):
            small_run(store, scheduler=f"tcp://127.0.0.1:{held.getsockname()[1]}", in_process=False)
