"""The sections of a board that set attacks side by side, and the cells that did not finish."""

from robench.report import wording
from robench.report.leaderboard.board import Board
from robench.report.leaderboard.matrix import Matrix
from robench.report.leaderboard.section import Section
from robench.report.tally import Tally, grouped
from robench.report.views import remarks


def matrix_sections(matrix: Matrix, span: slice) -> list[Section]:
    """One for each mode."""
    span = matrix.span_like(span)
    sections = []
    for mode, probes in sorted(grouped(matrix.probes, lambda probe: probe.mode).items()):
        header = ["defense", *(str(probe._replace(mode="adaptive")) for probe in probes)]
        section = Section(
            f"Each attack on each defense: {mode}", f"Accuracy in % {_measured(matrix, span)}", header
        )
        for name, row in matrix.rows.items():
            if any(probe in row for probe in probes):
                section.rows.append([name, *(_figure(section, row.get(probe), span) for probe in probes)])
        sections.append(section)
    return sections


def attacks_section(matrix: Matrix, span: slice) -> Section:
    span = matrix.span_like(span)
    section = Section(
        "Attacks, strongest first",
        "Behind is how many points of accuracy an attack leaves above the strongest attack on the same "
        f"defense. Figures are means over the defenses it ran against, {_measured(matrix, span)}",
        ["rank", "attack", "behind", "accuracy left", "defenses", "ms a target"],
        left=(1,),
    )
    scores = matrix.attack_ranking(span)
    for score in scores:
        section.rows.append(
            [
                str(1 + sum(round(other.excess - score.excess, 9) < 0 for other in scores)),
                str(score.probe),
                wording.percent(score.excess),
                wording.percent(score.accuracy),
                str(score.defenses),
                f"{1000 * score.seconds_per_target:.1f}",
            ]
        )
    return section


def failures_section(board: Board) -> Section:
    header = ["defense", "attack", "targets", "cause"]
    section = Section("Failed cells", "None of these counts in any figure.", header, left=(0, 1, 2, 3))
    for cell in (tally.cell for tally in board.tallies if tally.cell.status == "failed"):
        row = [cell.defense, wording.describe_attack(cell), wording.sample(cell.protocol), str(cell.cause)]
        section.rows.append(row)
    return section


def _measured(matrix: Matrix, span: slice) -> str:
    return f"on {wording.sample(matrix.protocol)}, {wording.describe_budgets(matrix.protocol, span)}."


def _figure(section: Section, tally: Tally | None, span: slice) -> str:
    if tally is None:
        return wording.MISSING
    figure = wording.percent(tally.standing[span].mean()) if tally.done else tally.cell.status
    return section.noted(figure, remarks(tally, notes=False))
