"""The sparse, differentiable matrix that a defense sees."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from robench.graph import attention, ops
from robench.graph.features import as_dense
from robench.graph.messages import differences
from robench.graph.pattern import Pattern
from robench.graph.tape import Reading, Reduction, Tape


class Adjacency:
    """An n × n matrix whose entry (u, v) weighs the link from u to v, so row u gathers along out-links.

    It is a vector of values on a pattern that holds both directions of every link, the diagonal, and any
    candidate links. Most of these are padding: an entry of value 0 is no link.
    """

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        self._pattern = pattern
        self._values = values
        self._derived: dict[Callable[[Adjacency], Any], Any] = {}

    @classmethod
    def of_pattern(cls, pattern: Pattern) -> Adjacency:
        return cls(pattern, pattern.tensor(pattern.weights.copy()))

    @classmethod
    def from_dense(cls, matrix: Tensor, candidates: Tensor | None = None) -> Adjacency:
        """The non-zero entries off the diagonal, and those that `candidates` marks, with their gradients."""
        listed = ops.array(matrix != 0 if candidates is None else (matrix != 0) | candidates)
        np.fill_diagonal(listed, False)
        pattern = Pattern.of_links(np.argwhere(listed), len(matrix), str(matrix.device))
        if candidates is not None:
            pattern.candidates = listed[pattern.rows, pattern.cols]
        return cls(pattern, matrix[pattern.row_index, pattern.col_index] * (1 - pattern.identity))

    def to_dense(self) -> Tensor:
        return self._values.new_zeros(self.shape).index_put((self.rows, self.cols), self._values)

    def to_scipy(self) -> sp.csr_array:
        """The non-zero entries, without gradients."""
        self._read("edge_index")
        values, pattern = ops.array(self._values), self._pattern
        real = values != 0
        return sp.csr_array((values[real], (pattern.rows[real], pattern.cols[real])), self.shape)

    @property
    def num_nodes(self) -> int:
        return self._pattern.size

    @property
    def shape(self) -> tuple[int, int]:
        return self.num_nodes, self.num_nodes

    @property
    def rows(self) -> Tensor:
        self._read("entries")
        return self._pattern.row_index

    @property
    def cols(self) -> Tensor:
        self._read("entries")
        return self._pattern.col_index

    @property
    def values(self) -> Tensor:
        self._read("entries")
        return self._values

    def with_values(self, values: Tensor) -> Adjacency:
        if values.shape != self._values.shape:
            raise ValueError(f"with_values needs one value for each of the {len(self._values)} entries")
        self._read("reweights")
        return self._like(values)

    @cached_property
    def edge_index(self) -> Tensor:
        """Sources in row 0 and targets in row 1, for PyG, whose layers gather along in-links."""
        pattern = self._pattern
        return pattern.tensor(
            np.stack([pattern.rows[self._listed], pattern.cols[self._listed]]).astype(np.int64)
        )

    @property
    def edge_weight(self) -> Tensor:
        """One weight for each column of `edge_index`."""
        return ops.gather(self._values, self._listed)

    @cached_property
    def _listed(self) -> np.ndarray:
        self._read("edge_index")
        real, candidates = ops.array(self._values) != 0, self._pattern.candidates
        listed = real if candidates is None else real | candidates | candidates[self._pattern.mirror]
        return np.flatnonzero(listed).astype(np.int32)

    @cached_property
    def T(self) -> Adjacency:
        return self._like(ops.gather(self._values, self._pattern.mirror))

    def __add__(self, other: Adjacency) -> Adjacency:
        return self._like(self._values + self._aligned(other))

    def __sub__(self, other: Adjacency) -> Adjacency:
        return self._like(self._values - self._aligned(other))

    def __mul__(self, other: Adjacency | Tensor | float) -> Adjacency:
        """The product with a number, or entry by entry with another matrix."""
        if isinstance(other, Tensor) and other.numel() > 1:
            return self.with_values(self._values * other)
        return self._like(self._values * (self._aligned(other) if isinstance(other, Adjacency) else other))

    __rmul__ = __mul__

    def __truediv__(self, number: float) -> Adjacency:
        return self._like(self._values / number)

    def __neg__(self) -> Adjacency:
        return self._like(-self._values)

    def __matmul__(self, dense: Tensor) -> Tensor:
        if len(dense) != self.num_nodes:
            raise ValueError(
                f"adj @ h needs one row for each of the {self.num_nodes} nodes, not {len(dense)}"
            )
        if dense.dim() != 2:
            return (self @ dense.reshape(len(dense), -1)).reshape(dense.shape)
        values, dense = self._promoted(as_dense(dense))
        return self._reduced("product", ops.product(self._pattern, values, dense), values, dense)

    def weighted_sum(self, messages: Tensor) -> Tensor:
        """For each row, Σ value · message, where `messages` has one row an entry."""
        if messages.dim() != 2 or len(messages) != len(self._values):
            raise ValueError(f"weighted_sum needs one row for each of the {len(self._values)} entries")
        values, messages = self._promoted(messages)
        return self._reduced("messages", ops.weighted_sum(self._pattern, values, messages), values, messages)

    def head_product(self, weights: Tensor, dense: Tensor) -> Tensor:
        """(this ∘ weights[:, k]) @ the k-th block of `dense`'s columns, for each head k, side by side."""
        self._read("reweights")
        if weights.dim() != 2 or len(weights) != len(self._values):
            raise ValueError(
                f"head_product needs a row of weights for each of the {len(self._values)} entries"
            )
        if dense.dim() != 2 or not weights.shape[1] or dense.shape[1] % weights.shape[1]:
            raise ValueError(f"head_product needs as many columns for each of the {weights.shape[1]} heads")
        values, dense = self._promoted(self._per_node(dense))
        pattern, weights = self._pattern, weights.to(dense.dtype)
        recorded = isinstance(pattern.surroundings, Tape)  # nothing else reads the messages, which are large
        terms = attention.head_messages(pattern, weights, dense) if recorded else dense
        return self._reduced(
            "messages", attention.head_product(pattern, values, weights, dense), values, terms
        )

    def row_sums(self) -> Tensor:
        return self._reduced("sum", ops.row_sums(self._pattern, self._values), self._values, self._values)

    def row_max(self, scores: Tensor) -> Tensor:
        """Each row's largest score among its positive entries, or 0. It steadies a softmax: no gradient."""
        return self._reduced("order", ops.row_max(self._pattern, self._values, scores), self._values, scores)

    def neighbour_max(self, dense: Tensor) -> Tensor:
        """As `row_max`, for scores that belong to the neighbours: one row a node, column by column."""
        self._read("entries")
        peaks = attention.neighbour_max(self._pattern, self._values, self._per_node(dense))
        return self._reduced("order", peaks, self._values, dense)

    def row_median(self, dense: Tensor) -> Tensor:
        """Each row's weighted median of its neighbours' rows of `dense`, column by column; 0 if empty."""
        self._read("entries")
        values, dense = self._promoted(self._per_node(dense))
        return self._reduced("order", ops.row_median(self._pattern, values, dense), values, dense)

    def distances(self, left: Tensor, right: Tensor) -> Tensor:
        """‖left[u] − right[v]‖ for each entry (u, v)."""
        self._read("entries")
        if left.shape != right.shape:
            raise ValueError("distances needs two matrices of one shape")
        return ops.distances(self._pattern, self._per_node(left), right)

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """left[u] · right[v] for each entry (u, v)."""
        return attention.dots(self._pattern, *self._ends(left, right))

    def sums(self, left: Tensor, right: Tensor) -> Tensor:
        """left[u] + right[v] for each entry (u, v)."""
        return attention.sums(self._pattern, *self._ends(left, right))

    def differences(self, dense: Tensor) -> Tensor:
        """dense[u] − dense[v] for each entry (u, v), as messages for `weighted_sum`."""
        self._read("entries")
        return differences(self._pattern, self._per_node(dense))

    def pairwise(self, function: Callable[[Tensor, Tensor, Tensor], Tensor], x: Tensor) -> Tensor:
        """`function(x, rows, cols)`, remembered: for constants of a pair, such as feature similarity."""
        self._read("reweights")
        seen, result = self._pattern.memo.get(function, (None, None))
        if seen is not x:
            with torch.inference_mode(False), torch.no_grad():
                result = function(x, self.rows, self.cols)
            self._pattern.memo[function] = x, result
        return result

    def derived[Result](self, function: Callable[[Adjacency], Result]) -> Result:
        """`function(self)`, for a function of the links alone. Training thus computes it only once.

        The result lives on this matrix, so no other graph can see it, and a search always computes it anew.
        """
        searched = self._values.requires_grad or self._pattern.surroundings is not None
        if searched or torch.is_inference_mode_enabled():
            return function(self)
        if function not in self._derived:
            self._derived[function] = function(self)
        return self._derived[function]

    def with_self_loops(self, weight: Tensor | float = 1.0) -> Adjacency:
        """Add `weight`, a number or one value a node, to the diagonal."""
        if not isinstance(weight, Tensor):
            return self._like(self._values.add(self._pattern.identity, alpha=weight))
        loops = self._spread(weight, self._pattern.rows) if weight.dim() else weight
        return self._like(self._values + self._pattern.identity * loops)

    def scaled(self, left: Tensor | None = None, right: Tensor | None = None) -> Adjacency:
        """diag(left) · this · diag(right)."""
        values = self._values
        if left is not None:
            values = values * self._spread(left, self._pattern.rows)
        if right is not None:
            values = values * self._spread(right, self._pattern.cols)
        return self._like(values)

    def row_normalized(self, floor: float | None = None) -> Adjacency:
        """D⁻¹ · this. Row sums count as at least `floor`; without one, an empty row's counts as 1."""
        return self.scaled(self._degrees(floor).reciprocal())

    def sym_normalized(self, floor: float | None = None) -> Adjacency:
        """D^-½ · this · D^-½, with D as in `row_normalized`."""
        scale = self._degrees(floor).rsqrt()
        return self.scaled(scale, scale)

    def _degrees(self, floor: float | None) -> Tensor:
        sums = self.row_sums()
        return sums + (sums == 0) if floor is None else sums.clamp(min=floor)

    def _like(self, values: Tensor) -> Adjacency:
        return Adjacency(self._pattern, values)

    def _aligned(self, other: Adjacency) -> Tensor:
        if not isinstance(other, Adjacency) or other._pattern is not self._pattern:
            raise ValueError("only matrices made from the same `adj` can be combined; is one cached?")
        return other._values

    def _per_node(self, tensor: Tensor) -> Tensor:
        """The kernels do not check their bounds."""
        if len(tensor) != self.num_nodes:
            raise ValueError(f"expected one row for each of the {self.num_nodes} nodes, not {len(tensor)}")
        return tensor

    def _ends(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        self._read("entries")
        if left.dim() != 2 or left.shape != right.shape:
            raise ValueError("expected two matrices of one shape")
        return self._per_node(left), right

    def _spread(self, by_node: Tensor, ends: np.ndarray) -> Tensor:
        """For each entry, the value of one of its ends, from a vector or a column."""
        if by_node.numel() != self.num_nodes:
            raise ValueError(
                f"expected one value for each of the {self.num_nodes} nodes, not {tuple(by_node.shape)}"
            )
        return ops.gather(by_node if by_node.dim() == 1 else by_node.flatten(), ends)

    def _promoted(self, dense: Tensor) -> tuple[Tensor, Tensor]:
        dtype = torch.promote_types(self._values.dtype, dense.dtype)
        return self._values.to(dtype), dense.to(dtype)

    def _reduced(self, kind: Reduction, result: Tensor, values: Tensor, terms: Tensor) -> Tensor:
        around = self._pattern.surroundings
        return result if around is None else around.reduced(self._pattern, kind, result, values, terms)

    def _read(self, what: Reading) -> None:
        if self._pattern.surroundings is not None:
            self._pattern.surroundings.read(what)
