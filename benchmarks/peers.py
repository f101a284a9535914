"""Time our attacks beside PyG's PRBCDAttack at 100% budget: the same weights, one thread each.

python benchmarks/peers.py [--defense gcn ...] [--dataset cora-ml] [--peer-targets 8]
"""

import argparse
import resource
import statistics
import time

import numpy as np
import plugins  # noqa: F401
import torch
from pyg_twins import Twin
from subjects import subject
from tabulate import tabulate
from torch_geometric.contrib.nn import PRBCDAttack

from robench.graph.features import as_dense
from robench.graph.moves import Moves

DEFENSES = ["gcn", "bbrw-gcn", "appnp", "pyg-gcn"]
PEERS = {
    "stock peer": (False, {"block_size": 10_000}),
    "tuned peer": (True, {"block_size": 50_000, "epochs": 25, "epochs_resampling": 20}),
}


def run_peer(case, targets, cached, options):
    """Seconds a target, and for each target whether it fell to all the flips and to the legal ones."""
    graph, victim, links = case.graph, case.victim(), torch.from_numpy(case.graph.links.T.copy())
    model = case.defense.model if case.name == "pyg-gcn" else Twin(case.defense, case.name, cached).eval()
    x = victim.model.encoding if cached else as_dense(graph.x)
    np.testing.assert_allclose(model(x, links).detach(), victim.logits, atol=1e-4)
    attack = PRBCDAttack(model, is_undirected=False, log=False, **options)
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
    if case.name in ("gcn", "appnp"):
        # The peer has no mask. To an undirected model a new out-link is as good as the legal in-link.
        mirrored = own & (graph.pattern.find(*pairs.T) < 0)
        pairs[mirrored], own = pairs[mirrored, ::-1], own & ~mirrored
    legal = Moves(moves.ptr, pairs).where(~own).distinct(graph.num_nodes)
    fell = [victim.exact_logits(targets, made).argmax(1) != graph.labels[targets] for made in (moves, legal)]
    return seconds, *fell


def run_ours(case, attack, threat, targets):
    """The median seconds a target, with set-up and scoring, and whether each target fell."""
    allowed = case.budgets(targets, 1)
    case.attack(attack, targets[:10], allowed[:, :10], threat)  # loads the compiled kernels
    runs = [case.attack(attack, targets, allowed, threat) for _ in range(1 if attack == "auto" else 5)]
    return statistics.median(run.seconds for run in runs) / len(targets), ~runs[0].held[0]


def compare(dataset, name, peer_targets):
    case = subject(dataset, name)
    targets = case.correct(case.pool)
    targets = targets[case.graph.degrees[targets] > 0]
    few = targets[:peer_targets]
    kinds = {"stock peer": PEERS["stock peer"]} if name == "pyg-gcn" else PEERS
    peers = {label: run_peer(case, few, *settings) for label, settings in kinds.items()}
    stock = peers["stock peer"][0]
    unmasked, legal = (np.any([peer[column] for peer in peers.values()], 0) for column in (1, 2))
    for label, (seconds, fell, fell_legally) in peers.items():
        broken = f"{fell_legally.sum()} of {len(few)} ({fell.sum()} unlocked)"
        yield name, label, 1e3 * seconds, stock / seconds, broken, None, None

    ours = [("rdga", case, "pgd", "rdga", legal), ("auto", case, "auto", "rdga", legal)]
    if name == "bbrw-gcn":
        ours.append(("pgd, unlocked", case, "pgd", "rdga-partial:mask_rate=0", unmasked))
    if name == "pyg-gcn":
        ours.append(("rdga, hops=3", subject(dataset, "pyg-gcn-hops"), "pgd", "rdga", legal))
    for label, *search, theirs in ours:
        seconds, fell = run_ours(*search, targets)
        survivor = None if fell.all() else 1e3 * run_ours(*search, targets[~fell])[0]
        missed = int((theirs & ~fell[: len(few)]).sum())
        yield name, label, 1e3 * seconds, stock / seconds, f"{fell.sum()} of {len(fell)}", missed, survivor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--defense", action="append", choices=DEFENSES)
    parser.add_argument("--dataset", default="cora-ml")
    parser.add_argument("--peer-targets", type=int, default=8)
    args = parser.parse_args()
    rows = [
        row for name in args.defense or DEFENSES for row in compare(args.dataset, name, args.peer_targets)
    ]
    headers = [
        "defense",
        "search",
        "ms a target",
        "× stock",
        "broken",
        "peers' breaks missed",
        "ms a survivor",
    ]
    print(tabulate(rows, headers, "github", floatfmt=("", "", ",.2f", ",.0f", "", "", ",.1f")))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"\nPeak memory, peers included: {peak:,.0f} MB")


if __name__ == "__main__":
    main()
