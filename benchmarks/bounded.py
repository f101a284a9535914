"""Choose the `bound` of distilled-bounded on validation nodes, beside its baselines.

python benchmarks/bounded.py [--dataset cora-ml citeseer] [--splits 10]

Half of each split's validation nodes are scored, and are held out of training as the pool is.
"""

import argparse
from collections import defaultdict

import numpy as np
import torch
from tabulate import tabulate

from robench.core.registry import resolve
from robench.core.training import fit
from robench.data.load import load_dataset
from robench.data.splits import make_split, moved_to_test, target_pool, training_graph
from robench.runner.tuned import shipped_choices

BOUNDS = 0.125, 0.25, 0.5, 1, 2, 4
RATES = 0.25, 0.5, 1
THREATS = {"locked": "rdga", "unlocked": "rdga-partial:mask_rate=0"}
ALLOWANCE = 3  # points of certified accuracy, with nothing locked, that may be traded for clean accuracy


def scores(model, graph, nodes):
    """Clean accuracy, then certified accuracy by threat and rate."""
    with torch.no_grad():
        h = model.encode(graph.x)
        correct = model(h, graph.adj).argmax(1).numpy()[nodes] == graph.labels[nodes]
        row = [correct.mean()]
        for name in THREATS.values():
            threat = resolve("threat", name).build().bind(graph, 0)
            for rate in RATES:
                budgets = np.ceil(rate * graph.degrees[nodes]).astype(np.int64)
                proved = model.certify(h, graph.adj, nodes, budgets, threat)
                row.append(np.nan if proved is None else (correct & proved).mean())
    return 100 * np.array(row)


def measure(data, index):
    graph = data.graph
    split = make_split(graph, data.default_split, 0, index)
    scored = np.random.default_rng(index).permutation(split.val)[: len(split.val) // 2]
    held_out, split = np.union1d(target_pool(split, 0, index), scored), moved_to_test(split, scored)
    shown, tuned = training_graph(graph, split, held_out), shipped_choices(graph.digest)

    def fitted(name, settings_of):
        method = resolve("defense", name).with_defaults(tuned.get(settings_of, {}))
        return fit(lambda: method.build(graph.num_features, graph.num_classes), shown, split, index)

    for name in "appnp", "distilled-out-hop":
        yield name, scores(fitted(name, name), graph, scored)
    model = fitted("distilled-bounded", "distilled-mlp")
    yield "distilled-mlp", scores(model.student, graph, scored)
    for bound in BOUNDS:
        model.bound = bound  # training never reads it
        yield bound, scores(model, graph, scored)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", nargs="+", default=["cora-ml", "citeseer"])
    parser.add_argument("--splits", type=int, default=10)
    args = parser.parse_args()
    torch.set_num_threads(1)
    columns = [f"{threat} {rate:.0%}" for threat in THREATS for rate in RATES]
    costs = defaultdict(list)
    for dataset in args.dataset:
        data = load_dataset(dataset)
        splits = [dict(measure(data, index)) for index in range(args.splits)]
        rows = []
        for name in splits[0]:
            own = np.array([split[name] for split in splits])
            gains = own - [split["distilled-mlp"] for split in splits]
            cells = ["no proof" if np.isnan(mean) else f"{mean:.1f}" for mean in own.mean(0)]
            error = gains[:, 0].std() / np.sqrt(max(args.splits - 1, 1))
            gain = f"{gains[:, 0].mean():+.1f} ± {error:.1f}"
            rows.append([f"bound={name}" if name in BOUNDS else name, cells[0], gain, *cells[1:]])
            costs[name].append(-gains[:, -len(RATES) :].mean())
        print(tabulate(rows, [dataset, "clean", "gain", *columns], "github", disable_numparse=True), "\n")
    chosen = max((bound for bound in BOUNDS if max(costs[bound]) <= ALLOWANCE), default=0)
    print(f"The largest bound within {ALLOWANCE} points of distilled-mlp, unlocked and on average: {chosen}")


if __name__ == "__main__":
    main()
