"""Moves drawn at random, with one end at or near the target."""

import numpy as np

from robench.arrays import Ints
from robench.core.attack import Problem
from robench.graph.moves import Moves
from robench_attacks.candidates import Links, legal_moves


def random_links(problem: Problem, counts: Ints, walk: float) -> Links:
    """`counts` links for each target, legal or not, in either direction.

    The near end is the target or, with probability `walk`, a neighbour, and so on for a second step.
    The far end is any node, or one in four times a neighbour of the near end.
    """
    rng, graph = problem.rng, problem.graph
    owners = np.arange(len(problem)).repeat(counts)
    near, walking = problem.targets[owners], np.ones(len(owners), bool)
    for _ in range(2):
        walking &= rng.random(len(owners)) < walk
        near = np.where(walking, neighbour(problem, near), near)
    anywhere = rng.integers(graph.num_nodes, size=len(owners))
    far = np.where(rng.random(len(owners)) < 0.25, neighbour(problem, near), anywhere)
    if (sources := problem.threat.sources()) is not None and len(sources):
        return owners, rng.choice(sources, len(owners)), near
    outward = rng.random(len(owners)) < 0.5
    return owners, np.where(outward, near, far), np.where(outward, far, near)


def random_moves(problem: Problem, counts: Ints, walk: float, made: Moves | None = None) -> Moves:
    """The moves in `made`, then those of `random_links` that are legal and new."""
    return legal_moves(problem, [random_links(problem, counts, walk)], made)


def neighbour(problem: Problem, nodes: Ints) -> Ints:
    """An isolated node stands in for its own neighbour."""
    pattern = problem.graph.pattern
    starts, ends = pattern.ptr[nodes], pattern.ptr[nodes + 1]
    return pattern.cols[problem.rng.integers(np.minimum(starts + 1, ends - 1), ends)].astype(np.int64)
