"""Time `rdga` and `auto` beside PyG's PRBCDAttack: the same weights and budgets, one thread each.

python benchmarks/peers.py [--defense gcn ...] [--dataset cora-ml] [--peer-targets 8]
"""

import argparse
import resource
import statistics
import time

import numpy as np
import torch
from pyg_twins import Twin
from subjects import subject
from tabulate import tabulate
from torch_geometric.contrib.nn import PRBCDAttack

from robench.graph.features import as_dense
from robench.graph.moves import Moves

PEERS = {
    "stock peer": (False, {"block_size": 10_000}),
    "tuned peer": (True, {"block_size": 50_000, "epochs": 25, "epochs_resampling": 20}),
}


def run_peer(case, targets, cached, options):
    """Seconds a target, and for each target whether it fell to all the flips and to the legal ones."""
    graph, victim = case.graph, case.victim()
    twin, links = Twin(case.defense, case.name, cached).eval(), torch.from_numpy(graph.links.T.copy())
    x = victim.model.encoding if cached else as_dense(graph.x)
    np.testing.assert_allclose(twin(x, links).detach(), victim.logits, atol=1e-4)
    attack = PRBCDAttack(twin, is_undirected=False, log=False, **options)
    torch.manual_seed(0)
    start = time.process_time()
    flips = [
        attack.attack(x, links, graph.y, int(graph.degrees[target]), torch.tensor([target]))[1].T.numpy()
        for target in targets
    ]
    seconds = (time.process_time() - start) / len(targets)

    moves = Moves.of(flips)
    moves = moves.where(moves.pairs[:, 0] != moves.pairs[:, 1])
    pairs, own = moves.pairs.copy(), moves.pairs[:, 0] == targets[moves.owners]
    if not case.name.startswith("bbrw"):
        # The peer has no mask. To an undirected model a new out-link is as good as the legal in-link.
        mirrored = own & (graph.pattern.find(*pairs.T) < 0)
        pairs[mirrored], own = pairs[mirrored, ::-1], own & ~mirrored
    legal = Moves(moves.ptr, pairs).where(~own).distinct(graph.num_nodes)
    fell = [
        victim.exact_logits(targets, answer).argmax(1) != graph.labels[targets] for answer in (moves, legal)
    ]
    return seconds, *fell


def run_ours(case, attack, targets, repeats):
    """The median seconds a target, with set-up and scoring, and whether each target fell."""
    allowed = case.budgets(targets, 1)
    case.attack(attack, targets[:10], allowed[:, :10])  # loads the compiled kernels
    runs = [case.attack(attack, targets, allowed) for _ in range(repeats)]
    return statistics.median(run.seconds for run in runs) / len(targets), ~runs[0].held[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--defense", action="append", choices=["gcn", "bbrw-gcn", "appnp"])
    parser.add_argument("--dataset", default="cora-ml")
    parser.add_argument("--peer-targets", type=int, default=8)
    args = parser.parse_args()
    rows = []
    for name in args.defense or ["gcn", "bbrw-gcn", "appnp"]:
        case = subject(args.dataset, name)
        targets = case.correct(case.pool)
        targets = targets[case.graph.degrees[targets] > 0]
        few = targets[: args.peer_targets]
        peers = {label: run_peer(case, few, *settings) for label, settings in PEERS.items()}
        stock, legal = peers["stock peer"][0], np.any([peer[2] for peer in peers.values()], 0)
        for label, (seconds, fell, fell_legally) in peers.items():
            broken = f"{fell_legally.sum()} of {len(few)} ({fell.sum()} unmasked)"
            rows.append([name, label, 1e3 * seconds, stock / seconds, broken, None, None])
        for label, attack, repeats in ("rdga", "pgd", 5), ("auto", "auto", 1):
            seconds, fell = run_ours(case, attack, targets, repeats)
            hardest = 1e3 * run_ours(case, attack, targets[~fell], repeats)[0] if not fell.all() else None
            missed = int((legal & ~fell[: len(few)]).sum())
            rows.append(
                [name, label, 1e3 * seconds, stock / seconds, f"{fell.sum()} of {len(fell)}", missed, hardest]
            )
    headers = [
        "defense",
        "search",
        "ms a target",
        "× stock",
        "broken",
        "peers' breaks missed",
        "ms a survivor",
    ]
    print(tabulate(rows, headers, "github", floatfmt=("", "", ",.2f", ",.0f", "", "", ",.2f")))
    print(
        f"\nPeak memory, peers included: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB"
    )


if __name__ == "__main__":
    main()
