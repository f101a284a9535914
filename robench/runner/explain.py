"""Replays one stored target's flips against the stored fit, one at a time."""

import os
from collections.abc import Sequence

import numpy as np

from robench.arrays import Ints
from robench.core.records import Cell, Outcome
from robench.core.registry import load_plugins
from robench.errors import UsageError
from robench.graph.graph import UNLABELLED, Graph
from robench.report.explanation import Explanation, Link, Step, kind_of
from robench.runner.store import Store
from robench.runner.stored import graph_of, reload


def explain(
    store: Store, cell: Cell, outcome: Outcome, plugins: Sequence[str | os.PathLike[str]] = ()
) -> Explanation:
    """`outcome` is one of the cell's own."""
    from robench.core.margins import margins
    from robench.runner.fitted import UNREPEATABLE
    from robench.runner.score import margins_after_each

    split = next(result.split for result in cell.results if any(own is outcome for own in result.outcomes))
    load_plugins(list(plugins))
    graph = graph_of(cell)
    victim, threat = reload(store, cell, split, graph)
    if UNREPEATABLE in victim.flags:
        raise UsageError(f"{cell.defense} cannot be brought back as it was attacked: its {UNREPEATABLE}.")

    numbers = {graph.node_name(node): node for node in range(graph.num_nodes)}
    target = numbers[outcome.target]
    links = _named(graph, graph.links[(graph.links == target).any(axis=1)])
    shown = links + [(u, v) for u, v in outcome.flips]
    neighbours = {node for link in shown if outcome.target in link for node in link}
    moves = threat.moves_of([[numbers[u], numbers[v]] for u, v in outcome.flips])
    after = margins_after_each(victim, threat, target, moves) if len(moves) else []
    steps = []
    for move, margin in zip(moves, after, strict=True):
        changed = threat.changed_links(move)
        added, names = not graph.pattern.has_links(*changed.T).any(), _named(graph, changed)
        steps.append(Step(names, added, kind_of(names, outcome.target, neighbours), margin))

    labels = {name: graph.labels[numbers[name]] for link in [(outcome.target,), *shown] for name in link}
    classes = {
        name: None if label == UNLABELLED else graph.class_names[label] for name, label in labels.items()
    }
    row = np.array([target])
    clean_margin = float(margins(victim.logits[row], graph.labels[row])[0])
    return Explanation(cell, split, outcome, clean_margin, steps, links, classes)


def _named(graph: Graph, links: Ints) -> list[Link]:
    return [(graph.node_name(u), graph.node_name(v)) for u, v in links.tolist()]
