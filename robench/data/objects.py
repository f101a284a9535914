"""Graphs that are already in memory: arrays, PyTorch Geometric's Data and NetworkX graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from robench.data.assemble import SPLIT_PARTS, assemble, links_of_matrix
from robench.data.dataset import Dataset, listed, named_by_content
from robench.data.limits import check_size
from robench.data.words import IN_NO_SPLIT, SPLIT_WORDS
from robench.errors import UsageError
from robench.graph.graph import Graph

ORIGIN = "The graph"


def from_arrays(
    links: Any,
    features: Any,
    labels: Any,
    *,
    node_names: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    train: Any = None,
    val: Any = None,
    test: Any = None,
    weights: Any = None,
    name: str | None = None,
) -> Dataset:
    """A data set from NumPy, SciPy, torch or pandas arrays, or from lists. They are copied.

    Args:
        links: an adjacency matrix whose row i lists the out-links of node i, or (source, target) pairs of
            node numbers, with shape (links, 2) or, as in an `edge_index`, (2, links).
        features: one row a node, or None.
        labels: one a node, as text or whole numbers. None, NaN, "" and negative numbers mean unlabelled.
        node_names: what results call the nodes, in place of their numbers.
        classes: the labels in the order of a model's outputs. By default they are sorted.
        train, val, test: masks or node numbers, for a split of the graph's own.
        weights: one for each pair in `links`. A weight of 0 means no link; the others are dropped.
        name: what tables call the graph.
    """
    labels = _labels(labels)
    pairs, matrix_weights = _pairs(_array("links", links), len(labels))
    parts = zip(SPLIT_PARTS, (train, val, test), strict=True)
    dataset = assemble(
        name or ORIGIN,
        pairs,
        labels,
        _array("features", features),
        weights=_array("weights", weights) if matrix_weights is None else matrix_weights,
        node_names=None if node_names is None else [_node_name(node) for node in _items(node_names)],
        classes=None if classes is None else _items(classes),
        split={part: _array(part, nodes) for part, nodes in parts if nodes is not None},
        feature_names=list(map(str, features.columns)) if hasattr(features, "columns") else None,
    )
    return dataset if name else named_by_content(dataset)


def read_graph(graph: Graph) -> Dataset:
    """A Graph may have been built by hand, so it is checked and cleaned like any other source."""
    dataset = assemble(
        ORIGIN,
        graph.links,
        graph.labels,
        graph.features if graph.has_features else None,
        node_names=None if graph.node_names is None else [_node_name(node) for node in graph.node_names],
        classes=range(graph.num_classes),
        split=vars(graph.own_split) if graph.own_split else None,
    )
    return named_by_content(replace(dataset, graph=replace(dataset.graph, class_names=graph.class_names)))


def read_pyg(data: Any, *, split: int | None = None, classes: list[Any] | None = None) -> Dataset:
    """`split` chooses a column where the masks hold several splits."""
    if "node_types" in dir(data):
        raise UsageError("The graph has several node types; convert it with to_homogeneous() first.")
    for needed in ("edge_index", "y"):
        if getattr(data, needed, None) is None:
            raise UsageError(f"The graph has no {needed}.")
    keys = {"train_mask": "train", "valid_mask": "val", "val_mask": "val", "test_mask": "test"}
    masks = {part: getattr(data, key) for key, part in keys.items() if getattr(data, key, None) is not None}
    notes = []
    if columns := min((mask.shape[1] for mask in masks.values() if np.ndim(mask) == 2), default=0):
        if not 0 <= (split := split or 0) < columns:
            raise UsageError(f"split must be from 0 to {columns - 1}, as the masks hold {columns} splits.")
        masks = {part: mask[:, split] if np.ndim(mask) == 2 else mask for part, mask in masks.items()}
        notes.append(f"took split {split} of the {columns} in its masks")
    if getattr(data, "edge_attr", None) is not None:
        notes.append("dropped the link features or weights in edge_attr")
    edge_index = _array("edge_index", data.edge_index)
    if edge_index.ndim != 2 or len(edge_index) != 2:
        raise UsageError(f"The graph's edge_index has the shape {edge_index.shape}, not (2, links).")
    dataset = assemble(
        ORIGIN,
        edge_index.T,
        _labels(data.y),
        _array("features", getattr(data, "x", None)),
        weights=_array("weights", getattr(data, "edge_weight", None)),
        classes=classes,
        split={part: _array(part, mask) for part, mask in masks.items()},
        notes=notes,
    )
    return named_by_content(dataset)


def read_networkx(
    graph: Any,
    *,
    label: str | None = None,
    features: list[str] | str | None = None,
    split: str | None = None,
    classes: list[Any] | None = None,
) -> Dataset:
    """The options name node attributes: by default `label` or `y`, `x` or `features`, and `split`."""
    check_size(ORIGIN, "nodes", len(graph))
    nodes: dict[Any, Mapping[str, Any]] = dict(graph.nodes(data=True))
    present = list(dict.fromkeys(key for attributes in nodes.values() for key in attributes))
    label = label or next((key for key in ("label", "y") if key in present), "label")
    split = split or ("split" if "split" in present else None)
    usual = [str(key) for key in ("x", "features", "feat") if key in present][:1]
    keys = usual if features is None else [features] if isinstance(features, str) else features
    used = [label, *keys, *([split] if split else [])]
    if missing := [key for key in used if key not in present]:
        raise UsageError(
            f"No node has the attribute {missing[0]!r} (they have {listed(present) or 'none'}); "
            "name the right ones with load_dataset(graph, label=..., features=...)."
        )
    numbers = {node: number for number, node in enumerate(nodes)}
    edges = list(graph.edges(data="weight", default=1))
    notes = []
    if not graph.is_directed():
        edges += [(v, u, weight) for u, v, weight in edges if u != v]
        notes.append("made each undirected edge a link in both directions")
    if unread := [key for key in present if key not in used]:
        notes.append(f"left out node attributes ({listed(unread)})")
    dataset = assemble(
        ORIGIN,
        np.array([(numbers[u], numbers[v]) for u, v, _ in edges]),
        _labels([attributes.get(label) for attributes in nodes.values()]),
        _feature_rows(nodes, keys) if keys else None,
        weights=[weight for _, _, weight in edges],
        node_names=[_node_name(node) for node in nodes],
        classes=classes,
        split=_split_masks(nodes, split) if split else None,
    )
    return named_by_content(replace(dataset, notes=(*dataset.notes, *notes)))


def _feature_rows(nodes: Mapping[Any, Mapping[str, Any]], keys: Sequence[str]) -> np.ndarray:
    rows: list[np.ndarray] = []
    for node, attributes in nodes.items():
        if missing := [key for key in keys if attributes.get(key) is None]:
            raise UsageError(f"The node {node!r} lacks the feature attribute {missing[0]!r}.")
        rows.append(np.concatenate([np.ravel(_array("features", attributes[key])) for key in keys]))
        if len(rows[-1]) != len(rows[0]):
            raise UsageError(
                f"The node {node!r} has {len(rows[-1])} features, but the first has {len(rows[0])}."
            )
    return np.stack(rows)


def _split_masks(nodes: Mapping[Any, Mapping[str, Any]], key: str) -> dict[str, list[bool]]:
    words = [str(attributes.get(key)).strip().lower() for attributes in nodes.values()]
    if odd := sorted(set(words).difference(IN_NO_SPLIT, *SPLIT_WORDS.values())):
        raise UsageError(
            f"A node's split is {odd[0]!r}, but must be just one of train, val and test, or None."
        )
    return {part: [word in names for word in words] for part, names in SPLIT_WORDS.items()}


def _array(what: str, values: Any) -> Any:
    """A NumPy or SciPy array, or None."""
    if values is None or sp.issparse(values):
        return values
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.is_floating_point():
            values = values.float()  # NumPy has no bfloat16
        if str(values.layout) != "torch.strided":
            entries = values.to_sparse_coo().coalesce()
            return sp.coo_array(
                (entries.values().numpy(), tuple(entries.indices().numpy())), tuple(values.shape)
            )
    try:
        return np.asarray(values)
    except ValueError as error:
        raise UsageError(f"The rows of {what} differ in length.") from error


def _labels(labels: Any) -> Any:
    if hasattr(labels, "isna"):  # pandas has several kinds of missing value
        return labels.astype(object).where(labels.notna(), None).to_numpy()
    if isinstance(labels, list | tuple):
        return [label.tolist() if hasattr(label, "tolist") else label for label in labels]
    if np.ndim(array := _array("labels", labels)) == 0:
        raise UsageError(f"labels must hold one label for each node, not {labels!r}.")
    return array


def _pairs(links: Any, num_nodes: int) -> tuple[Any, Any]:
    """Rows (source, target), and their weights if `links` is a matrix."""
    shape = np.shape(links)
    if sp.issparse(links) or (len(shape) == 2 and min(shape) > 2 and shape[0] == shape[1]):
        return links_of_matrix(ORIGIN, links, num_nodes)
    if shape == (2, 2) and links[0, 1] != links[1, 0]:
        raise UsageError("links of shape (2, 2) could be rows or columns of pairs; give an adjacency matrix.")
    if shape != (0,) and (len(shape) != 2 or 2 not in shape):
        raise UsageError(f"links has the shape {shape}, not (nodes, nodes), (links, 2) or (2, links).")
    return links if shape[-1] == 2 else links.T, None


def _items(values: Any) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _node_name(node: Any) -> str | int:
    return int(node) if isinstance(node, int | np.integer) else str(node)
