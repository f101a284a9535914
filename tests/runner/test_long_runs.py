"""Real processes that fail, hang, die and share a store."""

import json
import signal
from pathlib import Path

import psutil
import pytest
from runner.harness import (
    DATA,
    is_gone,
    job_rows,
    measured,
    paused_midway,
    small_run,
    start,
    stored_cells,
    wait_until,
)

import robench

PLUGIN = Path(__file__).with_name("fixtures") / "troublemakers.py"
TROUBLE = ["run", "--plugin", PLUGIN, "--attack", "random", "--dataset", DATA, "--splits", 2, "--jobs", 1]


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_a_killed_run_keeps_its_jobs_and_resumes(store, long_run, sent, status):
    words, options, expected = long_run
    driver = start(*words, "--store", store, "--jobs", 1)
    with paused_midway(store) as finished:
        [worker] = psutil.Process(driver.pid).children()
        driver.send_signal(sent)
    _, err = driver.communicate()
    assert (driver.returncode, "Traceback" in err) == (status, False)
    wait_until(lambda: is_gone(worker))
    assert measured(small_run(store, **options).cells) == expected
    assert finished.items() <= job_rows(store).items()


def test_a_run_outlives_a_killed_worker(store, long_run):
    words, _, expected = long_run
    driver = start(*words, "--store", store, "--jobs", 1)
    with paused_midway(store):
        [worker] = psutil.Process(driver.pid).children()
        worker.kill()
    driver.communicate()
    assert driver.returncode == 0
    assert measured(stored_cells(store)) == expected


def test_a_busy_worker_does_not_outlive_its_driver(store, tmp_path, monkeypatch):
    monkeypatch.setenv("TROUBLE_MARKER", str(tmp_path / "hanging"))
    with start(*TROUBLE, "--defense", "trouble:kind=hangs", "--store", store) as driver:
        wait_until((tmp_path / "hanging").exists)
        [worker] = psutil.Process(driver.pid).children()
        driver.kill()
    assert wait_until(lambda: is_gone(worker))


def test_two_runs_share_a_new_store(store, long_run):
    words, _, expected = long_run
    drivers = [start(*words, "--store", store, "--jobs", 1, "--format", "json") for _ in range(2)]
    first, second = (json.loads(driver.communicate()[0]) for driver in drivers)
    assert first == second
    assert measured(stored_cells(store)) == expected


def test_each_kind_of_trouble_fails_its_own_cell_only(store):
    causes = {
        "raises": "KeyError: 'no such layer' (troublemakers.py, line",
        "nan": "NaN",
        "memory": "ran out of memory",
        "dies": "ended by signal 9",
        "none": None,
    }
    defenses = [word for kind in causes for word in ("--defense", f"trouble:kind={kind}")]
    driver = start(*TROUBLE, *defenses, "--store", store, "--format", "json", "--flips", 1)
    out, err = driver.communicate()
    assert driver.returncode == 1
    assert [row["accuracy"] is None for row in json.loads(out)] == [bool(cause) for cause in causes.values()]
    for cell, cause in zip(stored_cells(store), causes.values(), strict=True):
        assert (cell.status == "done") if cause is None else (cause in cell.cause and cause in err)


def test_a_job_past_the_timeout_fails_its_own_cell_only(store):
    class Endless(robench.Attack):
        def search(self, problem):
            while True:
                pass

    small_run(store, splits=1)  # so that only the endless search has to meet the timeout
    endless, other = small_run(store, [Endless, "random"], splits=1, timeout=1, in_process=False).cells
    assert (endless.status, endless.cause) == ("failed", "it took longer than the timeout of 1 s")
    assert other.status == "done"


def test_a_failed_cell_is_tried_again_and_never_averaged_in(store, tmp_path, monkeypatch):
    class Flaky(robench.Attack):
        def search(self, problem):
            import os

            if os.environ.get("FLAKY"):
                raise RuntimeError("not today")
            return [[] for _ in problem.targets]

    monkeypatch.setenv("FLAKY", "1")
    assert [(c.status, c.results) for c in small_run(store, Flaky).cells] == [("failed", [])]
    monkeypatch.delenv("FLAKY")
    small_run(store, Flaky)
    assert [(c.status, len(c.results)) for c in stored_cells(store)] == [("done", 2)]
