"""How protocols, budgets and figures are put into words, the same in every table, page and plot."""

from robench.core.records import Cell, Protocol
from robench.report.tally import Tally, base_name

MISSING = "-"


def percent(share: float | None) -> str:
    return MISSING if share is None else f"{100 * share:.1f}"


def points(difference: float | None) -> str:
    return MISSING if difference is None else f"{round(100 * difference, 1) + 0.0:+.1f}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def counted(count: float, noun: str) -> str:
    return f"{count:.10g} {noun}{'' if count == 1 else 's'}"


def budget_names(protocol: Protocol) -> list[str]:
    if protocol.budget_kind == "flips":
        return [counted(budget, "flip") for budget in sorted(protocol.budgets)]
    return [f"{100 * budget:g}%" for budget in sorted(protocol.budgets)]


def budget_headings(tally: Tally, layout: str) -> list[str]:
    """Each budget's name and the mean flips that it allows, unless the name already says so."""
    names = budget_names(tally.cell.protocol)
    return [
        name if name == counted(mean, "flip") else layout.format(name, f"{mean:.1f} flips")
        for name, mean in zip(names, tally.allowed, strict=True)
    ]


def describe_budgets(protocol: Protocol, span: slice = slice(None)) -> str:
    names = budget_names(protocol)[span]
    listed = ", ".join(names) + " of all links" * (
        protocol.scope == "global" and protocol.budget_kind == "rate"
    )
    return f"at a budget of {listed}" if len(names) == 1 else f"averaged over budgets of {listed}"


def sample(protocol: Protocol) -> str:
    """How many targets were asked for."""
    chosen = protocol.target_ids
    targets = counted(len(chosen), "chosen target") if chosen else counted(protocol.targets, "target")
    return f"{counted(protocol.splits, 'split')} × {targets}"


def describe_game(protocol: Protocol) -> list[str]:
    """Targeted evasion goes without saying."""
    return {"targeted": [], "global": ["global evasion"], "poisoning": ["poisoning"]}[protocol.game]


def describe_protocol(protocol: Protocol) -> str:
    parts = [
        *describe_game(protocol),
        protocol.setting,
        f"{protocol.split} split",
        sample(protocol),
        f"seed {protocol.seed}",
    ]
    if protocol.max_flips is not None:
        parts.append(f"at most {counted(protocol.max_flips, 'flip')}")
    return ", ".join(parts)


def describe_attack(cell: Cell) -> str:
    return f"{cell.attack}, {cell.mode}"


def heading(cell: Cell) -> list[str]:
    """The lines that say what a table was measured on."""
    lines = [f"Data set {cell.dataset}: {describe_protocol(cell.protocol)}"]
    if base_name(cell.dataset) == "synthetic":
        lines.append("This graph is generated. For a real one, pass --dataset cora-ml or a path.")
    return lines
