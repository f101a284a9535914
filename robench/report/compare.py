"""Two defenses on the same targets, by the paired test."""

from collections.abc import Iterator, Sequence

from robench.errors import UsageError
from robench.report import wording
from robench.report.export import Record, identity, protocol_columns
from robench.report.statistics import holm, interval, paired_p_value
from robench.report.table import Row, Table
from robench.report.tally import Tally, grouped, unique
from robench.report.views import comparable, remarks

Pair = tuple[Tally, Tally]


def compare(tallies: Sequence[Tally], first: str, second: str) -> tuple[list[Record], list[Table]]:
    """A record and a row for each budget, and for their mean, under every attack that both have faced."""
    defenses = unique(tally.cell.defense for tally in tallies)
    for name in (first, second):
        if name not in defenses:
            raise UsageError(f"There are no results for {name!r}, only for {', '.join(map(repr, defenses))}.")
    records, tables = [], []
    for group in comparable(tallies):
        rows = []
        for pair in _pairs(group, first, second):
            names = [*wording.budget_names(pair[0].cell.protocol), "mean"]
            for name, record in zip(names, _records(pair), strict=False):
                records.append(record)
                rows.append(_row(pair, name, record))
        if rows:
            title = f"Threat {group[0].threat}: accuracy in % of A = {first} and B = {second}"
            columns = ["A", "B", "A - B", "95% interval", "p", "Holm p"]
            tables.append(Table(wording.heading(group[0].cell), title, columns, rows, name_column="budget"))
    if not tables:
        raise UsageError(
            f"{first!r} and {second!r} have no finished results under the same attack, threat and protocol."
        )
    return records, tables


def _pairs(tallies: list[Tally], first: str, second: str) -> Iterator[Pair]:
    done = [tally for tally in tallies if tally.done]
    for rivals in grouped(
        done, lambda t: (t.arena, t.cell.attack, t.cell.attack_version, t.cell.mode)
    ).values():
        by_name = {tally.cell.defense: tally for tally in rivals}
        if first in by_name and second in by_name:
            yield by_name[first], by_name[second]


def _records(pair: Pair) -> Iterator[Record]:
    """One for each budget, then, if there are several, one for their mean with no budget."""
    first, second = pair
    count = len(first.budgets)
    spans = [slice(index, index + 1) for index in range(count)] + [slice(0, count)] * (count > 1)
    leads = [first.standing[span].sum(axis=0) - second.standing[span].sum(axis=0) for span in spans]
    p_values = [paired_p_value(lead) for lead in leads]
    for span, lead, p_value, adjusted in zip(spans, leads, p_values, holm(p_values), strict=True):
        budgets = first.budgets[span]
        low, high = interval(lead / len(budgets), first.sizes)
        yield {
            **identity(first.cell, budgets[0]),
            **({"budget": None} if len(budgets) > 1 else {}),
            "other_defense": second.cell.defense,
            "accuracy": float(first.standing[span].mean()),
            "other_accuracy": float(second.standing[span].mean()),
            "difference": float(lead.mean() / len(budgets)),
            "ci_low": low,
            "ci_high": high,
            "p_value": p_value,
            "holm_p_value": adjusted,
            "targets": len(lead),
            **protocol_columns(first.cell),
        }


def _row(pair: Pair, name: str, record: Record) -> Row:
    figures = [
        wording.percent(record["accuracy"]),
        wording.percent(record["other_accuracy"]),
        wording.points(record["difference"]),
        f"{wording.points(record['ci_low'])} to {wording.points(record['ci_high'])}",
        wording.p_value(record["p_value"]),
        wording.p_value(record["holm_p_value"]),
    ]
    notes = [f"{tally.cell.defense}. {remark}" for tally in pair for remark in remarks(tally)]
    return Row(wording.describe_attack(pair[0].cell), name, figures, notes=notes)
