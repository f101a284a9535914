"""The ways to look at tallies. Each gives flat records for programs and tables for people."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from robench.arrays import Bools
from robench.report import wording
from robench.report.export import Record, identity, protocol_columns
from robench.report.statistics import interval, std_over_splits
from robench.report.table import Row, Table
from robench.report.tally import Tally, grouped

DEGREE_BANDS = {"0-1": 0, "2-3": 2, "4-7": 4, "8-15": 8, "16+": 16}
"""Each band's name and its lowest degree."""

_MEASURES = (
    "clean_accuracy",
    "target_accuracy",
    "accuracy",
    "std",
    "ci_low",
    "ci_high",
    "certified_accuracy",
    "targets",
    "mean_allowed",
    "fit_seconds",
    "attack_seconds",
)


class View(NamedTuple):
    """`records` takes one tally; `table` takes the tallies of one data set, protocol and threat."""

    records: Callable[[Tally], Iterator[Record]]
    table: Callable[[list[Tally]], Table]


def comparable(tallies: Sequence[Tally]) -> list[list[Tally]]:
    """The tallies that may share a table, with the tables of one data set and protocol side by side."""
    runs = grouped(tallies, lambda tally: (tally.cell.dataset, tally.cell.protocol))
    return [group for run in runs.values() for group in grouped(run, lambda tally: tally.threat).values()]


def remarks(tally: Tally, notes: bool = True) -> list[str]:
    """What a reader must know beside a cell's figures."""
    cell = tally.cell
    if not tally.done:
        return [f"{cell.status.capitalize()}: {cell.cause}"]
    flags = [f"Unreliable: {flag}" for flag in tally.flags]
    return flags + [f"Note: {note}" for note in tally.notes if notes]


def degree_bands(degrees: Sequence[int]) -> dict[str, Bools]:
    """Which targets fall in each band that has any."""
    bands = np.digitize(degrees, list(DEGREE_BANDS.values())) - 1
    return {name: bands == band for band, name in enumerate(DEGREE_BANDS) if band in bands}


def _accuracy_records(tally: Tally) -> Iterator[Record]:
    cell = tally.cell
    params = {"defense": cell.defense_params, "attack": cell.attack_params, "threat": cell.threat_params}
    for index, budget in enumerate(tally.budgets):
        yield {
            **identity(cell, budget),
            "status": cell.status,
            **dict.fromkeys(_MEASURES),
            **(_measures(tally, index) if tally.done else {}),
            "cause": cell.cause,
            "flags": "; ".join(tally.flags),
            "notes": "; ".join(tally.notes),
            "labels": "; ".join(cell.labels),
            **protocol_columns(cell),
            "attack_version": cell.attack_version,
            **{
                f"{kind}.{key}": value if isinstance(value, str | int | float | None) else str(value)
                for kind, values in params.items()
                for key, value in values.items()
            },
        }


def _measures(tally: Tally, index: int) -> Record:
    standing = tally.standing[index]
    low, high = interval(standing, tally.sizes)
    return {
        "clean_accuracy": tally.clean_accuracy,
        "target_accuracy": float(tally.correct[0].mean()),
        "accuracy": float(standing.mean()),
        "std": std_over_splits(standing, tally.sizes),
        "ci_low": low,
        "ci_high": high,
        "certified_accuracy": tally.certified[index],
        "targets": len(standing),
        "mean_allowed": tally.allowed[index],
        "fit_seconds": tally.fit_seconds,
        "attack_seconds": tally.attack_seconds / len(tally.budgets),
    }


def _accuracy_table(tallies: list[Tally]) -> Table:
    budgets = wording.budget_names(tallies[0].cell.protocol)
    title = "accuracy in %"
    if first := next((tally for tally in tallies if tally.done), None):
        budgets = wording.budget_headings(first, "{}\n{}")
        title += " ± std over splits" * (len(first.sizes) > 1)
        title += f", on {wording.counted(sum(first.sizes), 'target')}, with the mean flips allowed"
    rows = [row for tally in tallies for row in _accuracy_rows(tally)]
    return _table(tallies, title, ["clean", "targets", *budgets], rows)


def _accuracy_rows(tally: Tally) -> Iterator[Row]:
    if not tally.done:
        yield _row(tally, [tally.cell.status])
        return
    scores = [tally.clean_accuracy, *tally.correct.mean(axis=1).tolist()]
    figures = [wording.percent(score) for score in scores]
    if len(tally.sizes) > 1:
        for index, standing in enumerate(tally.standing, 2):
            figures[index] += f" ± {wording.percent(std_over_splits(standing, tally.sizes))}"
    yield _row(tally, figures, scores)
    if any(share is not None for share in tally.certified):
        proven = ["", "", *map(wording.percent, tally.certified)]
        yield Row(wording.describe_attack(tally.cell), "(certified)", proven)


def _degree_records(tally: Tally) -> Iterator[Record]:
    for band, members in degree_bands(tally.degrees).items():
        unattacked, *attacked = tally.correct[:, members].mean(axis=1).tolist()
        for budget, accuracy in zip(tally.budgets, attacked, strict=True):
            measured = {"targets": int(members.sum()), "target_accuracy": unattacked, "accuracy": accuracy}
            yield identity(tally.cell, budget) | {"degree": band} | measured | protocol_columns(tally.cell)


def _degree_table(tallies: list[Tally]) -> Table:
    bands = degree_bands(max((tally.degrees for tally in tallies), key=len))
    rows = []
    for tally in tallies:
        if tally.done:
            scores = [float(tally.standing[:, members].mean()) for members in bands.values()]
            rows.append(_row(tally, list(map(wording.percent, scores)), scores))
        else:
            rows.append(_row(tally, [tally.cell.status]))
    columns = [f"{band}\nn={members.sum()}" for band, members in bands.items()] or ["status"]
    budgets = wording.describe_budgets(tallies[0].cell.protocol)
    return _table(tallies, f"accuracy in % by the target's degree, {budgets}", columns, rows)


def _member_records(tally: Tally) -> Iterator[Record]:
    for member, (broken, spent, fewest) in tally.breaks.items():
        measured = {"member": member, "broken": broken, "mean_flips": spent / broken, "fewest_flips": fewest}
        yield identity(tally.cell, tally.budgets[-1]) | measured | protocol_columns(tally.cell)


def _member_table(tallies: list[Tally]) -> Table:
    rows = [
        Row(
            f"{tally.cell.defense}, {wording.describe_attack(tally.cell)}",
            record["member"],
            [str(record["broken"]), f"{record['mean_flips']:.1f}", str(record["fewest_flips"])],
        )
        for tally in tallies
        for record in _member_records(tally)
    ]
    return Table(
        heading=wording.heading(tallies[0].cell),
        title=f"Threat {tallies[0].threat}: the search that first broke each target",
        columns=["targets broken", "mean flips", "fewest flips"],
        rows=rows,
        group_column="defense, attack",
        name_column="member",
    )


def _row(tally: Tally, figures: list[str], scores: Sequence[float] = ()) -> Row:
    name = tally.cell.defense + " (pretrained)" * ("pretrained" in tally.cell.labels)
    return Row(wording.describe_attack(tally.cell), name, figures, list(scores), remarks(tally))


def _table(tallies: list[Tally], title: str, columns: list[str], rows: list[Row]) -> Table:
    return Table(wording.heading(tallies[0].cell), f"Threat {tallies[0].threat}: {title}", columns, rows)


VIEWS = {
    "budget": View(_accuracy_records, _accuracy_table),
    "degree": View(_degree_records, _degree_table),
    "member": View(_member_records, _member_table),
}
