"""Count the targets that `auto` leaves standing and something else breaks, at 25, 50 and 100%.

    python benchmarks/strength.py others [--defense NAME ...]    # all our other attacks together
    python benchmarks/strength.py effort [--defense NAME ...]    # auto at ten times the effort
    python benchmarks/strength.py masked                         # a GCN that hides its link gradient

Each row is printed as it is finished, so a long run can be made a few defenses at a time.
"""

import argparse

import numpy as np
from subjects import subject

from robench.core import registry
from robench.core.victim import Victim
from robench_attacks.auto import Auto, Stage, if_misled, resumed, transfer, transfer_by_rival
from robench_attacks.candidates import EVERY_NODE
from robench_attacks.evolution import Evolution
from robench_attacks.greedy import Greedy
from robench_attacks.pgd import PGD
from robench_defenses.gcn import GCN

RATES = 0.25, 0.5, 1
OTHERS = [
    "pgd",
    "greedy",
    "evolution",
    "fga",
    "prbcd",
    "nettack",
    "nettack:variant=influencer",
    "dice",
    "random",
]
HARDEST = ["bbrw-gcn", "appnp", "jaccard-gcn", "bbrw-soft-median"]


class Tenfold(Auto):
    """Ten times `auto`'s steps, trials and generations, and a greedy search with every node as a far end."""

    def stages(self):
        everywhere = Greedy(trials=160, rivals=2, swaps=2, direct=EVERY_NODE, indirect=EVERY_NODE)
        return [
            Stage("pgd", PGD(steps=200, samples=100, rivals=6).improve),
            Stage("greedy", Greedy(trials=160, rivals=2, swaps=0, direct=8, indirect=4).improve),
            Stage("transfer", transfer),
            Stage("transfer", if_misled(transfer_by_rival)),
            Stage("evolution", resumed(Evolution(generations=40, genes=640).evolve)),
            Stage("greedy", Greedy(trials=320, rivals=6, swaps=2).improve, 0.4),
            Stage("greedy", one_by_one(everywhere.improve), 0.4),
            Stage("greedy", Greedy(trials=400, rivals=2).branch, 0.2),
            Stage("evolution", Evolution(generations=120).improve, 0.2),
            Stage("greedy", Greedy(trials=960, rivals=2, swaps=4, direct=2048, indirect=96).improve, 0.2),
        ]


def one_by_one(improve):
    return lambda best, live: [improve(best, target) for target in live[:, None]]


class Detached(GCN):
    def forward(self, h, adj):
        return super().forward(h, adj.with_values(adj.values.detach()))


class Rounded(GCN):
    def forward(self, h, adj):
        return super().forward(h, adj.with_values(adj.values.round()))


def missed(case, targets, attacks):
    """`auto`'s result, and by attack and budget how many of its survivors that attack breaks."""
    allowed, victim = case.budgets(targets, *RATES), case.victim()
    auto = case.attack("auto", targets, allowed, victim=victim)
    survivors = np.flatnonzero(auto.held[0])
    retried = np.maximum.accumulate(np.where(auto.held, allowed, 0))[:, survivors]  # no search past a break
    found = [case.attack(attack, targets[survivors], retried, victim=victim).held for attack in attacks]
    return auto, auto.held[:, survivors] & ~np.array(found)


def masked(case, targets):
    """For the plain GCN and two with its weights and no link gradient: targets left standing, and flags."""
    for kind in GCN, Detached, Rounded:
        defense = kind(case.graph.num_features, case.graph.num_classes)
        defense.load_state_dict(case.defense.state_dict())
        # The surrogate is another training run, so that transfer does not simply hand over the answer.
        victim = Victim(defense, case.graph, 0, subject(case.dataset, "gcn:hidden=32").victim)
        result = case.attack("auto", targets, case.budgets(targets, *RATES), victim=victim)
        yield kind.__name__, result.held.sum(1), result.flags


def spelled(counts):
    return " / ".join(map(str, counts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=["others", "effort", "masked"])
    parser.add_argument("--defense", action="append")
    parser.add_argument("--dataset", default="cora-ml")
    parser.add_argument("--targets", type=int, default=200)
    args = parser.parse_args()
    targets = subject(args.dataset, "gcn").pool[: args.targets]
    if args.test == "masked":
        print("| model | standing after auto | flags |\n|---|---|---|")
        for name, standing, flags in masked(subject(args.dataset, "gcn"), targets):
            print(f"| {name} | {spelled(standing)} | {', '.join(flags)} |", flush=True)
        return
    attacks = OTHERS if args.test == "others" else [Tenfold()]
    print("| defense | standing after auto | of those, broken | auto's seconds |\n|---|---|---|---|")
    for name in args.defense or (registry.names("defense") if args.test == "others" else HARDEST):
        auto, broken = missed(subject(args.dataset, name), targets, attacks)
        finders = [attack for attack, found in zip(attacks, broken, strict=True) if found.any()]
        by = f" ({', '.join(finders)})" if finders and args.test == "others" else ""
        row = [name, spelled(auto.held.sum(1)), spelled(broken.any(0).sum(1)) + by, f"{auto.seconds:.0f}"]
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
