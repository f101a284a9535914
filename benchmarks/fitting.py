"""Time fitting a GCN beside DeepRobust and a stock PyG loop, and time DeepRobust's dense PGD attack.

python benchmarks/fitting.py [--epochs 200] [--steps 3]

Each loop has 64 hidden units and one thread, and scores the validation nodes in every epoch.
"""

import argparse
import time

import numpy as np
import scipy.sparse as sp
import torch
from subjects import subject
from tabulate import tabulate
from torch_geometric.nn import GCN as PygGCN

from robench import from_deeprobust  # noqa: F401  (lets DeepRobust load)
from robench.graph.features import as_dense

# isort: split
from deeprobust.graph.defense import GCN as DeepRobustGCN
from deeprobust.graph.global_attack import PGDAttack


def timed(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def fit_pyg(graph, split, matrix, epochs):
    x, links = as_dense(graph.x), torch.from_numpy(np.stack(matrix.nonzero())).long()
    model = PygGCN(graph.num_features, 64, 2, graph.num_classes, dropout=0.5, cached=True)
    optimiser, best = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4), (-1, None)
    for _ in range(epochs):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(
            model.train()(x, links)[split.train], graph.y[split.train]
        ).backward()
        optimiser.step()
        with torch.no_grad():
            predictions = model.eval()(x, links).argmax(1).numpy()
        best = max(
            best, ((predictions == graph.labels)[split.val].mean(), predictions), key=lambda kept: kept[0]
        )
    return best[1]


def fit_deeprobust(graph, split, matrix, epochs):
    model = DeepRobustGCN(graph.num_features, 64, graph.num_classes, device="cpu")
    features = sp.csr_matrix(graph.features)
    model.fit(features, matrix, graph.labels, split.train, split.val, train_iters=epochs, patience=epochs)
    return model


def deeprobust_step_seconds(model, graph, matrix, target, steps):
    attack = PGDAttack(model, graph.num_nodes, device="cpu")
    attack.random_sample = lambda *_: None  # only the gradient steps are timed
    problem = graph.features.toarray(), matrix.toarray(), graph.labels, [target], int(graph.degrees[target])
    return timed(lambda: attack.attack(*problem, epochs=steps))[0] / steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cora-ml")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--steps", type=int, default=3)
    args = parser.parse_args()
    torch.manual_seed(0)
    subject(args.dataset, "gcn:epochs=1").victim()  # loads the compiled kernels
    case = subject(args.dataset, f"gcn:lr=0.01,epochs={args.epochs},patience={args.epochs}")
    graph, split = case.graph, case.split
    matrix = sp.csr_matrix(graph.adj.to_scipy().maximum(graph.adj.T.to_scipy()))
    fit_pyg(graph, split, matrix, 1)  # loads torch's optimisers

    ours = timed(lambda: case.defense)[0]
    theirs, model = timed(lambda: fit_deeprobust(graph, split, matrix, args.epochs))
    fits = {
        "robench": (ours, case.victim().predictions),
        "DeepRobust": (theirs, model.predict().argmax(1).numpy()),
        "PyG": timed(lambda: fit_pyg(graph, split, matrix, args.epochs)),
    }
    rows = [
        [name, seconds, seconds / ours, 100 * (predictions == graph.labels)[split.test].mean()]
        for name, (seconds, predictions) in fits.items()
    ]
    print(tabulate(rows, ["fit", "seconds", "× ours", "test accuracy"], "github", floatfmt=".2f"))
    step = deeprobust_step_seconds(model, graph, matrix, case.correct(case.pool)[0], args.steps)
    print(f"\nDeepRobust's PGDAttack: {step:.1f} s a step on one target, over {args.steps} of its 200 steps")


if __name__ == "__main__":
    main()
