"""Time every defense and attack, loading, export and leaderboards, from the command line and from Python.

python benchmarks/suite.py [--dataset NAME ...] [--epochs 30]
python benchmarks/suite.py --workers    # one worker against two, on a long run

The graphs are generated with a seed that nothing was tuned on. Every case starts from an empty store.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

import robench
from robench.core import registry
from robench.report.export import render_outcomes
from robench.report.leaderboard.site import Site, published_folder
from robench.report.results import Results
from robench.runner.store import Store

GRAPHS = ["synthetic:nodes=1000,seed=7", "synthetic:nodes=30000,seed=7"]
PLUGIN = Path(__file__).parent.parent / "examples" / "my_defense.py"
# A child starts with its parent's peak memory, so commands are started from a small process.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(*words):
    """Wall seconds, and the peak megabytes of its largest process."""
    line = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "robench", *map(str, words)]
    seconds, kilobytes = subprocess.run(line, capture_output=True, check=True).stdout.split()
    return float(seconds), int(kilobytes) // 1024


def call(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def run_both_ways(folder, dataset, attack, defense, **more):
    options = {"attack": attack, "defense": defense, "dataset": dataset, "splits": 1} | more
    options |= {"plugin": PLUGIN} if defense.startswith("my-gcn") else {}
    words = [word for key, value in options.items() for word in (f"--{key}", value)]
    outside, memory = command("run", *words, "--jobs", 1, "--store", tempfile.mkdtemp(dir=folder))
    store = tempfile.mkdtemp(dir=folder)
    inside, results = call(lambda: robench.run(**options, store=store, in_process=True, quiet=True))
    rows = results.records()
    broken = round(rows[-1]["targets"] * (rows[-1]["target_accuracy"] - rows[-1]["accuracy"]))
    return [
        outside,
        inside,
        rows[0]["fit_seconds"],
        sum(row["attack_seconds"] for row in rows),
        broken,
        memory,
    ]


def measure(dataset, epochs, folder):
    robench.run(
        "auto",
        f"gcn:epochs={epochs}",
        "synthetic:nodes=400",
        splits=1,
        store=folder / "warm",
        in_process=True,
    )
    for name in [*sorted(set(registry.names("defense")) - {"my-gcn"}), "my-gcn"]:
        yield [f"rdga on {name}", *run_both_ways(folder, dataset, "rdga", f"{name}:epochs={epochs}")]
    for name in sorted(set(registry.names("attack")) - {"pgd", "rdga", "metattack"}):
        yield [f"{name} on bbrw-gcn", *run_both_ways(folder, dataset, name, f"bbrw-gcn:epochs={epochs}")]
    for name, kind in ("pgd", {"scope": "global"}), ("metattack:rounds=5", {"stage": "poisoning"}):
        times = run_both_ways(folder, dataset, name, f"bbrw-gcn:epochs={epochs}", budget=0.01, **kind)
        yield [f"{name} on bbrw-gcn, global, 1%", *times]

    store, defenses = folder / "store", [f"{name}:epochs={epochs}" for name in ("mlp", "gcn", "bbrw-gcn")]
    options = {"attack": "rdga", "defense": defenses, "dataset": dataset, "splits": 2, "targets": 100}
    robench.run(**options, store=store, quiet=True)
    again = [
        "run",
        "--attack",
        "rdga",
        "--dataset",
        dataset,
        "--splits",
        2,
        "--targets",
        100,
        "--store",
        store,
    ]
    again += [word for name in defenses for word in ("--defense", name)]

    def build_board():
        Site.plan(folder / "python-board", Store(store).cells(), published_folder()).write()

    chores = {
        "loading": (["check", "--dataset", dataset], lambda: robench.load_dataset(dataset)),
        "a stored run": (again, lambda: robench.run(**options, store=store, quiet=True)),
        "export": (["export", "--store", store], lambda: render_outcomes(Store(store).cells(), "json")),
        "report": (["report", "--store", store], lambda: str(Results(Store(store).cells()))),
        "leaderboard": (["leaderboard", "--store", store, "--out", folder / "board"], build_board),
    }
    for name, (words, function) in chores.items():
        seconds, memory = command(*words)
        yield [name, seconds, call(function)[0], None, None, None, memory]


def workers(folder):
    words = ["run", "--attack", "auto", "--defense", "bbrw-gcn", "--splits", 8, "--targets", 100]
    one, two = (command(*words, "--jobs", jobs, "--store", folder / str(jobs))[0] for jobs in (1, 2))
    print(f"One worker: {one:.0f} s. Two: {two:.0f} s, or {one / two:.2f} times the throughput.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", action="append")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--workers", action="store_true")
    args = parser.parse_args()
    headers = ["case", "command, s", "Python, s", "fit, s", "attack, s", "targets broken", "peak MB"]
    for dataset in [None] if args.workers else args.dataset or GRAPHS:
        with tempfile.TemporaryDirectory() as folder:
            if args.workers:
                return workers(Path(folder))
            rows = list(measure(dataset, args.epochs, Path(folder)))
        print(f"{dataset}\n\n{tabulate(rows, headers, 'github', floatfmt='.2f')}\n", flush=True)
    return None


if __name__ == "__main__":
    main()
