"""Time the same runs on one CPU core and on a GPU, in one process.

python benchmarks/devices.py [--dataset NAME ...] [--defense NAME ...] [--device cuda ...]
"""

import argparse
import tempfile

import plugins  # noqa: F401
from tabulate import tabulate

import robench

GRAPHS = ["cora-ml", "synthetic:nodes=170000,seed=7"]
CASES = {
    "rdga": {"attack": "rdga", "targets": 100, "budget": 1},
    "global pgd": {"attack": "pgd", "scope": "global", "budget": 0.01},
}


def measure(dataset, defense, device):
    """Seconds for the fit and for each case, and the accuracy that each case leaves."""
    with tempfile.TemporaryDirectory() as store:
        shared = {"defense": f"{defense}:epochs=30", "dataset": dataset, "splits": 1, "device": device}
        shared |= {"setting": "transductive", "store": store, "in_process": True, "quiet": True}
        rows = [robench.run(**case, **shared).records()[0] for case in CASES.values()]
    return [rows[0]["fit_seconds"]] + [
        x for row in rows for x in (row["attack_seconds"], 100 * row["accuracy"])
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for option in "--dataset", "--defense", "--device":
        parser.add_argument(option, action="append")
    args, rows = parser.parse_args(), []
    for defense in args.defense or ["gcn", "bbrw-gcn", "appnp", "pyg-sage"]:
        for device in args.device or ["cpu", "cuda"]:
            measure("synthetic:nodes=400", defense, device)  # loads kernels and starts the device
            rows += [
                [data, defense, device, *measure(data, defense, device)] for data in args.dataset or GRAPHS
            ]
    headers = [
        "graph",
        "defense",
        "device",
        "fit, s",
        *(x for case in CASES for x in (f"{case}, s", "accuracy")),
    ]
    print(tabulate(sorted(rows), headers, "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
