"""The three kinds of adversarial link in the paper's Figures 2, 3 and 6."""

from collections import Counter, defaultdict

from robench.core.records import Cell, Name
from robench.graph.graph import Graph

KINDS = {
    "direct": "direct: a link of the target",
    "indirect": "indirect: an out-link of a neighbour",
    "other": "other",
}


def neighbours_by_name(graph: Graph) -> dict[Name, set[Name]]:
    """The nodes that each node links to or from."""
    neighbours = defaultdict(set)
    for link in graph.links.tolist():
        u, v = map(graph.node_name, link)
        neighbours[u].add(v)
        neighbours[v].add(u)
    return dict(neighbours)


def count_links(cell: Cell, neighbours: dict[Name, set[Name]]) -> list[list[int]]:
    """How many flips are of each kind, one row a budget."""
    counts: Counter[tuple[float, str]] = Counter()
    for outcome in (outcome for result in cell.results for outcome in result.outcomes):
        near = neighbours.get(outcome.target, set())
        for u, v in outcome.flips:
            kind = "direct" if outcome.target in (u, v) else "indirect" if u in near else "other"
            counts[outcome.budget, kind] += 1
    return [[counts[budget, kind] for kind in KINDS] for budget in cell.protocol.budgets]
