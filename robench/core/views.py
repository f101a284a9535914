"""A model as seen through fields of one reach: the logits of moves, and their gradients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from robench.arrays import Floats, Ints
from robench.core.margins import best_rivals
from robench.core.model import Model, rows_of
from robench.graph.fields import Field, FieldBuilder, Reach
from robench.graph.moves import Moves
from robench.graph.ops import array


@dataclass(frozen=True)
class View:
    model: Model
    builder: FieldBuilder
    reach: Reach

    def logits(self, targets: Ints, moves: Moves, vote: bool = False) -> Floats:
        """Row i is target i's logits once list i's moves are made."""
        ask = self.model.verdict if vote else self.model.estimate
        logits = np.empty((len(targets), self.model.graph.num_classes), np.float32)
        for field in self.builder.build(self.reach, targets, moves, applied=True):
            logits[field.lists] = ask(field.pattern, field.roots, rows_of(field.nodes))
        return logits

    def relax(self, targets: Ints, candidates: Moves) -> Relaxation:
        return Relaxation(self, targets, candidates)


class Relaxation:
    """Lets each candidate move be made by a share p between 0 and 1: A' = A + (1 − 2A) ∘ p."""

    _KEPT_NODES = 300_000  # beyond this, fields are built anew for each gradient, to bound the memory

    def __init__(self, view: View, targets: Ints, candidates: Moves) -> None:
        self._view, self._targets, self._candidates = view, targets, candidates
        self._kept: list[_Batch] = []

    def gradient(
        self, p: Floats, labels: Ints, rivals: Ints | None = None, likelihood: bool = False
    ) -> tuple[Floats, Floats]:
        """The targets' logits at `p`, and the derivative of each one's margin by its candidates' shares.

        The margin is against `rivals`, or the strongest rival. With `likelihood`, the derivative is that of
        the label's log-probability instead.
        """
        view, slopes = self._view, np.empty(len(p), np.float32)
        logits = np.empty((len(labels), view.model.graph.num_classes), np.float32)
        fields = view.builder.build(view.reach, self._targets, self._candidates, applied=False)
        fresh: list[_Batch] = []
        nodes = 0
        for batch in self._kept or (_Batch(view.model, field, self._candidates.paired) for field in fields):
            lists, moves = batch.field.lists, batch.field.moves
            against = None if rivals is None else rivals[lists]
            logits[lists], slopes[moves] = batch.gradient(p[moves], labels[lists], against, likelihood)
            nodes += batch.field.pattern.size
            fresh = [*fresh, batch] if nodes < self._KEPT_NODES else []
        self._kept = fresh
        return logits, slopes


class Blend:
    """The link weights of a field whose candidate moves are each made by a share."""

    def __init__(self, field: Field, paired: bool) -> None:
        self.pattern = field.pattern
        weights, there = field.pattern.weights, field.slots
        self._changes = [(there, 1 - 2 * weights[there])]
        if paired:
            back = field.pattern.mirror[there]
            unlinked = (weights[there] + weights[back] == 0).astype(np.float32)
            self._changes = [(entries, unlinked - weights[entries]) for entries in (there, back)]

    def values(self, p: Floats) -> Tensor:
        weights = self.pattern.weights.copy()
        for entries, change in self._changes:
            weights[entries] += change * p
        return self.pattern.tensor(weights).requires_grad_()

    def slopes(self, output: Tensor, values: Tensor, pull: Floats | None = None) -> Floats:
        """The derivative of `output`, weighted by `pull`, by each share."""
        slopes = np.zeros(len(self._changes[0][0]), np.float32)
        if not output.requires_grad:
            return slopes
        weighted = None if pull is None else self.pattern.tensor(pull)
        (by_entry,) = torch.autograd.grad(output, values, weighted, materialize_grads=True)
        for entries, change in self._changes:
            slopes += change * array(by_entry)[entries]
        return np.where(np.isfinite(slopes), slopes, np.float32(0))


class _Batch:
    def __init__(self, model: Model, field: Field, paired: bool) -> None:
        self.model, self.field, self.blend = model, field, Blend(field, paired)
        self.inputs: list[Any] = model.inputs(rows_of(field.nodes))

    def gradient(
        self, p: Floats, labels: Ints, rivals: Ints | None, likelihood: bool
    ) -> tuple[Floats, Floats]:
        pattern, values = self.field.pattern, self.blend.values(p)
        with torch.enable_grad():
            output = self.model.run(pattern, self.inputs, values)[pattern.tensor(self.field.roots)]
        logits = array(output)
        rows, pull = np.arange(len(labels)), np.zeros_like(logits)
        if likelihood:
            pull -= array(output.softmax(1))
        else:
            pull[rows, best_rivals(logits, labels) if rivals is None else rivals] = -1
        pull[rows, labels] += 1
        return logits, self.blend.slopes(output, values, pull)
