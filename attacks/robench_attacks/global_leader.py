"""The best perturbation so far against all the targets, and the loss that global searches descend."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit

from robench.arrays import Floats, Ints
from robench.core.global_problem import GlobalProblem
from robench.core.margins import best_rivals, margins
from robench.core.views import Blend
from robench.graph.moves import Moves
from robench.graph.ops import array

_WIDTH = 0.1  # as a share of the typical clean margin, so that it means the same for every defense


class Aims(NamedTuple):
    """For each target, how much it is worth attacking, and its strongest rival class."""

    weights: Floats
    rivals: Ints


class Block(NamedTuple):
    """Candidate moves, and the graph on which each can be made by a share."""

    moves: Moves
    blend: Blend


class Leader:
    """Every global search tries its moves here, so that none can lose a better answer.

    The loss is Σ log(1 + max(margin, 0) / width). A move's slope is then about the share of a target's
    margin that it takes, so the budget goes to the targets that are cheapest to break. If the moves are
    meant for another model and every target is broken, the loss turns logistic, which deepens the shallowest.

    Attributes:
        guide: the model that gradients come from.
        harm: the targets that `moves` leaves standing and, to break ties, the loss.
        member: the name under which an improvement is credited as `finder`.
    """

    def __init__(self, problem: GlobalProblem) -> None:
        self.problem, victim = problem, problem.victim
        self.guide = victim if victim.has_gradient else victim.surrogate
        self.moves = Moves.none(1, problem.threat.paired)
        self.member: str | None = None
        self.finder: str | None = None
        logits = victim.logits[problem.targets]
        self._width = _WIDTH * (float(np.median(margins(logits, logits.argmax(1)))) or 1.0)
        self._deepening = False
        self._hold(logits)
        self.clean_aims = self._aims(logits)
        if len(problem.earlier.pairs):
            self.attempt(problem.earlier)

    @property
    def finished(self) -> bool:
        """Whether no target is left that a move could break."""
        return (self.problem.stop_early and self.harm[0] == 0) or self.problem.victim.ignores_links

    def attempt(self, moves: Moves) -> None:
        """The moves must be legal and affordable."""
        if self._harm(logits := self.problem.logits(moves)) < self.harm:
            self.moves, self.finder = moves, self.member
            self._hold(logits)

    def block(self, moves: Moves) -> Block:
        return Block(moves, Blend(self.guide.whole_field(moves, applied=False), moves.paired))

    def gradient(self, block: Block, p: Floats) -> tuple[Floats, Aims]:
        """The loss's derivative by each candidate's share, and where further moves should aim."""
        problem, values = self.problem, block.blend.values(p)
        with torch.enable_grad():
            output = self.guide.model.run(block.blend.pattern, None, values)
        if self.guide is problem.victim:
            aims = self._aims(array(output)[problem.targets])
        else:  # the defense still says which targets stand
            aims = self._aims(problem.logits(block.moves.where(p > 0.5)))
        pull = np.zeros(output.shape, np.float32)
        pull[problem.targets, problem.labels] = aims.weights
        pull[problem.targets, aims.rivals] = -aims.weights
        return block.blend.slopes(output, values, pull), aims

    def _hold(self, logits: Floats) -> None:
        self._deepening = not self.problem.stop_early and self._harm(logits)[0] == 0
        self.harm = self._harm(logits)

    def _aims(self, logits: Floats) -> Aims:
        rivals = best_rivals(logits, self.problem.labels)
        found = margins(logits, self.problem.labels, rivals)
        if self._deepening:
            return Aims(expit(found * _WIDTH / self._width), rivals)
        return Aims((found >= 0) / (1 + np.abs(found) / self._width), rivals)

    def _harm(self, logits: Floats) -> tuple[int, float]:
        found = margins(logits, self.problem.labels) / self._width
        losses = np.logaddexp(0, found * _WIDTH) if self._deepening else np.log1p(np.maximum(found, 0))
        return int((logits.argmax(1) == self.problem.labels).sum()), float(losses.sum())
