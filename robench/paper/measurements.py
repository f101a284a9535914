"""Our numbers: all that the page is built from, and the file that holds them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError, model_validator

from robench.arrays import Bools
from robench.core.records import Cell, Name
from robench.errors import UsageError
from robench.paper.links import KINDS, count_links
from robench.paper.runs import FULL, QUICK, Run, Scale
from robench.report.reliability import with_cross_flags
from robench.report.tally import Tally


@dataclass(frozen=True)
class Measurement:
    """A cell's tally, with the two things that the paper shows and a tally lacks."""

    run: Run
    tally: Tally
    clean_std: float = 0.0
    links: list[list[int]] = field(default_factory=list)  # flips of each kind, one row a budget

    @classmethod
    def of(cls, run: Run, cell: Cell, neighbours: dict[Name, set[Name]]) -> Measurement:
        tally = Tally.of(replace(cell, description=""))
        if not tally.done:
            return cls(run, tally)
        lean = replace(
            tally,
            degrees=[],
            certified=[],
            breaks={},
            fit_seconds=round(tally.fit_seconds, 2),
            attack_seconds=round(tally.attack_seconds, 2),
        )
        spread = float(np.std([result.clean_accuracy for result in cell.results]))
        return cls(run, lean, spread, count_links(cell, neighbours))

    def correct(self, budget: float) -> Bools:
        """Whether each target is right at this budget. At 0 it is not attacked."""
        return self.tally.correct[(0, *self.run.budgets).index(budget)]


@dataclass(frozen=True)
class Measurements:
    """`parts` names the tables and figures that have been computed."""

    quick: bool
    parts: frozenset[str] = frozenset()
    cells: dict[Run, Measurement] = field(default_factory=dict)

    @property
    def scale(self) -> Scale:
        return QUICK if self.quick else FULL

    def done(self, run: Run) -> Measurement | None:
        found = self.cells.get(run)
        return found if found and found.tally.done else None

    def adding(self, cells: Iterable[Measurement], parts: Iterable[str] = ()) -> Measurements:
        return Measurements(self.quick, self.parts.union(parts), self.cells | {c.run: c for c in cells})

    def flagged(self) -> Measurements:
        """With a flag on each adaptive search that a transfer attack beats by more than noise."""
        cells = list(self.cells.values())
        tallies = with_cross_flags([cell.tally for cell in cells])
        return self.adding(replace(cell, tally=tally) for cell, tally in zip(cells, tallies, strict=True))

    def dumps(self, mark: str) -> str:
        """JSON with one cell a line."""
        head = json.dumps({"note": mark, "format": 1, "quick": self.quick, "parts": sorted(self.parts)})
        lines = [_CELL.dump_json(self.cells[r], exclude_defaults=True).decode() for r in sorted(self.cells)]
        return head.removesuffix("}") + ', "cells": [\n' + ",\n".join(lines) + "\n]}\n"

    @classmethod
    def read(cls, path: Path) -> Measurements:
        try:
            stored = _File.model_validate_json(path.read_bytes())
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}"
            raise UsageError(f"{path} does not hold the results of robench reproduce ({cause}).") from error
        return cls(stored.quick).adding(stored.cells, stored.parts)


_CELL = TypeAdapter(Measurement)


class _File(BaseModel):
    format: Literal[1]
    quick: bool
    parts: list[str]
    cells: list[Measurement]

    @model_validator(mode="after")
    def _cells_pair_up(self) -> Self:
        options = (QUICK if self.quick else FULL).options
        for cell in self.cells:
            tally, budgets = cell.tally, list(cell.run.budgets)
            if tally.done and not (
                tally.sizes == [options.targets] * options.splits
                and tally.budgets == budgets
                and tally.correct.size
                and [len(row) for row in cell.links] == [len(KINDS)] * len(budgets)
            ):
                raise ValueError(f"the results of {cell.run.defense!r} do not match the protocol")
        return self
