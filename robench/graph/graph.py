"""A directed graph with node features and labels. Importing it does not import torch."""

import copy
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from robench.arrays import Floats, Ints

if TYPE_CHECKING:
    from torch import Tensor

    from robench.graph.adjacency import Adjacency
    from robench.graph.pattern import Pattern

UNLABELLED = -1


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True, eq=False)
class Split:
    """The node numbers to train on, validate on and test on."""

    train: Ints
    val: Ints
    test: Ints


@dataclass(frozen=True, eq=False)
class Graph:
    """An immutable directed graph. The readers in `robench.data` check and clean what goes in here.

    Attributes:
        links: int64 rows (source, target), sorted, without repeats or loops.
        features: float32, one row a node; a CSR array when most entries are zero.
        labels: int64 class numbers, `UNLABELLED` where there is none or it is hidden.
        class_names: the user's name for each class number.
        node_names: the user's name for each node number, or None if they are the numbers.
        own_split: the split that came with the data, if any.
        has_features: False if `features` is an identity matrix that stands in for none.
        device: where `x`, `y` and `adj` live.
    """

    links: Ints
    features: Floats | sp.csr_array
    labels: Ints
    class_names: Sequence[str | int]
    node_names: Sequence[str | int] | None = None
    own_split: Split | None = None
    has_features: bool = True
    device: str = "cpu"

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def num_features(self) -> int:
        return self.features.shape[1]

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    def node_name(self, node: int) -> str | int:
        return int(node) if self.node_names is None else self.node_names[node]

    def relabelled(self, labels: Ints) -> Graph:
        """The same graph with other labels. It shares all that was computed from the links and features."""
        graph = copy.copy(self)
        vars(graph).update(labels=labels)
        for stale in "y", "digest":
            vars(graph).pop(stale, None)
        return graph

    def flipped(self, links: Ints) -> Graph:
        """The graph without those of these links that it has, and with the others."""
        keys = np.setxor1d(*(part @ np.array([self.num_nodes, 1]) for part in (self.links, links)))
        return replace(self, links=np.stack(np.divmod(keys, self.num_nodes), 1))

    def read_only(self) -> Graph:
        """The same graph, whose arrays refuse writes, so that one method cannot change another's results."""
        graph, features = copy.copy(self), self.features
        if isinstance(features, np.ndarray):
            features = read_only(features)
        else:
            features = copy.copy(features)
            vars(features).update(
                {name: read_only(getattr(features, name)) for name in ("data", "indices", "indptr")}
            )
        arrays = {name: read_only(getattr(self, name)) for name in ("links", "labels", "degrees")}
        vars(graph).update(arrays, features=features)
        return graph

    @cached_property
    def degrees(self) -> Ints:
        """In-degree plus out-degree."""
        return np.bincount(self.links.ravel(), minlength=self.num_nodes)

    @cached_property
    def digest(self) -> str:
        """A hash of everything that a result can depend on."""
        x, split = self.features, self.own_split
        arrays: list[np.ndarray] = [self.links, self.labels]
        arrays += [x] if isinstance(x, np.ndarray) else [x.indptr, x.indices, x.data]
        arrays += [split.train, split.val, split.test] if split else []
        names = [list(self.class_names), list(self.node_names or [])]
        header = [names, self.num_features, self.has_features, [part.shape for part in arrays]]
        digest = hashlib.sha256(json.dumps(header).encode())
        for part in arrays:
            digest.update(np.ascontiguousarray(part, np.float32 if part.dtype.kind == "f" else np.int64).data)
        return digest.hexdigest()

    @cached_property
    def pattern(self) -> Pattern:
        from robench.graph.pattern import Pattern

        return Pattern.of_links(self.links, self.num_nodes, self.device)

    @property
    def adj(self) -> Adjacency:
        """The adjacency matrix: entry (u, v) is 1 for a link from u to v."""
        from robench.graph.adjacency import Adjacency

        return Adjacency.of_pattern(self.pattern)

    @cached_property
    def x(self) -> Tensor:
        """The features as a tensor. It acts as a dense one, but sparse features stay sparse inside."""
        from robench.graph.features import as_tensor

        return as_tensor(self.features, self.device)

    @cached_property
    def y(self) -> Tensor:
        """The labels as a tensor."""
        import torch

        return torch.tensor(self.labels, device=self.device)
