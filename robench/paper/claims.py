"""Each of the paper's claims, as comparisons that the results can bear out or not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from robench.paper import masks
from robench.paper.evidence import Accuracy, BestOf, Comparison
from robench.paper.measurements import Measurements
from robench.paper.runs import (
    ATTACKS,
    CITESEER,
    CORA,
    MODES,
    PGD,
    TRANSFER,
    Run,
    biased_gcn,
    percent,
    without_loops,
)

_GRAPHS = {CORA: "Cora-ML", CITESEER: "Citeseer"}
_BACKBONES = ("gcn", "appnp", "soft-median")


@dataclass(frozen=True)
class Claim:
    """`test` says what is compared, and `parts` which tables and figures hold the cells."""

    title: str
    test: str
    parts: tuple[str, ...]
    comparisons: Callable[[Measurements], Iterator[Comparison]]
    attacks: tuple[str, ...] = tuple(ATTACKS)


def _at_full_budget(graph: str, defense: str) -> Accuracy:
    return Accuracy(Run(graph, defense), (1.0,))


def _directed_fall(data: Measurements) -> Iterator[Comparison]:
    for graph, name in _GRAPHS.items():
        for defense in "dgcn", "digcn", "magnet":
            pair = _at_full_budget(graph, "mlp"), _at_full_budget(graph, defense)
            yield Comparison(f"{name}: mlp > {defense}", *pair)


def _out_walks_deceive(data: Measurements) -> Iterator[Comparison]:
    for name in "gcn-rw-out", "appnp-rw-out":
        for defense in name, without_loops(name):
            run = Run(CORA, defense, mode=TRANSFER)
            pair = Accuracy(run, (1.0,)), Accuracy(run, (0.0,))
            yield Comparison(f"{defense}: transfer ≈ unattacked", *pair, same=True)
            pair = _at_full_budget(CORA, "mlp"), _at_full_budget(CORA, defense)
            yield Comparison(f"{defense}: mlp > adaptive", *pair)


def _bbrw_improves(data: Measurements) -> Iterator[Comparison]:
    for graph, name in _GRAPHS.items():
        for backbone in _BACKBONES:
            for mode in MODES:
                biased, plain = (Accuracy(Run(graph, d, mode=mode)) for d in (f"bbrw-{backbone}", backbone))
                yield Comparison(f"{name}, {mode}: bbrw-{backbone} > {backbone}", biased, plain)


def _bbrw_beats_mlp(data: Measurements) -> Iterator[Comparison]:
    for graph, name in _GRAPHS.items():
        for backbone in _BACKBONES:
            pair = _at_full_budget(graph, f"bbrw-{backbone}"), _at_full_budget(graph, "mlp")
            yield Comparison(f"{name}: bbrw-{backbone} > mlp", *pair)


def _best_beta_is_inside(data: Measurements) -> Iterator[Comparison]:
    for graph, name in _GRAPHS.items():
        runs = {beta: Run(graph, biased_gcn(beta)) for beta in data.scale.swept_betas}
        inside = BestOf([run for beta, run in runs.items() if 0.5 < beta < 1])
        below = BestOf([run for beta, run in runs.items() if beta <= 0.5])
        yield Comparison(f"{name}: best β inside > best β up to 0.5", inside, below)
        yield Comparison(f"{name}: best β inside > β = 1", inside, Accuracy(runs[1.0]))


def _masks_protect(data: Measurements) -> Iterator[Comparison]:
    rates = max(data.scale.mask_rates), min(data.scale.mask_rates)
    for reading in masks.READINGS:
        most, least = (Accuracy(reading.best_run(rate, data), (masks.BUDGET,)) for rate in rates)
        yield Comparison(f"{reading.name}: {' > '.join(map(percent, rates))}", most, least)


def _threats_agree(data: Measurements) -> Iterator[Comparison]:
    for defense in "gcn", "magnet-undirected":
        uga, rdga = (Accuracy(Run(CORA, defense, threat=threat, mode=TRANSFER)) for threat in ("uga", "rdga"))
        yield Comparison(f"{defense}: UGA ≈ RDGA", uga, rdga, same=True)


CLAIMS = (
    Claim(
        "Directed GNNs are not robust",
        "Each falls below the MLP under adaptive attack at 100%. The paper tried only transfer attacks.",
        ("table-3", "table-4"),
        _directed_fall,
    ),
    Claim(
        "RW-out looks safe under transfer and fails under adaptive attack",
        "At 100% on Cora-ML, under either self-loop rule, transfer leaves its accuracy as it was and the "
        "adaptive attack takes it below the MLP.",
        ("table-2",),
        _out_walks_deceive,
    ),
    Claim(
        "BBRW improves every backbone",
        "Accuracy averaged over the three budgets is higher with BBRW than without.",
        ("table-3", "table-4"),
        _bbrw_improves,
    ),
    Claim(
        "BBRW beats the MLP at 100%",
        "Under adaptive attack. The paper says this of most BBRW variants, not all, and gives Cora-ML as its "
        "example.",
        ("table-3", "table-4"),
        _bbrw_beats_mlp,
    ),
    Claim(
        "The best β lies between 0.5 and 1",
        "Adaptive accuracy of bbrw-gcn, averaged over the three budgets. Each split is scored at the β that "
        "is best on the other splits.",
        ("figure-4", "figure-5"),
        _best_beta_is_inside,
        attacks=(PGD,),
    ),
    Claim(
        "Protection grows with the mask rate",
        "At its best β, bbrw-soft-median is more accurate at the highest rate than at the lowest.",
        ("table-5",),
        _masks_protect,
    ),
    Claim(
        "UGA and RDGA are the same for undirected models",
        "Accuracy under transfer, averaged over the three budgets.",
        ("table-1",),
        _threats_agree,
    ),
)
