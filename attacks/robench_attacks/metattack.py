"""Meta-Self (Zügner and Günnemann, ICLR 2019), on a block of candidate moves."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from robench.arrays import Bools, Ints
from robench.core.attack import Attack
from robench.core.global_problem import GlobalProblem
from robench.core.registry import register_attack
from robench.core.views import Blend
from robench.graph.adjacency import Adjacency
from robench.graph.features import as_dense, as_tensor
from robench.graph.moves import Moves
from robench_attacks.base import at_least
from robench_attacks.global_greedy import steepest
from robench_attacks.global_proposals import crossed, listed, scattered
from robench_attacks.sampling import neighbour
from robench_defenses.biased import BBRW
from robench_defenses.operators import Symmetric

_HIDDEN, _LEARNING_RATE, _MOMENTUM = 16, 0.1, 0.9


@register_attack("metattack")
class Metattack(Attack):
    """Poison by the gradient through a linear GCN's whole training. No move may isolate a node.

    Args:
        rounds: meta-gradients for a whole budget; each makes its share of the moves.
        epochs: the unrolled training steps.
        block: new candidate moves in each round.
        beta: the surrogate aggregates with the biased walk of this β, instead of ignoring direction.
    """

    poisons_only = True

    def __init__(
        self, rounds: int = 50, epochs: int = 100, block: int = 10_000, beta: float | None = None
    ) -> None:
        at_least(1, rounds=rounds, epochs=epochs)
        at_least(8, block=block)
        self.rounds, self.epochs, self.block = rounds, epochs, block
        self.operator = Symmetric() if beta is None else BBRW(beta)

    def search_global(self, problem: GlobalProblem) -> Moves:
        surrogate, made = _Surrogate(problem, self.epochs), problem.earlier
        runners_up = Moves.none(1, made.paired)
        for left in range(self.rounds, 0, -1):
            if not (spare := problem.budget - len(made.pairs)):
                break
            moves = self._candidates(problem, made + runners_up)
            blend = Blend(problem.victim.whole_field(moves, applied=False), moves.paired)
            values = blend.values(moves.among_first(made.counts).astype(np.float32))
            with torch.enable_grad():
                loss = surrogate.loss_after_training(self.operator(Adjacency(blend.pattern, values)))
            slopes = -blend.slopes(loss, values) * ~_cuts_last_link(problem, made, moves)
            chosen, runners_up = steepest(problem, moves, slopes, made, -(-spare // left))
            made += chosen.where(np.isin(chosen.pairs, _isolated(problem, made + chosen)).sum(1) == 0)
        return made

    def _candidates(self, problem: GlobalProblem, kept: Moves) -> Moves:
        """Most harm is done at the training nodes, so most candidates are there."""
        rng, share = problem.rng, self.block // 8
        taught = rng.choice(problem.train, 2 * share)
        near = neighbour(problem.apart, taught[:share])
        anywhere = rng.integers(problem.graph.num_nodes, size=(2, len(taught)))
        parts = [(taught, anywhere[0]), (anywhere[1, :share], taught[:share]), (near, anywhere[1, share:])]
        parts += [(taught[:share], near), (near, taught[:share]), scattered(problem, share, walk=0)]
        if (sources := problem.threat.sources()) is not None and len(sources):
            parts.append((rng.choice(sources, len(taught)), taught))
        return listed(problem, parts + crossed(problem, kept, 3 * share), kept)


class _Surrogate:
    """M² X W₁ W₂, trained by gradient descent with momentum, differentiably in the operator M."""

    def __init__(self, problem: GlobalProblem, epochs: int) -> None:
        graph, tensor = problem.graph, problem.graph.pattern.tensor
        self._x, self._epochs = graph.x, epochs
        self._train, self._targets = tensor(problem.train), tensor(problem.targets)
        self._taught = one_hot(graph.y[self._train], graph.num_classes).float()
        self._guesses = tensor(problem.labels.copy())
        features = graph.features.T
        self._x_transposed = as_tensor(
            features if isinstance(features, np.ndarray) else features.tocsr(), graph.device
        )

    def loss_after_training(self, matrix: Adjacency) -> Tensor:
        weights = self._trained(self._training_rows(matrix))
        return cross_entropy((matrix @ (matrix @ (self._x @ weights)))[self._targets], self._guesses)

    def _training_rows(self, matrix: Adjacency) -> Tensor:
        """Z = (M² X)[train], by whichever product is narrower."""
        if len(self._train) > self._x.shape[1]:
            return (matrix @ (matrix @ as_dense(self._x)))[self._train]
        picked = one_hot(self._train, matrix.num_nodes).T.float()
        return (self._x_transposed @ (matrix.T @ (matrix.T @ picked))).T

    def _trained(self, z: Tensor) -> Tensor:
        """W₁ W₂. Updates of W₁ lie in the span of Z's rows, so W₁ = its start + Zᵀ C, and C is small."""
        (count, width), classes = z.shape, self._taught.shape[1]
        start = z.new_empty(width, _HIDDEN).uniform_(-1, 1) / _HIDDEN**0.5
        second = z.new_empty(_HIDDEN, classes).uniform_(-1, 1) / classes**0.5
        first_hidden, gram = z @ start, z @ z.T if count <= width else None
        c, c_speed, second_speed = z.new_zeros(count, _HIDDEN), z.new_zeros(()), z.new_zeros(())
        for _ in range(self._epochs):
            hidden = first_hidden + (z @ (z.T @ c) if gram is None else gram @ c)
            error = (hidden @ second).softmax(1) - self._taught
            c_speed = c_speed.addmm(error, second.T, beta=_MOMENTUM, alpha=_LEARNING_RATE / count)
            second_speed = second_speed.addmm(hidden.T, error, beta=_MOMENTUM, alpha=_LEARNING_RATE / count)
            c, second = c - c_speed, second - second_speed
        return (start + z.T @ c) @ second


def _neighbour_counts(problem: GlobalProblem, made: Moves) -> Ints:
    return np.diff(problem.graph.flipped(problem.threat.changed_links(made.pairs)).pattern.ptr) - 1


def _isolated(problem: GlobalProblem, made: Moves) -> Ints:
    return np.flatnonzero((_neighbour_counts(problem, made) == 0) & (problem.graph.degrees > 0))


def _cuts_last_link(problem: GlobalProblem, made: Moves, moves: Moves) -> Bools:
    linked = problem.graph.pattern.find(*moves.pairs.T) >= 0
    return linked & (_neighbour_counts(problem, made) == 1)[moves.pairs].any(1)
