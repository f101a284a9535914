"""How one target was attacked, flip by flip."""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, dataclass

from robench.core.records import Cell, Name, Outcome
from robench.errors import UsageError
from robench.report import wording
from robench.report.export import identity
from robench.report.table import RENDERERS, Row, Table
from robench.report.text import plain

FORMATS = ("table", "markdown", "json")

Link = tuple[Name, Name]


@dataclass(frozen=True)
class Step:
    """One unit of budget: one link, or under `uga` up to two, and the target's margin afterwards."""

    links: list[Link]
    added: bool
    kind: str
    margin: float

    def __str__(self) -> str:
        source, destination = self.links[0]
        arrow = "<->" if len(self.links) > 1 else "->"
        return f"{'add' if self.added else 'remove'} {source} {arrow} {destination}"


@dataclass(frozen=True)
class Explanation:
    """`links` are the target's clean links. `labels` has the class of every node in a link or a step."""

    cell: Cell
    split: int
    outcome: Outcome
    clean_margin: float
    steps: list[Step]
    links: list[Link]
    labels: dict[Name, Name | None]

    @property
    def verdict(self) -> str:
        outcome = self.outcome
        start = f"Target {outcome.target} (class {outcome.label}, degree {outcome.degree})"
        if outcome.clean_prediction != outcome.label:
            return f"{start} is taken for class {outcome.clean_prediction} even without an attack."
        flips = f"{outcome.spent} of {wording.counted(outcome.allowed, 'allowed flip')}"
        if outcome.correct:
            return f"{start} stands after {flips}{', and is certified' * bool(outcome.certified)}."
        finder = f", found by {outcome.broken_by}" if outcome.broken_by else ""
        return f"{start} is taken for class {outcome.prediction} after {flips}{finder}."

    @property
    def context(self) -> str:
        cell, protocol = self.cell, self.cell.protocol
        budget = wording.budget_names(protocol)[sorted(protocol.budgets).index(self.outcome.budget)]
        attack = f"{cell.attack} ({cell.mode}, threat {cell.threat})"
        return f"{attack} against {cell.defense}, split {self.split}, budget {budget}"

    def render(self, format: str = "table") -> str:
        if format == "json":
            steps = {"clean_margin": self.clean_margin, "steps": list(map(asdict, self.steps))}
            record = identity(self.cell, self.outcome.budget) | {"split": self.split}
            return json.dumps(asdict(self.outcome) | record | steps, indent=2)
        if format not in FORMATS:
            raise UsageError(f"Unknown format {format!r}: choose from {', '.join(FORMATS)}.")
        return RENDERERS[format]([self._table()])

    def __str__(self) -> str:
        return self.render()

    def _table(self) -> Table:
        rows = [Row("", "no attack", ["", "", f"{self.clean_margin:+.3f}"])]
        for number, step in enumerate(self.steps, 1):
            classes = " -> ".join(self.class_of(node) for node in step.links[0])
            rows.append(Row("", f"{number}. {step}", [step.kind, classes, f"{step.margin:+.3f}"]))
        kinds = ", ".join(f"{kind}: {count}" for kind, count in Counter(s.kind for s in self.steps).items())
        title = self.verdict + f" Flips by kind: {kinds}." * bool(kinds)
        heading = [wording.heading(self.cell)[0], f"Attack {self.context}"]
        return Table(heading, title, ["kind", "classes", "margin"], rows, group_column="", name_column="flip")

    def class_of(self, node: Name) -> str:
        return "unlabelled" if self.labels[node] is None else plain(self.labels[node])


def kind_of(links: list[Link], target: Name, neighbours: Collection[Name]) -> str:
    """`neighbours` are the nodes linked to the target, before the attack or after it."""
    sources, destinations = zip(*links, strict=True)
    if target in sources:
        return "direct, both ways" if target in destinations else "direct out-link"
    if target in destinations:
        return "direct in-link"
    return "neighbour's out-link" if any(source in neighbours for source in sources) else "other"
