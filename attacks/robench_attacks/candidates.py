"""The moves that a search considers: a few hundred that can matter, out of n²."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from robench.arrays import Bools, Floats, Ints
from robench.core.attack import Problem
from robench.core.endpoints import Role
from robench.graph.moves import Moves, occurrences, offsets, spans
from robench_attacks.selection import ascending, descending, first, ranks

EVERY_NODE = 2**30
_DIRECT_DEPTH, _INDIRECT_DEPTH = 8192, 256  # how far down a ranking to look for far ends that are legal


@dataclass(frozen=True)
class Breadth:
    """How widely to look.

    Attributes:
        direct: far ends for links with the target, for each rival class, beyond one a unit of budget.
        indirect: the same for links with the nodes near it.
        anchors: how many of those near nodes, the target's out-neighbours and the least linked first.
        rings: 1 takes them from its neighbours; 2 from their neighbours as well.
        old_links: how many of each near node's own links may be removed or mirrored.
    """

    direct: int = 4
    indirect: int = 2
    anchors: int = 24
    rings: int = 1
    old_links: int = 12


@dataclass(frozen=True)
class Nodes:
    """A list of nodes for each target, flat and in the targets' order."""

    owners: Ints
    nodes: Ints

    def __or__(self, other: Nodes) -> Nodes:
        owners = np.concatenate([self.owners, other.owners])
        order = np.argsort(owners, kind="stable")
        return Nodes(owners[order], np.concatenate([self.nodes, other.nodes])[order])

    def where(self, keep: Bools) -> Nodes:
        return Nodes(self.owners[keep], self.nodes[keep])

    def links_to(self, other: Nodes, count: int) -> Links:
        """From each of a target's nodes here to each of its nodes there."""
        sizes = np.bincount(other.owners, minlength=count)
        fan = sizes[self.owners]
        sinks = other.nodes[spans(offsets(sizes)[self.owners], fan)]
        return np.repeat(self.owners, fan), np.repeat(self.nodes, fan), sinks


Links = tuple[Ints, Ints, Ints]
"""Each move's target, source and sink."""


def candidates(problem: Problem, rivals: Ints, breadth: Breadth, made: Moves | None = None) -> Moves:
    """For each target, the moves in `made` and then distinct legal ones, aimed at its row of `rivals`."""
    count, threat = len(problem), problem.threat
    itself, near = Nodes(np.arange(count), problem.targets), anchors(problem, breadth, made)
    spare = (
        problem.budgets
        if made is None
        else np.minimum(problem.budgets, made.counts + 1 + problem.budgets // 4)
    )
    direct, indirect = spare + breadth.direct, np.minimum(spare, 8) + breadth.indirect
    parts = [own_links(problem), _both_ways(_old_links(problem, near, breadth.old_links))]

    far_role: Role = "partner" if threat.paired else "far sink"
    if (sources := threat.sources()) is not None:
        far = _pool(problem, far_role, rivals, indirect)
        owned = Nodes(np.repeat(np.arange(count), len(sources)), np.tile(sources, count))
        parts.append(owned.links_to(itself | near | far, count))
        return legal_moves(problem, parts, made)
    parts += _new_links(
        problem, itself, "partner" if threat.paired else "source", rivals, direct, direct=True
    )
    parts += _new_links(problem, near, far_role, rivals, indirect, outward=True)
    if not threat.paired:
        parts += _new_links(problem, near, "source", rivals, np.full(count, breadth.indirect))
        if not threat.locks_out_links:
            parts.append(itself.links_to(_unlocked_sinks(problem, rivals, direct), count))
    return legal_moves(problem, parts, made)


def own_links(problem: Problem) -> Links:
    """Between each target and its neighbours, in both directions."""
    return _both_ways(_old_links(problem, Nodes(np.arange(len(problem)), problem.targets), EVERY_NODE))


def legal_moves(problem: Problem, parts: list[Links], made: Moves | None = None) -> Moves:
    """The moves in `made`, then the legal ones of `parts`, without repeats."""
    if made is not None:
        parts = [(made.owners, made.pairs[:, 0], made.pairs[:, 1]), *parts]
    owners, u, v = (np.concatenate(column) for column in zip(*parts, strict=True))
    moves = Moves.owned(owners, np.stack([u, v], 1), len(problem), problem.threat.paired)
    return moves.where(problem.legal(moves)).distinct(problem.graph.num_nodes)


def anchors(problem: Problem, breadth: Breadth, made: Moves | None = None) -> Nodes:
    """The nodes near each target whose links matter most, those that `made` brings near included."""
    graph, targets = problem.graph, problem.targets
    owners, sources, nodes = _old_links(problem, Nodes(np.arange(len(problem)), targets), EVERY_NODE)
    cost = graph.degrees[nodes] * np.where(graph.pattern.has_links(sources, nodes), 1.0, 4.0)
    if made is not None:
        touches = problem.direct(made)
        added = made.pairs.sum(1)[touches] - targets[made.owners[touches]]
        owners, nodes = np.r_[owners, made.owners[touches]], np.r_[nodes, added]
        cost = np.r_[cost, 4.0 * graph.degrees[added] + 4]
    if breadth.rings > 1:
        via, sources, outer = _old_links(problem, Nodes(np.arange(len(nodes)), nodes), breadth.old_links)
        step = graph.degrees[outer] * np.where(graph.pattern.has_links(sources, outer), 1.0, 4.0)
        owners, nodes, cost = (
            np.r_[owners, owners[via]],
            np.r_[nodes, outer],
            np.r_[cost, 1e4 + cost[via] * step],
        )
        if made is not None:
            ends = made.pairs.ravel()
            owners, nodes, cost = (
                np.r_[owners, made.owners.repeat(2)],
                np.r_[nodes, ends],
                np.r_[cost, 1e4 + 0 * ends],
            )
        cost[ranks(owners * graph.num_nodes + nodes, cost) > 0] = np.inf
    cost[nodes == targets[owners]] = np.inf
    kept = np.flatnonzero((ranks(owners, cost) < breadth.anchors) & (cost < np.inf))
    kept = kept[np.argsort(owners[kept], kind="stable")]
    return Nodes(owners[kept], nodes[kept])


def shortlist(problem: Problem, moves: Moves, gains: Floats, count: Ints | int) -> Bools:
    """Marks the `count` moves of most gain, and as many again spread over the kinds of move.

    A gradient ranks the far ends of one near node well, but misjudges one near node against another.
    """
    (u, v), nodes, target = moves.pairs.T, problem.graph.num_nodes, problem.targets[moves.owners]
    pattern = problem.graph.pattern
    by_source = (u == target) | ((v != target) & (pattern.find(target, u) >= 0))
    anchor = np.where(pattern.find(u, v) >= 0, 2 * nodes, np.where(by_source, u, nodes + v))
    order = descending(gains)
    best = first(moves, order, count)
    rank = occurrences((moves.owners * (2 * nodes + 1) + anchor)[order])
    rank = np.where(anchor[order] == 2 * nodes, rank // 8, rank)  # old links are all unlike one another
    spread = order[ascending(rank)]
    return best | first(moves, spread[~best[spread]], count)


def _both_ways(links: Links) -> Links:
    owners, u, v = links
    return np.tile(owners, 2), np.concatenate([u, v]), np.concatenate([v, u])


def _old_links(problem: Problem, around: Nodes, most: int) -> Links:
    pattern = problem.graph.pattern
    starts = pattern.ptr[around.nodes] + 1
    counts = np.minimum(pattern.ptr[around.nodes + 1] - starts, most)
    entries = spans(starts, counts)
    return (
        np.repeat(around.owners, counts),
        np.repeat(around.nodes, counts),
        pattern.cols[entries].astype(np.int64),
    )


def _pool(problem: Problem, role: Role, rivals: Ints, counts: Ints, direct: bool = False) -> Nodes:
    if counts.min() >= problem.graph.num_nodes:
        rivals = rivals[:, :1]
    best, aims = (
        problem.victim.endpoints.best,
        zip(problem.labels.tolist(), rivals.tolist(), counts.tolist(), strict=True),
    )
    pools = [best(role, label, rival, count) for label, row, count in aims for rival in row]
    owners = np.arange(len(problem)).repeat(rivals.shape[1])
    if direct and problem.victim.admission.is_strict:
        harmful = problem.victim.admission.harmful
        pools = [
            np.r_[harmful(problem.targets[i], role, problem.labels[i], rival), pool][: len(pool)]
            for i, rival, pool in zip(owners, rivals.ravel().tolist(), pools, strict=True)
        ]
    return Nodes(owners.repeat([len(pool) for pool in pools]), np.concatenate(pools))


def _new_links(
    problem: Problem,
    ends: Nodes,
    role: Role,
    rivals: Ints,
    counts: Ints,
    outward: bool = False,
    direct: bool = False,
) -> list[Links]:
    """Between `ends` and the best far ends. If the threat locks some of those, the next best join them."""

    def linked(rivals: Ints, counts: Ints) -> tuple[Links, Bools]:
        pool = _pool(problem, role, rivals, counts, direct)
        owners, u, v = ends.links_to(pool, len(problem)) if outward else pool.links_to(ends, len(problem))
        return (owners, u, v), problem.threat.allows(problem.targets[owners], u, v)

    (owners, u, v), legal = linked(rivals, counts)
    parts = [(owners, u, v)]
    if (legal | (u == problem.targets[owners]) | (u == v)).all():
        return parts
    deeper = np.maximum(counts, _DIRECT_DEPTH if direct else _INDIRECT_DEPTH)
    for column in rivals.T:
        links, legal = linked(column[:, None], deeper)
        owners, u, v = (part[legal] for part in links)
        kept = occurrences(owners * problem.graph.num_nodes + (u if outward else v)) < counts[owners]
        parts.append((owners[kept], u[kept], v[kept]))
    return parts


def _unlocked_sinks(problem: Problem, rivals: Ints, counts: Ints) -> Nodes:
    """The best far ends for the target's own out-links, looking past those that the threat locks."""
    pools = []
    for column in rivals.T:
        pool = _pool(problem, "sink", column[:, None], 10 * counts, direct=True)
        targets = problem.targets[pool.owners]
        pool = pool.where(problem.threat.allows(targets, targets, pool.nodes))
        places = np.arange(len(pool.owners)) - np.searchsorted(pool.owners, pool.owners)
        pools.append(pool.where(places < counts[pool.owners]))
    return reduce(Nodes.__or__, pools)
