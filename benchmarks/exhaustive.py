"""Compare `auto` with trying every legal set of flips.

python benchmarks/exhaustive.py small [--graphs 3]    # one and two flips, every defense
python benchmarks/exhaustive.py cora-ml               # one flip, gcn and bbrw-gcn, 20 targets
"""

import argparse

import numpy as np
from subjects import subject
from tabulate import tabulate

from robench.core import registry
from robench.core.model import rows_of
from robench.graph.moves import Moves
from robench.graph.pattern import Pattern
from robench.runner.certificates import survives_every_flip


def breakable(victim, threat, targets):
    """By budget (one flip, then two) and target: whether any legal set breaks it.

    Each attacked graph is a whole copy in one disjoint union, so no receptive field is involved.
    """
    nodes, labels = victim.graph.num_nodes, victim.graph.labels[targets]
    links = np.argwhere(np.triu(np.ones((nodes, nodes)), 1) if threat.paired else 1 - np.eye(nodes))
    first, second = np.triu_indices(len(links))
    sets = Moves(np.arange(len(first) + 1) * 2, links[np.stack([first, second], 1).ravel()], threat.paired)
    sets = sets.distinct(nodes)
    wrong = whole_copies(victim, threat, sets)[:, targets] != labels
    legal = np.stack([threat.allows(np.full(len(links), target), *links.T) for target in targets], 1)
    wrong &= legal[first] & legal[second]
    return np.stack([wrong[first == second].any(0), wrong.any(0)])


def whole_copies(victim, threat, sets, batch=400):
    """Every node's prediction under each set of moves."""
    graph, predictions = victim.graph, []
    nodes, clean = graph.num_nodes, graph.adj.to_dense().numpy() > 0
    for start in range(0, len(sets), batch):
        some = sets.take(np.arange(start, min(start + batch, len(sets))))
        copies, (u, v) = np.repeat(clean[None], len(some), 0), some.pairs.T
        copies[some.owners, u, v] = ~(clean[u, v] | clean[v, u] & threat.paired)
        if threat.paired:
            copies[some.owners, v, u] = copies[some.owners, u, v]
        copy, *ends = np.nonzero(copies)
        union = Pattern.of_links(np.stack(ends, 1) + nodes * copy[:, None], nodes * len(some))
        everyone = np.arange(union.size)
        predictions.append(victim.model.estimate(union, everyone, rows_of(everyone % nodes)).argmax(1))
    return np.concatenate(predictions).reshape(len(sets), nodes)


def small_graph(seed, nodes=18):
    return (
        f"synthetic:nodes={nodes},links={3 * nodes // 2},classes=3,homophily=0.6,reciprocity=0.2,seed={seed}"
    )


def compare_small(defense, dataset, threat):
    """How many pairs of a target and a budget are breakable, and how many of those `auto` breaks."""
    case = subject(dataset, defense)
    targets = case.correct(np.arange(case.graph.num_nodes))
    possible = breakable(case.victim(), case.threat(threat), targets)
    broken = ~case.attack("auto", targets, np.array([[1], [2]]).repeat(len(targets), 1), threat).held
    if (broken & ~possible).any():
        raise RuntimeError(f"auto broke a target of {defense} that the enumeration calls unbreakable")
    return np.array([possible.sum(), broken.sum()])


def compare_single_flips(defense, dataset, count=20):
    case = subject(dataset, defense)
    targets, victim = case.correct(case.pool)[:count], case.victim()
    possible = [not survives_every_flip(victim, case.threat(), target) for target in targets]
    return sum(possible), (~case.attack("auto", targets, np.ones((1, count), int)).held).sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--defense", action="append")
    parser.add_argument("--threat", default="rdga")
    parser.add_argument("--graphs", type=int, default=3)
    args = parser.parse_args()
    if args.dataset == "small":
        graphs = [small_graph(seed) for seed in range(args.graphs)]
        names = args.defense or registry.names("defense")
        rows = [[name, *sum(compare_small(name, graph, args.threat) for graph in graphs)] for name in names]
    else:
        rows = [
            [name, *compare_single_flips(name, args.dataset)] for name in args.defense or ["gcn", "bbrw-gcn"]
        ]
    print(tabulate(rows, ["defense", "breakable", "broken by auto"], "github"))


if __name__ == "__main__":
    main()
