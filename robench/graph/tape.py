"""Lets a subgraph stand in for the whole graph.

A tape records every row reduction of one pass over the clean graph. When the same defense then runs on a
subgraph, each row that was cut gets its missing links' share from the tape. Degrees on the rim are thus
exact, hubs need no expanding, and a deep model can be searched at a small radius.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from torch import Tensor

from robench.arrays import Floats, Ints
from robench.graph import kernels
from robench.graph.ops import array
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
    shares: dict[int, tuple[Tensor, Tensor]] = field(default_factory=dict)

    def reduced(
        self, pattern: Pattern, kind: Reduction, result: Tensor, values: Tensor, terms: Tensor
    ) -> Tensor:
        position, self.position = self.position, self.position + 1
        rows = self.cut if kind == "sum" else self.cut_and_active
        # A loop that runs to convergence may leave the tape; its subgraph is then merely less accurate.
        if not len(rows) or position >= len(self.tape.steps):
            return result
        step = self.tape.steps[position]
        if step.kind != kind or step.totals.shape[1] != result[0].numel():
            return result
        if position not in self.shares:
            share = self._share(pattern, step, rows).reshape(len(rows), *result.shape[1:])
            self.shares[position] = pattern.tensor(rows.astype(np.int64)), pattern.tensor(share)
        if kind == "order":
            return result.index_copy(0, *self.shares[position])
        return result.index_put_(self.shares[position][:1], self.shares[position][1], accumulate=True)

    def _share(self, pattern: Pattern, step: Step, rows: Ints) -> Floats:
        if step.kind == "order":
            return step.totals[self.nodes[rows]]
        return kernels.outside_share(
            pattern.ptr, rows, self.nodes, self.origin, step.values, step.at, step.terms, step.totals
        )
