"""The sections of a board that have one row for each ranked defense."""

import itertools

import numpy as np

from robench.report import wording
from robench.report.leaderboard.board import RANKING_ATTACK, UNLOCKED_THREAT, Board, Contender, Probe
from robench.report.leaderboard.matrix import Matrix
from robench.report.leaderboard.section import Section
from robench.report.statistics import SIGNIFICANCE, interval
from robench.report.tally import grouped, unique, worst_case
from robench.report.views import degree_bands, remarks


def ranking_section(board: Board, unlocked: Board | None, span: slice) -> Section:
    budgets = wording.budget_headings(board.basis[0], "{} ({})")
    section = Section(
        "Ranking",
        "Accuracy in %, with 95% intervals. Ties are the ranks that a paired test on the shared targets "
        "cannot tell from this one, after Holm's correction. Certified is a proven lower bound. "
        "Clean is on the same targets, without an attack. " + _unlocked_legend(unlocked),
        ["rank", "defense", "accuracy", "ties", "unlocked", "certified", "clean", *budgets],
        left=(1,),
    )
    ranking, duels = board.ranking(span), board.duels(span)
    for rank, contender in ranking:
        tied = [
            other_rank
            for other_rank, other in ranking
            if other is not contender and duels[contender.name, other.name].p_value >= SIGNIFICANCE
        ]
        if contender.is_mlp:
            section.mlp_row = len(section.rows)
        section.rows.append(
            [
                str(rank),
                section.noted(contender.name, _remarks(contender)),
                _with_interval(contender, span),
                _as_ranges(tied, [rank for rank, _ in ranking]),
                wording.percent(unlocked_accuracy(contender, unlocked, span)),
                wording.percent(_certified(contender, span)),
                wording.percent(contender.first.correct[0].mean()),
                *(_with_interval(contender, slice(index, index + 1)) for index in range(len(budgets))),
            ]
        )
    return section


def details_section(board: Board, matrix: Matrix, span: slice) -> Section:
    section = Section(
        "Details",
        "The transfer gap is how many points higher the accuracy looks when the same attacks are only "
        "transferred from a GCN: the worst case over all attacks in one mode against that in the other. "
        "Times include set-up and are rough, since each is from the machine that made its entry.",
        [
            "defense",
            "transfer gap",
            "most harmful attack",
            "fit (s)",
            "attack (ms a target)",
            "tuned",
            "about",
        ],
        left=(0, 2, 5, 6),
    )
    for _, contender in board.ranking(span):
        first = contender.first
        seconds = sum(tally.attack_seconds for tally in contender.basis)
        section.rows.append(
            [
                contender.name,
                wording.points(_transfer_gap(contender, span)),
                _most_harmful(contender, matrix, span),
                f"{first.fit_seconds / len(first.sizes):.1f}",
                f"{1000 * seconds / sum(first.sizes):.1f}",
                "pretrained" if "pretrained" in first.cell.labels else _yes_no("tuned" in first.cell.labels),
                first.cell.description,
            ]
        )
    return section


def degree_section(board: Board, span: slice) -> Section:
    bands = degree_bands(board.basis[0].degrees)
    section = Section(
        "By the target's degree",
        "Accuracy in %. Most targets have a low degree"
        + (", and so a small budget." if board.protocol.scope == "targeted" else "."),
        ["defense", *(f"{band} (n={members.sum()})" for band, members in bands.items())],
    )
    for _, contender in board.ranking(span):
        shares = contender.shares(span)
        section.rows.append(
            [contender.name, *(wording.percent(float(shares[band].mean())) for band in bands.values())]
        )
    return section


def unlocked_board(board: Board, boards: list[Board]) -> Board | None:
    """The board with the same data, setting and budgets on which the target's out-links are free."""

    def terms(of: Board) -> tuple[object, ...]:
        rules = of.protocol
        budgets = rules.budgets, rules.budget_kind, rules.max_flips
        return of.dataset, of.setting, rules.game, rules.data_digest, budgets

    return next((b for b in boards if b.is_unlocked and b.contenders and terms(b) == terms(board)), None)


def unlocked_accuracy(contender: Contender, unlocked: Board | None, span: slice) -> float | None:
    others = unlocked.contenders if unlocked else []
    return next(
        (other.accuracy(span) for other in others if other.first.model == contender.first.model), None
    )


def _unlocked_legend(unlocked: Board | None) -> str:
    legend = (
        f"Unlocked is the accuracy when the target's own out-links may be flipped too ({UNLOCKED_THREAT})"
    )
    if not unlocked:
        return f"{legend}; no entry has that yet."
    return f"{legend}, under {unlocked.ranked_by} on {wording.sample(unlocked.protocol)}."


def _with_interval(contender: Contender, span: slice) -> str:
    low, high = map(wording.percent, interval(contender.shares(span), contender.first.sizes))
    return f"{wording.percent(contender.accuracy(span))} ({low}–{high})"


def _remarks(contender: Contender) -> list[str]:
    """Those on the ranking results, and the flags that the same attacks raised on other targets."""
    probes = {Probe.of(tally) for tally in contender.basis}
    elsewhere = [t for t in contender.related if t.done and Probe.of(t) in probes]
    flags = [remark for tally in elsewhere for remark in remarks(tally, notes=False)]
    return unique(flags + [remark for tally in contender.basis for remark in remarks(tally)])


def _as_ranges(ranks: list[int], every_rank: list[int]) -> str:
    """Such as "1-3, 7". Shared ranks leave gaps in the numbers, which do not end a range."""
    runs = [
        list(run) for tied, run in itertools.groupby(unique(every_rank), lambda rank: rank in ranks) if tied
    ]
    return ", ".join("–".join(map(str, unique([run[0], run[-1]]))) for run in runs) or wording.MISSING


def _certified(contender: Contender, span: slice) -> float | None:
    """A budget without a proof counts as zero, which keeps the mean a lower bound."""
    same_targets = [t for t in contender.related if t.done and t.arena == contender.first.arena]
    proofs = [t.certified[span] for t in same_targets if any(p is not None for p in t.certified[span])]
    return max((float(np.mean([share or 0 for share in shares])) for shares in proofs), default=None)


def _transfer_gap(contender: Contender, span: slice) -> float | None:
    """On the most targets that have attacks in both modes: the worst case of one less that of the other."""
    gaps = []
    alike = [tally for tally in contender.related if tally.done and tally.budgets == contender.first.budgets]
    for tallies in grouped(alike, lambda tally: tally.arena).values():
        results = {(tally.cell.attack, tally.cell.mode): tally for tally in tallies}
        attacks = [
            attack for attack, mode in results if mode == "transfer" and (attack, "adaptive") in results
        ]
        if attacks:
            transfer, adaptive = (
                worst_case([results[attack, mode] for attack in attacks])[span].mean()
                for mode in ("transfer", "adaptive")
            )
            gaps.append((sum(tallies[0].sizes), float(transfer - adaptive)))
    return max(gaps)[1] if gaps else None


def _most_harmful(contender: Contender, matrix: Matrix, span: slice) -> str:
    """The single attack that left least standing, if it does half the ensemble's harm; else a member."""
    span = matrix.span_like(span)
    harm = {
        probe: tally.correct[0].mean() - tally.standing[span].mean()
        for probe, tally in matrix.rows.get(contender.name, {}).items()
        if tally.done
    }
    singles = [probe for probe in matrix.probes if probe in harm and probe.attack != RANKING_ATTACK]
    if singles and 2 * harm[best := max(singles, key=harm.__getitem__)] > max(0, *harm.values()):
        return str(best)
    members = (f"{member} (in {tally.cell.attack})" for tally in contender.basis for member in tally.breaks)
    return next(members, wording.MISSING)


def _yes_no(truth: bool) -> str:
    return "yes" if truth else "no"
