"""What each defense costs beside bbrw-gcn: one fit, and rdga at 100% on targets that survive it.

python benchmarks/costs.py [--defense gcn ...] [--dataset cora-ml]
"""

import argparse
import time

import numpy as np
import plugins  # noqa: F401
from subjects import subject
from tabulate import tabulate

from robench.core import registry

TARGETS = 100


def measure(dataset, name, epochs=None):
    case = subject(dataset, name, epochs)
    start = time.process_time()
    _ = case.defense
    fitted = time.process_time() - start
    targets = case.correct(case.pool)
    held = case.attack("pgd", targets, case.budgets(targets, 1)).held[0]
    survivors = targets[held & (case.graph.degrees[targets] > 0)]
    if not len(survivors):
        return fitted, np.nan, f"{len(targets)} of {len(targets)}"
    # Repeats fill the batch, so that the set-up weighs the same for a defense with few survivors.
    survivors = np.resize(survivors, TARGETS)
    seconds = case.attack("pgd", survivors, case.budgets(survivors, 1)).seconds
    return fitted, 1e3 * seconds / TARGETS, f"{(~held).sum()} of {len(targets)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--defense", action="append")
    parser.add_argument("--dataset", default="cora-ml")
    args = parser.parse_args()
    measure(args.dataset, "soft-median", epochs=2)  # loads the compiled kernels
    names = args.defense or [name for name in sorted(registry.names("defense")) if "pyg" not in name]
    names = dict.fromkeys(["gcn", "bbrw-gcn", *names])  # gcn first, or it is fitted untimed as a surrogate
    costs = {name: measure(args.dataset, name) for name in names}
    base_fit, base_attack, _ = costs["bbrw-gcn"]
    rows = [
        [name, fit, fit / base_fit, *([None] * 2 if np.isnan(ms) else [ms, ms / base_attack]), broken]
        for name, (fit, ms, broken) in costs.items()
    ]
    headers = ["defense", "fit, s", "× bbrw-gcn", "ms a survivor", "× bbrw-gcn", "broken"]
    print(tabulate(rows, headers, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
