"""Replays one stored target's flips against the stored fit, one at a time."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

import numpy as np

from robench.core.margins import margins
from robench.core.records import Cell, Name, Outcome
from robench.core.registry import load_plugins, resolve
from robench.data.load import load_dataset
from robench.errors import UsageError
from robench.graph.graph import UNLABELLED, Graph
from robench.report.explanation import Explanation, Link, Step, kind_of
from robench.runner.fitted import UNREPEATABLE, Fitted, restore
from robench.runner.folds import make_fold
from robench.runner.jobs import Described, Fit
from robench.runner.score import margins_after_each
from robench.runner.store import Store


def explain(
    store: Store,
    cell: Cell,
    split: int | None = None,
    target: Name | None = None,
    budget: float | None = None,
    plugins: Sequence[str | os.PathLike[str]] = (),
) -> Explanation:
    """Left open, the budget is the largest, and the split and target are the first that the attack broke."""
    split, outcome = _chosen(cell, split, target, budget)
    load_plugins(list(plugins))
    graph = load_dataset(cell.dataset).graph
    if graph.digest != cell.protocol.data_digest:
        raise UsageError(f"The data set {cell.dataset} has changed since this result; run it again first.")
    fitted = _stored_fit(store, cell, split, graph)
    victim = fitted.victim()
    threat = resolve("threat", cell.threat).build().bind(graph, fitted.fit.fold.seed_for("threat"))

    def named(links: Iterable[Sequence[int]]) -> list[Link]:
        return [(graph.node_name(u), graph.node_name(v)) for u, v in links]

    numbers = {graph.node_name(node): node for node in range(graph.num_nodes)}
    node = numbers[outcome.target]
    moves = threat.moves_of([[numbers[u], numbers[v]] for u, v in outcome.flips])
    links = named(graph.links[(graph.links == node).any(axis=1)].tolist())
    flips = [(u, v) for u, v in outcome.flips]
    neighbours = {end for link in links + flips if outcome.target in link for end in link}
    steps = []
    for move, margin in zip(
        moves, margins_after_each(victim, threat, node, moves) if flips else [], strict=True
    ):
        changed = threat.changed_links(move)
        added = not graph.pattern.has_links(*changed.T).any()
        named_links = named(changed.tolist())
        steps.append(Step(named_links, added, kind_of(named_links, outcome.target, neighbours), margin))
    shown = [outcome.target, *(end for link in links + flips for end in link)]
    labels = {name: graph.labels[numbers[name]] for name in shown}
    return Explanation(
        cell=cell,
        split=split,
        outcome=outcome,
        clean_margin=float(margins(victim.logits[[node]], graph.labels[np.array([node])])[0]),
        steps=steps,
        links=links,
        labels={
            name: None if label == UNLABELLED else graph.class_names[label] for name, label in labels.items()
        },
    )


def _chosen(cell: Cell, split: int | None, target: Name | None, budget: float | None) -> tuple[int, Outcome]:
    if cell.status != "done":
        raise UsageError(
            f"There is nothing to explain, as {cell.attack} on {cell.defense} {cell.status}: {cell.cause}"
        )
    budgets = cell.protocol.budgets
    if budget is not None and budget not in budgets:
        raise UsageError(
            f"This result has no budget {budget:g}, only {', '.join(f'{b:g}' for b in budgets)}."
        )
    if split is not None and not 0 <= split < len(cell.results):
        raise UsageError(f"This result has no split {split}, only 0 to {len(cell.results) - 1}.")
    matches = [
        (result.split, outcome)
        for result in cell.results
        for outcome in result.outcomes
        if split in (None, result.split)
        and outcome.budget == (max(budgets) if budget is None else budget)
        and (target is None or str(outcome.target) == str(target))
    ]
    if not matches:
        where = "" if split is None else f" in split {split}"
        raise UsageError(f"Node {target} was not a target{where}; `robench export` lists the targets.")
    return next((match for match in matches if match[1].flips and not match[1].correct), matches[0])


def _stored_fit(store: Store, cell: Cell, split: int, graph: Graph) -> Fitted:
    method = resolve("defense", cell.defense)
    defaults = method.full_params()
    tuned = {key: value for key, value in cell.defense_params.items() if defaults.get(key, value) != value}
    method = method.with_defaults(tuned)
    fold, _ = make_fold(graph, cell.protocol, split, cell.environment.get("device", "cpu"))
    fit = Fit(fold, Described(method, method.full_params(), pretrained=method.pretrained))
    if fit.key != store.keys_of(cell)[split].fit:
        raise UsageError(f"The defense {cell.defense} has changed since this result; run it again first.")
    if not (weights := store.weights(fit.key)):
        raise UsageError(f"The store {store.path} has no weights for {cell.defense}; run it again first.")
    fitted = restore(fit, graph, weights)
    if UNREPEATABLE in fitted.flags:
        raise UsageError(f"{cell.defense} cannot be brought back as it was, because its {UNREPEATABLE}.")
    return fitted
