"""The positions that the matrices of one graph share."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from robench.arrays import Bools, Floats, Ints
from robench.graph.kernels import kernel

if TYPE_CHECKING:
    from robench.graph.tape import Surroundings


@dataclass(eq=False)
class Pattern:
    """A symmetric CSR pattern in which every row starts with its diagonal entry.

    Attributes:
        mirror: for the entry (u, v), the position of (v, u), so that transposing is one gather.
        weights: the graph's link weights; 0 on the diagonal and against a one-way link.
        active: the rows whose products anyone reads.
        candidates: the entries that a gradient search may switch on, if one is under way.
        surroundings: what records or replays the rest of the graph, if anything.
    """

    ptr: Ints
    rows: Ints
    cols: Ints
    mirror: Ints
    weights: Floats
    active: Ints
    device: str = "cpu"
    candidates: Bools | None = None
    surroundings: Surroundings | None = None
    memo: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of_links(cls, links: Ints, size: int, device: str = "cpu") -> Pattern:
        """The pattern of distinct links without loops. After its diagonal, each row is sorted."""
        source, target = links.astype(np.int64, copy=False).T
        keys = np.minimum(source, target) * size + np.maximum(source, target)
        pairs, pair_of_link = np.unique(keys, return_inverse=True)
        ptr, rows, cols, mirror, entries = assemble(size, *np.array(np.divmod(pairs, size), np.int32))
        upper = entries[pair_of_link]
        weights = np.zeros(len(cols), np.float32)
        weights[np.where(source < target, upper, mirror[upper])] = 1
        return cls(ptr, rows, cols, mirror, weights, np.arange(size, dtype=np.int32), device)

    @property
    def size(self) -> int:
        return len(self.ptr) - 1

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def watched_by(self, surroundings: Surroundings) -> Pattern:
        return replace(self, surroundings=surroundings, memo={})

    def neighbours(self, node: int) -> Ints:
        """The nodes linked to `node` in either direction."""
        return self.cols[self.ptr[node] + 1 : self.ptr[node + 1]]

    def find(self, u: Ints, v: Ints) -> Ints:
        """The position of each entry (u, v), or −1. Rows must be sorted, as `of_links` leaves them."""
        if np.shape(u) != np.shape(v):
            u, v = (ends.copy() for ends in np.broadcast_arrays(u, v))
        rows, cols = (np.ascontiguousarray(ends, np.int64).ravel() for ends in (u, v))
        self.check_nodes(rows)
        return _find_all(self.ptr, self.cols, rows, cols).reshape(np.shape(u))

    def check_nodes(self, *arrays: Ints) -> None:
        """The kernels do not check their bounds."""
        if any(nodes.size and (nodes.min() < 0 or nodes.max() >= self.size) for nodes in arrays):
            raise ValueError(f"a node is not among the graph's {self.size}")

    def has_links(self, u: Ints, v: Ints) -> Bools:
        entries = self.find(u, v)
        return (entries >= 0) & (self.weights[entries] > 0)

    # Tensors that outlive a call must not be made in inference mode, or autograd would refuse them later.
    @cached_property
    @torch.inference_mode(False)
    def row_index(self) -> Tensor:
        return self.tensor(self.rows.astype(np.int64))

    @cached_property
    @torch.inference_mode(False)
    def col_index(self) -> Tensor:
        return self.tensor(self.cols.astype(np.int64))

    @cached_property
    @torch.inference_mode(False)
    def row_starts(self) -> Tensor:
        return self.tensor(self.ptr.astype(np.int64))

    @cached_property
    @torch.inference_mode(False)
    def identity(self) -> Tensor:
        return self.tensor((self.rows == self.cols).astype(np.float32))


@kernel
def assemble(size: int, first: Ints, second: Ints) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """Lay out distinct unordered pairs. Gives ptr, rows, cols, mirror and each (first, second)'s position."""
    ptr = np.ones(size + 1, np.int32)
    ptr[0] = 0
    for pair in range(len(first)):
        ptr[first[pair] + 1] += 1
        ptr[second[pair] + 1] += 1
    for row in range(size):
        ptr[row + 1] += ptr[row]
    rows, cols, mirror = (
        np.empty(ptr[size], np.int32),
        np.empty(ptr[size], np.int32),
        np.empty(ptr[size], np.int32),
    )
    free = np.empty(size, np.int32)
    for row in range(size):
        at = ptr[row]
        rows[at], cols[at], mirror[at], free[row] = row, row, at, at + 1
    entries = np.empty(len(first), np.int32)
    for pair in range(len(first)):
        u, v = first[pair], second[pair]
        there, back = free[u], free[v]
        free[u], free[v], entries[pair] = there + 1, back + 1, there
        rows[there], cols[there], mirror[there] = u, v, back
        rows[back], cols[back], mirror[back] = v, u, there
    return ptr, rows, cols, mirror, entries


@kernel
def find(ptr: Ints, cols: Ints, u: int, v: int) -> int:
    low, end = ptr[u] + 1, ptr[u + 1]
    high = end
    while low < high:
        middle = (low + high) >> 1
        if cols[middle] < v:
            low = middle + 1
        else:
            high = middle
    return low if low < end and cols[low] == v else -1


@kernel
def _find_all(ptr: Ints, cols: Ints, u: Ints, v: Ints) -> Ints:
    entries = np.empty(len(u), np.int64)
    for i in range(len(u)):
        entries[i] = find(ptr, cols, u[i], v[i])
    return entries
