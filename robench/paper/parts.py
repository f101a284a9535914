"""The paper's tables and figures, by the names that `robench reproduce` takes."""

from collections.abc import Iterable

from robench.paper.figures import BetaFigure, LinkFigure
from robench.paper.masks import MaskTable
from robench.paper.measurements import Measurements
from robench.paper.runs import ADAPTIVE, CITESEER, CORA, MODES, Run
from robench.paper.section import Part
from robench.paper.tables import BY_MODE, BY_THREAT, AccuracyTable
from robench.report.tally import unique
from robench.runner.options import RATES

_WALKS = [(defense, ADAPTIVE) for defense in ("gcn", "gcn-rw-out", "gcn-rw-in")]
_MEDIAN = [("bbrw-soft-median:beta=0.7", mode) for mode in MODES]

PARTS: dict[str, Part] = {
    "table-1": AccuracyTable("table-1", "Directed GNNs under transfer attacks (Cora-ML)", CORA, BY_THREAT),
    "table-2": AccuracyTable(
        "table-2", "One-way random walks (Cora-ML)", CORA, BY_MODE, both_loop_rules=True
    ),
    "table-3": AccuracyTable("table-3", "BBRW and the baselines (Cora-ML)", CORA, BY_MODE),
    "table-4": AccuracyTable("table-4", "BBRW and the baselines (Citeseer)", CITESEER, BY_MODE),
    "table-5": MaskTable("table-5", "Masking rates, under adaptive attack at a budget of 50% (Cora-ML)"),
    "figure-2": LinkFigure("The links that break GCN and its one-way walks (Cora-ML)", _WALKS, (0.5,)),
    "figure-3": LinkFigure("The links flipped against BBRW's soft median (Cora-ML)", _MEDIAN, (0.5,)),
    "figure-4": BetaFigure("Accuracy against β (Cora-ML)", CORA),
    "figure-5": BetaFigure("Accuracy against β (Citeseer)", CITESEER),
    "figure-6": LinkFigure("The links of Figure 2, at each budget (Cora-ML)", _WALKS, RATES),
}


def runs_of(names: Iterable[str], data: Measurements) -> list[Run]:
    """Each cell once, however many parts share it."""
    return unique(run for name in names for run in PARTS[name].runs(data))
