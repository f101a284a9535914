"""The paper's protocol, and the cells that its tables and figures are made of."""

from dataclasses import dataclass, replace

from robench.runner.options import RATES, ProtocolOptions

CORA, CITESEER = "cora-ml", "citeseer"
PGD, AUTO = "pgd", "auto"
ATTACKS = {PGD: "PGD", AUTO: "auto"}
ADAPTIVE, TRANSFER = "adaptive", "transfer"
MODES = (TRANSFER, ADAPTIVE)


@dataclass(frozen=True, order=True)
class Run:
    """One cell to compute. `graph` is the paper's name for the data, whatever stands in for it."""

    graph: str
    defense: str
    attack: str = PGD
    threat: str = "rdga"
    mode: str = ADAPTIVE
    budgets: tuple[float, ...] = RATES


@dataclass(frozen=True)
class Scale:
    """How large a reproduction is. `datasets` gives the data set that plays each of the paper's graphs."""

    datasets: dict[str, str]
    options: ProtocolOptions
    swept_betas: tuple[float, ...]
    mask_rates: tuple[float, ...]
    mask_betas: tuple[float, ...]  # those that Table 5 picks its best from


FULL = Scale(
    datasets={CORA: CORA, CITESEER: CITESEER},
    options=ProtocolOptions(splits=10, targets=20, split="per-class", setting="transductive"),
    swept_betas=tuple(step / 10 for step in range(11)),
    mask_rates=(0.5, 0.6, 0.7, 0.8, 0.9, 1.0),
    mask_betas=(0.6, 0.7, 0.8, 0.9),
)
QUICK = Scale(
    datasets={CORA: "synthetic:nodes=200,classes=3", CITESEER: "synthetic:nodes=200,classes=3,links=300"},
    options=replace(FULL.options, splits=2, targets=5, split="ratio"),
    swept_betas=(0.0, 0.3, 0.5, 0.7, 1.0),
    mask_rates=(0.5, 1.0),
    mask_betas=(0.7, 0.8),
)


def percent(rate: float) -> str:
    return f"{100 * rate:g}%"


def biased_gcn(beta: float) -> str:
    """The two ends go by their own names, so that they share their cells with Table 2."""
    return {0.0: "gcn-rw-in", 1.0: "gcn-rw-out"}.get(beta, f"bbrw-gcn:beta={beta}")


def without_loops(defense: str) -> str:
    """A random-walk model under the other self-loop rule. Other models have only one."""
    return f"{defense}:self_loops=dangling" if "-rw-" in defense else defense
