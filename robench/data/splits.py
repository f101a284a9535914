"""Splits, targets and the graph that training sees. They depend on the graph and the seed alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robench.arrays import Ints
from robench.core.seeds import derive_seed
from robench.errors import UsageError
from robench.graph.graph import UNLABELLED, Graph, Split

TRAIN_PER_CLASS = 20
VALIDATION_NODES = 500
SMALLEST_POOL = 20
SETTINGS = ("inductive", "transductive")


def make_split(graph: Graph, kind: str, seed: int, index: int) -> Split:
    """Split number `index` of the labelled nodes. `kind` is a key of `SPLITS`."""
    if kind not in SPLITS:
        raise UsageError(f"Unknown split {kind!r}; choose from {', '.join(SPLITS)}.")
    parts = SPLITS[kind](graph, np.random.default_rng(derive_seed("split", kind, seed, index)))
    return Split(*(np.sort(part) for part in parts))


def target_pool(split: Split, seed: int, index: int) -> Ints:
    """A tenth of the test nodes in a seeded order, and at least 20 where there are so many."""
    return _test_order(split, seed, index)[: max(len(split.test) // 10, SMALLEST_POOL)]


def choose_targets(
    graph: Graph,
    split: Split,
    setting: str,
    seed: int,
    index: int,
    count: int,
    ids: Sequence[str | int] | None = None,
) -> Ints:
    """The nodes named by `ids`, or else the first `count` of the pool, or as many as there are.

    A transductive run goes on into the other test nodes.
    """
    if setting not in SETTINGS:
        raise UsageError(f"Unknown setting {setting!r}; choose from {', '.join(SETTINGS)}.")
    if ids is not None:
        return target_numbers(graph, ids)
    return (target_pool if setting == "inductive" else _test_order)(split, seed, index)[:count]


def target_numbers(graph: Graph, ids: Sequence[str | int]) -> Ints:
    """The numbers of the nodes with these names, each once, in the order given."""
    numbers = {str(graph.node_name(node)): node for node in range(graph.num_nodes)}
    names = list(dict.fromkeys(map(str, ids)))
    if not names:
        raise UsageError("The list of target ids is empty.")
    for name in names:
        if name not in numbers:
            raise UsageError(f"The target id {name!r} is not a node of this graph.")
        if graph.labels[numbers[name]] == UNLABELLED:
            raise UsageError(f"The target {name!r} has no label, so an attack on it cannot be scored.")
    return np.array([numbers[name] for name in names], np.int64)


def moved_to_test(split: Split, targets: Ints) -> Split:
    """The split with these nodes among its test nodes, so that training never sees a target's label."""
    train, val = np.setdiff1d(split.train, targets), np.setdiff1d(split.val, targets)
    if not len(train) or not len(val):
        part = "validation" if len(train) else "training"
        raise UsageError(f"The target ids take up every {part} node; name fewer targets.")
    return Split(train, val, np.union1d(split.test, targets))


def training_graph(graph: Graph, split: Split, held_out: Ints) -> Graph:
    """The graph with only training and validation labels, less the links and features of `held_out`."""
    kept = np.ones(graph.num_nodes, bool)
    kept[np.asarray(held_out, np.int64)] = False
    shown = np.concatenate([split.train, split.val])
    labels = np.full_like(graph.labels, UNLABELLED)
    labels[shown] = graph.labels[shown]
    links, features = graph.links, graph.features
    if not kept.all():
        links = links[kept[links].all(axis=1)]
        features = features.copy()
        if not isinstance(features, np.ndarray):
            features.data[np.repeat(~kept, np.diff(features.indptr))] = 0
            features.eliminate_zeros()
        else:
            features[~kept] = 0
    return replace(graph, links=links, features=features, labels=labels, own_split=None)


def _test_order(split: Split, seed: int, index: int) -> Ints:
    return np.random.default_rng(derive_seed("pool", seed, index)).permutation(split.test)


def _shuffled_classes(graph: Graph, rng: np.random.Generator) -> list[Ints]:
    order = rng.permutation(graph.num_nodes)
    labels = graph.labels[order]
    return [order[labels == label] for label in range(graph.num_classes)]


def _too_small(graph: Graph, kind: str, need: str) -> UsageError:
    labelled = int((graph.labels != UNLABELLED).sum())
    return UsageError(
        f"The graph is too small for the {kind} split: it has {labelled:,} labelled nodes, {need}."
    )


def _per_class(graph: Graph, rng: np.random.Generator) -> Sequence[Ints]:
    """20 training nodes a class (half of a class that has no more), 500 to validate on, the rest to test."""
    train = np.concatenate(
        [
            nodes[: TRAIN_PER_CLASS if len(nodes) > TRAIN_PER_CLASS else (len(nodes) + 1) // 2]
            for nodes in _shuffled_classes(graph, rng)
        ]
    )
    rest = rng.permutation(np.setdiff1d(np.flatnonzero(graph.labels != UNLABELLED), train))
    if len(rest) <= VALIDATION_NODES:
        need = len(train) + VALIDATION_NODES
        raise _too_small(graph, "per-class", f"and needs more than {need:,}; try --split ratio")
    return train, rest[:VALIDATION_NODES], rest[VALIDATION_NODES:]


def _ratio(graph: Graph, rng: np.random.Generator) -> Sequence[Ints]:
    """10/10/80 within each class. A tiny class fills training first, then test, then validation."""
    by_class = []
    for nodes in _shuffled_classes(graph, rng):
        tenth = max((len(nodes) + 5) // 10, 1)
        by_class.append(np.split(nodes, [tenth, 2 * tenth if len(nodes) > 2 else tenth]))
    parts = [np.concatenate(part) for part in zip(*by_class, strict=True)]
    if not all(map(len, parts)):
        raise _too_small(graph, "ratio", "and needs a class of at least 3")
    return parts


def _own(graph: Graph, rng: np.random.Generator) -> Sequence[Ints]:
    """The split that came with the data. Where it has no validation nodes, a fifth of training stands in."""
    split = graph.own_split
    if split is None:
        raise UsageError("This graph has no split of its own; use --split ratio or --split per-class.")
    train, val = split.train, split.val
    if not len(val):
        val, train = np.split(rng.permutation(train), [max(len(train) // 5, 1)])
    if not len(train) or not len(split.test):
        part = "test" if len(train) else "training"
        raise UsageError(f"The graph's own split has too few labelled {part} nodes; try --split ratio.")
    return train, val, split.test


SPLITS = {"per-class": _per_class, "ratio": _ratio, "own": _own}
