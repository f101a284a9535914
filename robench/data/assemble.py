"""The one way from raw arrays to a Dataset: every reader's result is checked and cleaned here."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from robench.arrays import Floats, Ints
from robench.data.dataset import Dataset, counted
from robench.data.labels import number_classes
from robench.data.limits import check_size
from robench.errors import UsageError
from robench.graph.graph import UNLABELLED, Graph, Split

SPLIT_PARTS = ("train", "val", "test")
DENSEST_SPARSE = 0.25

NodeName = Callable[[int], str]


def assemble(
    origin: object,
    links: Any,
    labels: Any,
    features: Any = None,
    *,
    weights: Any = None,
    node_names: Sequence[str | int] | None = None,
    classes: Sequence[Any] | None = None,
    split: Mapping[str, Any] | None = None,
    feature_names: Sequence[str] | None = None,
    notes: Sequence[str] = (),
) -> Dataset:
    """Check and clean a graph. Its arguments are copied, never changed.

    Args:
        origin: what messages call the source.
        links: rows (source, target) of node numbers.
        labels: one a node. They fix the number of nodes.
        weights: one a link. They are dropped, and a weight of 0 means no link.
        split: a mask or node numbers for each of `SPLIT_PARTS`.
    """
    numbers, class_names = number_classes(origin, labels, classes)
    n = len(numbers)
    check_size(origin, "nodes", n)
    if node_names is not None:
        _check_names(origin, node_names, n)

    def node(number: int) -> str:
        return repr(int(number) if node_names is None else node_names[number])

    clean_links, link_notes = _clean_links(origin, links, weights, n)
    own_split, split_notes = _clean_split(origin, split, numbers, node) if split else (None, [])
    has_features = features is not None and np.shape(features)[1:] != (0,)
    graph = Graph(
        links=clean_links,
        features=_clean_features(origin, features, n, node) if has_features else _identity(n),
        labels=numbers,
        class_names=class_names,
        node_names=node_names,
        own_split=own_split,
        has_features=has_features,
    )
    return Dataset(str(origin), graph, (*link_notes, *notes, *split_notes), feature_names=feature_names)


def sorted_links(links: Ints, num_nodes: int) -> Ints:
    """The distinct links, in order."""
    keys = np.sort(links[:, 0] * num_nodes + links[:, 1])
    return np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], num_nodes), axis=1)


def links_of_matrix(origin: object, matrix: Any, num_nodes: int) -> tuple[Ints, Floats]:
    """The links and weights of an adjacency matrix whose row i lists the out-links of node i."""
    if matrix.shape != (num_nodes, num_nodes):
        raise UsageError(
            f"{origin} has {num_nodes:,} labels but an adjacency matrix of shape {matrix.shape}."
        )
    entries = sp.coo_array(matrix if sp.issparse(matrix) else _as_floats(origin, "link weights", matrix))
    return np.stack([entries.row, entries.col], axis=1), entries.data


def _check_names(origin: object, names: Sequence[str | int], num_nodes: int) -> None:
    if len(names) != num_nodes:
        raise UsageError(f"{origin} has {num_nodes:,} labels but {len(names):,} node ids.")
    [(name, count)] = Counter(map(str, names)).most_common(1)
    if count > 1:
        raise UsageError(f"{origin} repeats the node id {name!r}.")


def _node_numbers(origin: object, what: str, values: Any, num_nodes: int) -> Ints:
    array = np.asarray(values)
    if array.size and (array.dtype.kind not in "iuf" or (array != array.round()).any()):
        raise UsageError(f"{origin} has {what} something other than a node number.")
    if (unknown := array[(array < 0) | (array >= num_nodes)]).size:
        raise UsageError(
            f"{origin} has {what} the unknown node {unknown[0]}; its nodes are 0 to {num_nodes - 1}."
        )
    return array.astype(np.int64)


def _clean_links(origin: object, links: Any, weights: Any, num_nodes: int) -> tuple[Ints, list[str]]:
    check_size(origin, "links", len(links))
    if not len(links):
        raise UsageError(f"{origin} has no links.")
    links = _node_numbers(origin, "a link to", links, num_nodes)
    weights = np.ones(len(links)) if weights is None else _as_floats(origin, "link weights", weights)
    if weights.shape != (len(links),) or not np.isfinite(weights).all():
        raise UsageError(f"{origin} must have one finite weight for each link, or no weights.")
    links, absent = links[weights != 0], int((weights == 0).sum())
    proper = links[links[:, 0] != links[:, 1]]
    distinct = sorted_links(proper, num_nodes)
    dropped = {
        "loop": len(links) - len(proper),
        "repeated link": len(proper) - len(distinct),
        "zero-weight link": absent,
        "link weight": int(((weights != 0) & (weights != 1)).sum()),
    }
    phrases = [counted(count, noun) for noun, count in dropped.items() if count]
    return distinct, [f"dropped {', '.join(phrases)}"] if phrases else []


def _as_floats(origin: object, what: str, values: Any) -> Floats:
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO":
            with np.errstate(over="ignore"):  # it becomes infinite, which the caller refuses
                return array.astype(np.float32, order="C")
    except TypeError, ValueError:
        pass
    raise UsageError(f"{origin} has non-numeric {what}.")


def _identity(num_nodes: int) -> sp.csr_array:
    return sp.eye_array(num_nodes, dtype=np.float32, format="csr")


def _clean_features(origin: object, features: Any, num_nodes: int, node: NodeName) -> Floats | sp.csr_array:
    shape = np.shape(features)
    if len(shape) not in (1, 2) or shape[0] != num_nodes:
        raise UsageError(f"{origin} has {num_nodes:,} nodes but features of shape {shape}.")
    width = shape[1] if len(shape) == 2 else 1
    check_size(origin, "features", width)
    check_size(origin, "feature values", features.nnz if sp.issparse(features) else num_nodes * width)
    if sp.issparse(features):
        x = sp.csr_array(features.reshape(num_nodes, width), copy=True)
        x.data = _as_floats(origin, "features", x.data)
        x.sum_duplicates()
        x.eliminate_zeros()
        values = x.data
    else:
        x = values = _as_floats(origin, "features", features).reshape(num_nodes, width)
    if not np.isfinite(values).all():
        entries = sp.coo_array(x)
        first = np.isfinite(entries.data).argmin()
        raise UsageError(
            f"{origin} has a non-finite value, {entries.data[first]}, "
            f"in feature {entries.col[first]} of node {node(entries.row[first])}."
        )
    # The values alone decide the layout, so that a graph has one digest whatever it was read from.
    if np.count_nonzero(values) <= DENSEST_SPARSE * num_nodes * width:
        return sp.csr_array(x)
    return x.toarray() if sp.issparse(x) else np.add(x, 0, out=x)  # adding 0 turns -0.0 into 0.0


def _clean_split(
    origin: object, split: Mapping[str, Any], labels: Ints, node: NodeName
) -> tuple[Split, list[str]]:
    masks = {part: _split_mask(origin, part, split.get(part, []), len(labels)) for part in SPLIT_PARTS}
    for first, second in combinations(SPLIT_PARTS, 2):
        if (both := masks[first] & masks[second]).any():
            raise UsageError(
                f"{origin} has overlapping splits: node {node(both.argmax())} is in {first} and in {second}."
            )
    labelled, assigned = labels != UNLABELLED, np.any(list(masks.values()), axis=0)
    notes = []
    if count := int((assigned & ~labelled).sum()):
        notes.append(f"took {counted(count, 'unlabelled node')} out of its split")
    if count := int((labelled & ~assigned).sum()):
        notes.append(f"its split leaves out {counted(count, 'labelled node')}")
    return Split(*(np.flatnonzero(masks[part] & labelled) for part in SPLIT_PARTS)), notes


def _split_mask(origin: object, part: str, members: Any, num_nodes: int) -> np.ndarray:
    members = np.asarray(members)
    if members.shape == (num_nodes,) and ((members == 0) | (members == 1)).all():
        return members == 1
    if members.ndim != 1 or members.dtype == bool:
        raise UsageError(f"{origin} has {num_nodes:,} nodes but a {part} mask of shape {members.shape}.")
    mask = np.zeros(num_nodes, bool)
    mask[_node_numbers(origin, f"in its {part} split", members, num_nodes)] = True
    return mask
