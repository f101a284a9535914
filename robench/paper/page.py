"""The Markdown page, which is a function of our numbers and the paper's alone."""

from dataclasses import dataclass
from itertools import product
from statistics import fmean

from jinja2 import Environment, PackageLoader, StrictUndefined

from robench.paper.claims import CLAIMS, Claim
from robench.paper.evidence import SAME_WITHIN, Accuracy, BestOf, Comparison, Finding, verdict, weigh
from robench.paper.masks import READINGS
from robench.paper.measurements import Measurements
from robench.paper.parts import PARTS
from robench.paper.published import published
from robench.paper.runs import ATTACKS, FULL, percent
from robench.paper.section import Section
from robench.paper.tables import AccuracyTable
from robench.report import text, wording
from robench.report.table import Row, Table, markdown_grid, to_markdown
from robench.report.tally import Tally, base_name, unique
from robench.runner.options import RATES


@dataclass(frozen=True)
class Judged:
    """A claim with its findings under each attack."""

    claim: Claim
    comparisons: list[Comparison]
    findings: dict[str, list[Finding | None]]

    @property
    def verdicts(self) -> list[str]:
        return [verdict(self.findings[a]) if a in self.findings else wording.MISSING for a in ATTACKS]

    @property
    def table(self) -> str:
        header = ["comparison", "paper"]
        header += [f"{ATTACKS[a]}{column}" for a in self.findings for column in ("", " p", " finding")]
        rows = [
            [c.statement, _published_difference(c), *(part for finding in row for part in _spell(finding))]
            for c, *row in zip(self.comparisons, *self.findings.values(), strict=True)
        ]
        return markdown_grid(header, rows)


def judge(data: Measurements) -> list[Judged]:
    judged = []
    for claim in CLAIMS:
        comparisons = list(claim.comparisons(data))
        judged.append(Judged(claim, comparisons, {a: weigh(comparisons, data, a) for a in claim.attacks}))
    return judged


def verdict_table(judged: list[Judged]) -> Table:
    rows = [Row("", item.claim.title, item.verdicts) for item in judged]
    return Table([], "", [f"under {heading}" for heading in ATTACKS.values()], rows, "", "claim")


def render(data: Measurements, sections: dict[str, Section], mark: str) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"md": text.markdown, "tables": to_markdown}
    judged, tallies = judge(data), [data.cells[run].tally for run in sorted(data.cells)]
    return templates.get_template("page.md").render(
        mark=mark,
        source=published().source,
        quick=data.quick,
        scale=data.scale,
        same_within=f"{100 * SAME_WITHIN:g}",
        judged=judged,
        verdicts=verdict_table(judged),
        sections=sections,
        absent=[name for name in PARTS if name not in sections],
        cells=len(tallies),
        unfinished=sum(not tally.done for tally in tallies),
        facts=_provenance(tallies),
    )


def _spell(finding: Finding | None) -> list[str]:
    if finding is None:
        return [wording.MISSING] * 3
    difference, low, high = map(wording.points, (finding.difference, finding.low, finding.high))
    return [f"{difference} ({low} to {high})", wording.p_value(finding.p_value), finding.outcome]


def _published_difference(comparison: Comparison) -> str:
    first, second = _published_accuracy(comparison.first), _published_accuracy(comparison.second)
    return "" if first is None or second is None else wording.points((first - second) / 100)


def _published_accuracy(side: Accuracy | BestOf) -> float | None:
    """The same figure from the paper's tables, if they print it."""
    if isinstance(side, BestOf):
        return None
    run, defense = side.run, base_name(side.run.defense)
    for reading, rate in product(READINGS, FULL.mask_rates):
        if reading.run(run.defense, rate) == run:
            printed = published().tables["table-5"].at(defense, percent(rate))
            return printed[0] if printed else None
    for part in PARTS.values():
        if isinstance(part, AccuracyTable) and part.graph == run.graph:
            table = published().tables[part.name]
            for heading, variant in part.variants.items():
                if variant == (run.threat, run.mode) and defense in table.rows:
                    cells = [
                        table.at(defense, f"{percent(b)} {heading}" if b else "0%") for b in side.budgets
                    ]
                    return fmean(cell[0] for cell in cells if cell) if all(cells) else None
    return None


def _provenance(tallies: list[Tally]) -> list[str]:
    cells = [tally.cell for tally in tallies]
    facts = [
        f"{tally.cell.dataset} (hash {tally.cell.protocol.data_digest[:12]}): "
        f"{wording.describe_protocol(tally.cell.protocol)}; budgets of "
        f"{', '.join(wording.budget_headings(tally, '{} ({} on average)'))}."
        for tally in tallies
        if tally.done and tally.budgets == list(RATES)
    ]
    facts += [f"{c.attack} is at version {c.attack_version}." for c in cells if c.attack_version is not None]
    if untuned := unique(f"{base_name(c.defense)} on {c.dataset}" for c in cells if "tuned" not in c.labels):
        tuned = any("tuned" in cell.labels for cell in cells)
        facts.append(f"Not tuned: {', '.join(untuned)}." if tuned else "No model is tuned.")
    facts += [f"Run with {', '.join(f'{k} {v}' for k, v in cell.environment.items())}." for cell in cells]
    return unique(facts)
