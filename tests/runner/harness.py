"""Small runs, in this process and as real commands."""

import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import psutil

import robench
from robench.runner.store import FILE_NAME, Store

DATA = "synthetic:nodes=200,classes=3,features=40"
GCN = "gcn:epochs=15"
BBRW = "bbrw-gcn:epochs=15"


def small_run(store, attack="random", defense=GCN, dataset=DATA, **options):
    defaults = {"splits": 2, "in_process": True, "quiet": True}
    defaults |= {} if "target_ids" in options else {"targets": 6}
    return robench.run(attack, defense, dataset, store=store, **defaults | options)


def measured(cells):
    """Everything in the cells but times and the machine."""
    return {
        (cell.defense, cell.attack, cell.threat, cell.mode): (
            cell.status,
            cell.defense_params,
            [(r.split, r.clean_accuracy, r.outcomes, r.flags, r.notes) for r in cell.results],
        )
        for cell in cells
    }


def stored_cells(store):
    with Store(store) as opened:
        return opened.cells()


def job_rows(store):
    """The stored jobs, whose text holds their times and so changes if one is done again."""
    if not (store / FILE_NAME).exists():
        return {}
    with closing(sqlite3.connect(store / FILE_NAME, timeout=60)) as db:
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'jobs'").fetchall():
            return {}
        return dict(db.execute("SELECT key, value FROM jobs"))


def start(*words):
    command = [sys.executable, "-m", "robench", *map(str, words)]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # Tests started in a shell's background would pass on an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
    return value


@contextmanager
def paused_midway(store, jobs=12):
    """Hold the store's write lock once it has some jobs, so that the run cannot end before the test acts."""
    wait_until(lambda: len(job_rows(store)) >= jobs)
    with closing(sqlite3.connect(store / FILE_NAME, timeout=0, isolation_level=None)) as db:
        wait_until(lambda: _took_lock(db))
        assert not db.execute("SELECT 1 FROM cells").fetchall(), "the run ended too soon for this test"
        yield job_rows(store)


def _took_lock(db):
    try:
        return db.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError:
        return None


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
