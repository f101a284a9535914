"""Time targets of degree 10 at 3,000 and at 170,000 nodes, at 100% budget, each case in a process of its own.

python benchmarks/scale.py [--defense gcn ...] [--epochs 30]
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import plugins  # noqa: F401
from subjects import subject
from tabulate import tabulate

SIZES = 3_000, 170_000
TARGETS = 100


def measure(nodes, defense, epochs):
    case = subject(f"synthetic:nodes={nodes}", defense, epochs)
    start = time.process_time()
    victim, degrees = case.victim(), case.graph.degrees
    fitted = time.process_time() - start
    test = case.split.test[victim.predictions[case.split.test] == case.graph.labels[case.split.test]]
    targets = test[np.argsort(np.abs(degrees[test] - 10), kind="stable")[:TARGETS]]
    row = [defense, nodes, fitted]
    for attack in "pgd", "auto":
        # The first run also ranks the far ends, sets up the surrogate and checks the fields.
        first, again = (
            case.attack(attack, targets, case.budgets(targets, 1), victim=victim) for _ in range(2)
        )
        row += [
            max(first.seconds - again.seconds, 0),
            1e3 * again.seconds / len(targets),
            int((~again.held).sum()),
        ]
    hub = np.array([np.argmax(degrees * (victim.predictions == case.graph.labels))])
    row += [degrees[hub[0]], case.attack("auto", hub, case.budgets(hub, 0.25, 0.5, 1), victim=victim).seconds]
    return [*row, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--defense", action="append")
    parser.add_argument("--epochs", type=int, default=30)
    args = parser.parse_args()
    cases = [(nodes, name) for name in args.defense or ["gcn", "bbrw-gcn", "pyg-sage"] for nodes in SIZES]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        rows = [pool.submit(measure, *case, args.epochs).result() for case in cases]
    attacks = [
        f"{name} {part}" for name in ("rdga", "auto") for part in ("set-up, s", "ms", f"broken of {TARGETS}")
    ]
    headers = ["defense", "nodes", "fit, s", *attacks, "top degree", "auto on it, s", "peak MB"]
    print(tabulate(rows, headers, "github", floatfmt=".1f", intfmt=","))


if __name__ == "__main__":
    main()
