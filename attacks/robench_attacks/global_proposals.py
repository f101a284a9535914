"""New candidate moves for a global search: thousands that can matter, out of n²."""

import numpy as np

from robench.arrays import Floats, Ints
from robench.core.endpoints import Role
from robench.core.global_problem import GlobalProblem
from robench.core.victim import Victim
from robench.graph.moves import Moves
from robench_attacks.candidates import legal_moves
from robench_attacks.global_leader import Aims
from robench_attacks.sampling import neighbour, random_links

Ends = tuple[Ints, Ints]


def block_size(problem: GlobalProblem) -> int:
    return 3000 + 4 * problem.budget


def listed(problem: GlobalProblem, parts: list[Ends], made: Moves | None = None) -> Moves:
    """One list: the moves in `made`, then the legal ones of `parts`, without repeats."""
    return legal_moves(problem.as_one, [(np.zeros(len(u), np.int64), u, v) for u, v in parts], made)


def scattered(problem: GlobalProblem, count: int, walk: float) -> Ends:
    """Links at or near targets that are drawn uniformly, in a random order."""
    chances = np.full(len(problem.targets), 1 / len(problem.targets))
    _, u, v = random_links(problem.apart, problem.rng.multinomial(count, chances), walk)
    order = problem.rng.permutation(count)
    return u[order], v[order]


def crossed(problem: GlobalProblem, moves: Moves, count: int) -> list[Ends]:
    """Variations of good moves: one's source with another's sink, and one end with any node."""
    if not len(moves.pairs):
        return []
    (u, v), (_, other) = (problem.rng.choice(moves.pairs, count // 3).T for _ in range(2))
    anywhere = problem.rng.integers(problem.graph.num_nodes, size=len(u))
    return [(u, other), (u, anywhere), (anywhere, v)]


class Proposals:
    """Draws a target by its weight, a near end at or beside it, and a far end from the victim's ranking."""

    def __init__(self, problem: GlobalProblem, guide: Victim) -> None:
        self._problem, self._guide = problem, guide
        self._depth = min(problem.graph.num_nodes, 256 + problem.budget)
        self._rankings: dict[Role, Ints] = {}

    def __call__(self, aims: Aims, kept: Moves, count: int) -> Moves:
        """`kept`, then about `count` new moves."""
        problem, (weights, rivals) = self._problem, aims
        rng, threat = problem.rng, problem.threat
        drawn = _draw(rng, weights, count // 4)
        targets, labels = problem.targets[drawn], problem.labels[drawn]
        classes = rng.integers(problem.graph.num_classes, size=len(drawn))
        rivals = np.where(rng.random(len(drawn)) < 0.2, classes, rivals[drawn])
        near = neighbour(problem.apart, targets)

        def far(role: Role) -> Ints:
            # Not only the very best: a far end that is used often has little left to give.
            places = (self._depth * rng.random(len(drawn)) ** 3).astype(int)
            return self._ranking(role)[labels, rivals, places]

        parts = [(targets, near), (near, targets), (near, neighbour(problem.apart, near))]
        if (sources := threat.sources()) is not None and len(sources):
            owned = rng.choice(sources, len(drawn))
            parts = [(owned, targets), (owned, near), (owned, far("far sink"))]
        elif threat.paired:
            parts += [(targets, far("partner")), (targets, far("partner")), (near, far("partner"))]
        else:
            parts += [(far("source"), targets), (targets, far("sink")), (near, far("far sink"))]
            parts += [(far("source"), near)]
        return listed(problem, parts + crossed(problem, kept, count // 3), kept)

    def _ranking(self, role: Role) -> Ints:
        """The best far ends, by label and rival."""
        if role not in self._rankings:
            classes, best = range(self._problem.graph.num_classes), self._guide.endpoints.best
            ranked = [[best(role, label, rival, self._depth) for rival in classes] for label in classes]
            self._rankings[role] = np.array(ranked)
        return self._rankings[role]


def _draw(rng: np.random.Generator, weights: Floats, count: int) -> Ints:
    total = np.cumsum(weights.astype(np.float64) + 1e-12)
    return np.searchsorted(total, total[-1] * rng.random(count))
