"""Global PGD and Metattack beside PyG's and DeepRobust's: symmetrised Cora-ML, uga, 5%, one thread each.

python benchmarks/global_peers.py [--nodes 1000]

PyG attacks the whole graph. DeepRobust's attacks are dense, so they get the first `--nodes` nodes of a
breadth-first search; 0 gives them the whole graph, which takes hours.
"""

import argparse
import math
import sys
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from fitting import DeepRobustGCN, PGDAttack, timed
from pyg_twins import Twin
from scipy.sparse.csgraph import breadth_first_order
from subjects import subject
from tabulate import tabulate
from torch_geometric.contrib.nn import PRBCDAttack

from robench import GlobalProblem
from robench.core import registry
from robench.core.model import Model
from robench.core.training import fit, seeded
from robench.core.victim import Victim
from robench.data.splits import make_split, training_graph
from robench.graph.features import as_dense
from robench.runner.global_scope import search_global

# isort: split
from deeprobust.graph.global_attack import Metattack

REFITS = 5


class Arena:
    """A symmetric graph, one split of it, and a GCN whose test nodes are the targets."""

    def __init__(self, nodes=0):
        self.case = subject("cora-ml", "gcn")
        graph, links = self.case.graph, self.case.graph.adj.to_scipy()
        links = sp.csr_matrix(links.maximum(links.T))
        kept = np.arange(graph.num_nodes)
        if nodes:
            kept = np.sort(breadth_first_order(links, 0, return_predecessors=False)[:nodes])
        self.matrix = links[kept][:, kept]
        links = np.argwhere(self.matrix.toarray())
        self.graph = replace(graph, links=links, features=graph.features[kept], labels=graph.labels[kept])
        self.split = make_split(self.graph, "ratio" if nodes else "per-class", 0, 0)
        self.budget, self.gcn = math.ceil(0.05 * len(links) / 2), self.trained(self.graph, 0)

    def trained(self, graph, seed):
        return fit(self.case.build, training_graph(graph, self.split, self.split.test[:0]), self.split, seed)

    def accuracy(self, graph, poisoned):
        models = [self.trained(graph, seed) for seed in range(REFITS)] if poisoned else [self.gcn]
        right = [Model(model, graph, 0).clean_logits.argmax(1) == graph.labels for model in models]
        return 100 * np.mean(right, axis=0)[self.split.test].mean()

    def ours(self, name):
        threat, split = registry.resolve("threat", "uga").build().bind(self.graph, 0), self.split
        attack, known = registry.resolve("attack", name).build(), training_graph(self.graph, split, []).labels
        victim = Victim(self.gcn, self.graph, 0, lambda: victim)
        problem = GlobalProblem.of(victim, threat, split.test, known, split.train, 0, attack.poisons_only)
        [[moves]] = search_global(attack, problem, np.array([self.budget])).moves
        return self.graph.flipped(threat.changed_links(moves)).links

    def pyg(self, block):
        attack = PRBCDAttack(Twin(self.gcn, "gcn", cached=False).eval(), block_size=block, log=False)
        links, test = torch.from_numpy(self.graph.links.T.copy()), torch.from_numpy(self.split.test)
        return attack.attack(as_dense(self.graph.x), links, self.graph.y, self.budget, test)[0].T.numpy()

    def deeprobust_pgd(self):
        graph, ours = self.graph, self.gcn
        model = DeepRobustGCN(graph.num_features, 64, graph.num_classes, device="cpu")
        weights = ours.first.weight, ours.first_bias, ours.second.weight, ours.second_bias
        model.load_state_dict(dict(zip(model.state_dict(), weights, strict=True)))
        attack = PGDAttack(model, graph.num_nodes, device="cpu")
        features, matrix = sp.csr_matrix(graph.features), self.matrix.toarray()
        attack.attack(features, matrix, graph.labels, self.split.test, self.budget)
        return np.argwhere(attack.modified_adj.numpy())

    def deeprobust_metattack(self):
        graph, split = self.graph, self.split
        linear = {"with_relu": False, "with_bias": False, "device": "cpu"}
        model = DeepRobustGCN(graph.num_features, 16, graph.num_classes, dropout=0, **linear)
        model.output = torch.tensor(Model(self.gcn, graph, 0).clean_logits)  # the same guessed labels as ours
        attack = Metattack(model, graph.num_nodes, lambda_=0, device="cpu")
        problem = sp.csr_matrix(graph.features), self.matrix.toarray(), graph.labels, split.train, split.test
        attack.attack(*problem, self.budget, ll_constraint=False)
        return np.argwhere(attack.modified_adj.numpy())

    def compare(self, searches, poisoned=False):
        """One row a search. The first is ours, and the others' times are divided by its own."""
        graph, first = self.graph, None
        title = f"{graph.num_nodes:,} nodes, {self.budget} flips, {'poisoning' if poisoned else 'evasion'}"
        yield [title, "no attack", self.accuracy(graph, poisoned)]
        for name, search in searches.items():
            with seeded(0), redirect_stdout(sys.stderr):
                seconds, links = timed(search)
            first, attacked = first or seconds, replace(graph, links=np.unique(links, axis=0))
            yield ["", name, self.accuracy(attacked, poisoned), seconds, seconds / first]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    part, whole = Arena(parser.parse_args().nodes), Arena()
    part.ours("pgd:steps=1"), part.ours("metattack:rounds=1")  # loads the compiled kernels
    rows = [
        *whole.compare(
            {
                "`pgd`": lambda: whole.ours("pgd"),
                "`auto`": lambda: whole.ours("auto"),
                "PyG `PRBCDAttack`, block 10,000": lambda: whole.pyg(10_000),
                "PyG `PRBCDAttack`, block 250,000": lambda: whole.pyg(250_000),
            }
        ),
        *part.compare(
            {
                "`pgd`": lambda: part.ours("pgd"),
                "DeepRobust `PGDAttack`": part.deeprobust_pgd,
            }
        ),
        *part.compare(
            {
                "`metattack`": lambda: part.ours("metattack"),
                "DeepRobust `Metattack`": part.deeprobust_metattack,
            },
            poisoned=True,
        ),
    ]
    print(tabulate(rows, ["graph", "attack", "accuracy", "seconds", "× ours"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
