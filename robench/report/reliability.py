"""Flags that only show across cells: a search with no use of the defense's gradient did better."""

from collections.abc import Sequence
from dataclasses import replace

from robench.report.statistics import SIGNIFICANCE, holm, paired_p_value
from robench.report.tally import Tally, base_name, grouped, unique

GRADIENT_SEARCHES = frozenset({"pgd", "uga", "rdga", "rdga-partial", "fga", "prbcd", "greedy", "auto"})
GRADIENT_FREE_SEARCHES = frozenset({"random", "evolution"})


def with_cross_flags(tallies: Sequence[Tally]) -> list[Tally]:
    """The same tallies, with a flag on each adaptive gradient search that loses by more than noise."""
    peers = grouped(tallies, lambda tally: (tally.arena, tally.model))
    return [
        replace(tally, flags=unique(tally.flags + _flags(tally, peers[tally.arena, tally.model])))
        for tally in tallies
    ]


def _flags(tally: Tally, peers: list[Tally]) -> list[str]:
    if (
        not tally.done
        or tally.cell.mode != "adaptive"
        or tally.cell.protocol.stage == "poisoning"  # no search sees the model that is then trained
        or base_name(tally.cell.attack) not in GRADIENT_SEARCHES
    ):
        return []
    rivals = [(kind, peer) for peer in peers if peer.done and (kind := _rival_kind(peer))]
    leads = [tally.standing.sum(axis=0) - peer.standing.sum(axis=0) for _, peer in rivals]
    p_values = holm([paired_p_value(lead) for lead in leads])
    return [
        f"{kind} beats the adaptive gradient search"
        for (kind, _), lead, p_value in zip(rivals, leads, p_values, strict=True)
        if lead.sum() > 0 and p_value < SIGNIFICANCE
    ]


def _rival_kind(tally: Tally) -> str | None:
    name = base_name(tally.cell.attack)
    if name in GRADIENT_FREE_SEARCHES:
        return name
    return None if tally.cell.mode == "adaptive" else "transfer"  # replayed flips are transferred too
