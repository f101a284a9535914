"""Lets a subgraph stand in for the whole graph.

A tape records every row reduction of one pass over the clean graph. When the same defense then runs on a
subgraph, each row that was cut gets its missing links' share from the tape. Degrees on the rim are thus
exact, hubs need no expanding, and a deep model can be searched at a small radius.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from robench.arrays import Floats, Ints
from robench.graph import kernels
from robench.graph.moves import offsets, spans
from robench.graph.ops import array, csr_product
from robench.graph.pattern import Pattern

Reduction = Literal["sum", "product", "messages", "order"]
Reading = Literal["entries", "reweights", "edge_index"]


@dataclass(frozen=True)
class Step:
    """totals[row] = Σ values[entry] · terms[at[entry]], unless it is an order statistic."""

    kind: Reduction
    totals: Floats
    values: Floats
    at: Ints
    terms: Floats


class Surroundings:
    """Sees what a defense does with the matrices of one pattern."""

    def reduced(
        self, pattern: Pattern, kind: Reduction, result: Tensor, values: Tensor, terms: Tensor
    ) -> Tensor:
        raise NotImplementedError

    def read(self, what: Reading) -> None:
        """The defense went past the reductions, to the entries themselves."""


@dataclass
class Tape(Surroundings):
    steps: list[Step] = field(default_factory=list)
    readings: set[Reading] = field(default_factory=set)

    def reduced(
        self, pattern: Pattern, kind: Reduction, result: Tensor, values: Tensor, terms: Tensor
    ) -> Tensor:
        totals, weights = array(result).reshape(len(result), -1).copy(), array(values)
        if kind == "product":
            at, kept = pattern.cols, array(terms).copy()
        elif kind == "messages":
            at, kept = np.arange(len(weights), dtype=np.int32), array(terms)
        else:
            at, kept = np.zeros(len(weights), np.int32), np.ones((1, 1), totals.dtype)
        self.steps.append(Step(kind, totals, weights, at, kept))
        return result

    def read(self, what: Reading) -> None:
        self.readings.add(what)


@dataclass
class Replay(Surroundings):
    """Completes a subgraph's cut rows.

    Attributes:
        nodes, origin: each node's and each entry's position in the whole graph; −1 for a new entry.
        cut: the rows that lack some of their entries.
        cut_and_active: those of them whose products anyone reads.
    """

    tape: Tape
    nodes: Ints
    origin: Ints
    cut: Ints
    cut_and_active: Ints
    position: int = 0
    _shares: dict[int, Tensor] = field(default_factory=dict)
    _row_sets: dict[int, _Rows] = field(default_factory=dict)

    def reduced(
        self, pattern: Pattern, kind: Reduction, result: Tensor, values: Tensor, terms: Tensor
    ) -> Tensor:
        position, self.position = self.position, self.position + 1
        cut = self.cut if kind == "sum" else self.cut_and_active
        # A loop that runs to convergence may leave the tape; its subgraph is then merely less accurate.
        if not len(cut) or position >= len(self.tape.steps):
            return result
        step = self.tape.steps[position]
        if step.kind != kind or step.totals.shape[1] != result.numel() // pattern.size:
            return result
        if kind == "order":
            clean = pattern.tensor(step.totals[self.nodes[cut]]).view(len(cut), *result.shape[1:])
            return result.index_copy(0, pattern.tensor(cut.astype(np.int64)), clean)
        if len(cut) not in self._row_sets:
            self._row_sets[len(cut)] = _Rows(pattern, cut, self.nodes, self.origin)
        rows = self._row_sets[len(cut)]
        if position not in self._shares:
            self._shares[position] = rows.outside_share(step).view(-1, *result.shape[1:]).to(result.device)
        share = self._shares[position]
        return result.add_(share) if rows.index is None else result.index_add_(0, rows.index, share)


class _Rows:
    """Some rows of a subgraph. If they are many, taking all is faster, and a complete row lacks nothing."""

    def __init__(self, pattern: Pattern, rows: Ints, nodes: Ints, origin: Ints) -> None:
        self.index: Tensor | None = None
        self._ptr = pattern.ptr
        if 8 * len(rows) < pattern.size:
            counts = pattern.ptr[rows + 1] - pattern.ptr[rows]
            self.index, self._ptr = pattern.tensor(rows), offsets(counts).astype(np.int32)
            nodes, origin = nodes[rows], origin[spans(pattern.ptr[rows], counts)]
        self._nodes, self._origin = torch.from_numpy(nodes), np.maximum(origin, 0)
        self._is_old = (origin >= 0).astype(np.float32)
        self._gathered: dict[int, np.ndarray] = {}

    def outside_share(self, step: Step) -> Tensor:
        """Each row's total on the whole graph, less what its entries here gave to that."""
        weights = torch.from_numpy(self._gather(step.values) * self._is_old)
        inside = csr_product(self._ptr, self._gather(step.at), weights, torch.from_numpy(step.terms))
        return torch.from_numpy(step.totals).index_select(0, self._nodes).sub_(inside)

    def _gather(self, by_entry: np.ndarray) -> np.ndarray:
        """A deep model multiplies by one matrix again and again."""
        address = by_entry.ctypes.data
        if address not in self._gathered:
            self._gathered[address] = kernels.gather(by_entry, self._origin)
        return self._gathered[address]
