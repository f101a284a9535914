"""Receptive fields: the parts of an attacked graph that targets can see, batched as one disjoint union."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from robench.arrays import Bools, Floats, Ints
from robench.graph.kernels import kernel
from robench.graph.moves import Moves
from robench.graph.pattern import Pattern, assemble, find
from robench.graph.tape import Replay, Tape

_BATCH_NODES = 12_000  # keeps a layer's activations near the processor's cache
_RIM, _HUB, _COMPLETE = 0, 1, 2
_NO_LIMIT = 2**30


@dataclass(frozen=True)
class Reach:
    """How much of the graph a field holds. Both ends of every move are always in it.

    Attributes:
        radius: nodes nearer to the target than this bring all their links. None is the whole graph,
            with its own node numbers, and never batched.
        induced: add the links among the outermost nodes.
        replayed: complete the degrees of cut rows from the tape.
        deep: complete their products too, and let both ends of every move bring their links.
        hub_degree: a node with more neighbours than this, other than the target, is cut: it is
            completed from the tape if `replayed`, and otherwise keeps an even sample of that many.
    """

    radius: int | None
    induced: bool = False
    replayed: bool = False
    deep: bool = False
    hub_degree: int = _NO_LIMIT


WHOLE = Reach(None)


@dataclass(frozen=True, eq=False)
class Field:
    """The fields of the lists `lists`, whose moves are `moves`, in a batch of `Moves`.

    Attributes:
        nodes: each node's number in the whole graph; None if this is the whole graph.
        roots: each target's number here.
        slots: each move's entry in the pattern.
    """

    pattern: Pattern
    nodes: Ints | None
    roots: Ints
    slots: Ints
    lists: slice
    moves: slice


class FieldBuilder:
    """Cuts fields out of one graph, in time that does not grow with the graph."""

    def __init__(self, whole: Pattern, tape: Tape) -> None:
        self._whole, self._tape = whole, tape
        self._local = np.full(whole.size, -1, np.int32)
        self._taken = np.zeros(len(whole.cols), np.bool_)
        self._scratch = np.empty((0, 0), np.int32)

    def build(self, reach: Reach, targets: Ints, moves: Moves, applied: bool) -> Iterator[Field]:
        """Each target's field with its moves made or, if not `applied`, merely listed as candidates."""
        whole, start = self._whole, 0
        targets, pairs = np.ascontiguousarray(targets, np.int64), np.ascontiguousarray(moves.pairs, np.int64)
        whole.check_nodes(targets, pairs)
        if len(moves) != len(targets) or (pairs[:, 0] == pairs[:, 1]).any():
            raise ValueError("each target needs one list of moves, without loops")
        room = 2 * _BATCH_NODES * 8 + len(whole.cols) + 4 * len(pairs)  # up to 4 buckets a move
        if self._scratch.shape[1] < room:
            self._scratch = np.empty((12, 2 * room), np.int32)  # pages are touched only as needed
        while start < len(targets):
            end, nodes, states, roots, listed, slots = _collect(
                *(
                    whole.ptr,
                    whole.cols,
                    whole.mirror,
                    whole.weights,
                    self._local,
                    self._taken,
                    self._scratch,
                ),
                *(targets, moves.ptr, pairs, start, moves.paired, applied),
                *(-1 if reach.radius is None else reach.radius, reach.induced, reach.replayed, reach.deep),
                reach.hub_degree,
            )
            ptr, rows, cols, mirror, entries = assemble(len(nodes), *self._scratch[:2, :listed])
            weights, origin = _spread(mirror, entries, whole.mirror, self._scratch, slots)
            computed = states != _RIM if reach.replayed and not reach.deep else np.ones(len(nodes), bool)
            pattern = Pattern(ptr, rows, cols, mirror, weights, _indices(computed), whole.device)
            if reach.replayed:
                cut = states != _COMPLETE
                origin[ptr[:-1]] = whole.ptr[nodes]
                pattern.surroundings = Replay(
                    self._tape, nodes, origin, _indices(cut), _indices(cut & computed)
                )
            if not applied:
                pattern.candidates = np.zeros(len(cols), bool)
                pattern.candidates[slots] = True
            span = slice(moves.ptr[start], moves.ptr[end])
            yield Field(
                pattern, None if reach.radius is None else nodes, roots, slots, slice(start, end), span
            )
            start = end


def _indices(mask: Bools) -> Ints:
    return np.flatnonzero(mask).astype(np.int32)


@kernel
def _collect(
    ptr: Ints, cols: Ints, mirror: Ints, weights: Floats, local: Ints, taken: Bools, scratch: Ints,
    targets: Ints, move_ptr: Ints, moves: Ints, start: int, paired: bool, applied: bool,
    radius: int, induced: bool, replayed: bool, deep: bool, hub_degree: int,
) -> tuple[int, Ints, Ints, Ints, int, Ints]:  # fmt: skip
    """Search breadth first from each target in turn, until the batch is full.

    The unordered pairs go to the first four rows of `scratch`: both ends, the entry in the whole graph,
    and two bits for the links there and back. `local` and `taken` are left as they were found.
    """
    first, second, origin, bits = scratch[0], scratch[1], scratch[2], scratch[3]
    nodes, states, depths, queue = scratch[4], scratch[5], scratch[6], scratch[7]
    heads, following, marks, table = scratch[8], scratch[9], scratch[10], scratch[11]
    roots, slots = (
        np.empty(len(targets) - start, np.int64),
        np.empty(move_ptr[-1] - move_ptr[start], np.int64),
    )

    def enter(node: int, at: int) -> int:
        nodes[at], states[at], depths[at], heads[at], local[node] = node, _RIM, -1, -1, at
        return at + 1

    def list_pair(u: int, v: int, entry: int, at: int) -> int:
        first[at], second[at], origin[at] = u, v, entry
        bits[at] = (weights[entry] > 0) + 2 * (weights[mirror[entry]] > 0) if entry >= 0 else 0
        return at + 1

    def take(entry: int, at: int) -> int:
        taken[entry], taken[mirror[entry]], marks[at] = True, True, entry
        return at + 1

    size = listed = 0
    job = start
    while job < len(targets) and size < _BATCH_NODES and listed < 8 * _BATCH_NODES:
        base, first_pair, marked = size, listed, 0
        for node in range(len(local)) if radius < 0 else range(targets[job], targets[job] + 1):
            size = enter(node, size)

        # The moves' pairs come first, merged through a hash table, as two moves can share one.
        mask = 3
        while mask < 2 * (move_ptr[job + 1] - move_ptr[job]):
            mask = 2 * mask + 1
        for bucket in range(mask + 1):
            table[bucket] = -1
        for move in range(move_ptr[job], move_ptr[job + 1]):
            u, v = moves[move, 0], moves[move, 1]
            bucket = ((min(u, v) * 2654435761 + max(u, v)) * 40503 >> 7) & mask
            pair = table[bucket]
            while pair >= 0 and not (
                (first[pair] == u and second[pair] == v) or (first[pair] == v and second[pair] == u)
            ):
                bucket = (bucket + 1) & mask
                pair = table[bucket]
            if pair < 0:
                pair, entry = listed, find(ptr, cols, u, v)
                table[bucket], listed = pair, list_pair(u, v, entry, listed)
                if entry >= 0:
                    marked = take(entry, marked)
            backwards = first[pair] != u
            slots[move - move_ptr[start]] = 2 * pair + backwards
            if applied:
                bits[pair] = (0 if bits[pair] else 3) if paired else bits[pair] ^ (2 if backwards else 1)
        moved, listed = listed, first_pair
        for pair in range(first_pair, moved):
            if applied and not replayed and not bits[pair]:
                continue  # just as in the attacked graph built afresh
            for side in range(2):
                node = second[pair] if side else first[pair]
                if local[node] < 0:
                    size = enter(node, size)
                following[2 * listed + side], heads[local[node]] = heads[local[node]], 2 * listed + side
            first[listed], second[listed] = local[first[pair]], local[second[pair]]
            origin[listed], bits[listed] = origin[pair], bits[pair]
            listed += 1

        root, seeds = local[targets[job]], size
        roots[job - start], depths[root], queue[0] = root, 0, root
        done, queued, seed = 0, 1 if radius > 0 else 0, base if deep or radius < 0 else seeds
        while done < queued or seed < seeds:
            if done < queued:
                here, depth = queue[done], depths[queue[done]] + 1
                done += 1
            else:
                here, depth = seed, _NO_LIMIT
                seed += 1
                if states[here] != _RIM:
                    continue
            link = heads[here]
            while link >= 0 and depth < radius:
                there = first[link >> 1] if link & 1 else second[link >> 1]
                if depths[there] < 0:
                    depths[there], queue[queued] = depth, there
                    queued += 1
                link = following[link]
            low, high = ptr[nodes[here]] + 1, ptr[nodes[here] + 1]
            hub = high - low > hub_degree and here != root
            states[here] = _HUB if hub else _COMPLETE
            if hub and replayed:
                continue
            for entry in range(low, high, (high - low) // hub_degree + 1 if hub else 1):
                node = cols[entry]
                there = local[node]
                if taken[entry] or (there >= 0 and states[there] == _COMPLETE):
                    continue
                if there < 0:
                    there, size = size, enter(node, size)
                if depth < radius and depths[there] < 0:
                    depths[there], queue[queued] = depth, there
                    queued += 1
                listed = list_pair(here, there, entry, listed)
                if hub:
                    marked = take(entry, marked)

        for here in range(base, size if induced else base):
            if states[here] == _RIM:
                for entry in range(ptr[nodes[here]] + 1, ptr[nodes[here] + 1]):
                    there = local[cols[entry]]
                    if there > here and states[there] == _RIM and not taken[entry]:
                        listed = list_pair(here, there, entry, listed)

        for here in range(base, size):
            local[nodes[here]] = -1
        for mark in range(marked):
            taken[marks[mark]], taken[mirror[marks[mark]]] = False, False
        job += 1
        if radius < 0:
            break
    used = 0 if applied else move_ptr[job] - move_ptr[start]
    return job, nodes[:size].copy(), states[:size].copy(), roots[: job - start], listed, slots[:used]


@kernel
def _spread(
    mirror: Ints, entries: Ints, whole_mirror: Ints, scratch: Ints, slots: Ints
) -> tuple[Floats, Ints]:
    """Each entry's weight and origin, from its pair's. Turns `slots` from pairs into entries."""
    weights, origin = np.zeros(len(mirror), np.float32), np.full(len(mirror), -1, np.int32)
    for pair in range(len(entries)):
        there, back, source, bits = entries[pair], mirror[entries[pair]], scratch[2, pair], scratch[3, pair]
        weights[there], weights[back] = bits & 1, bits >> 1
        if source >= 0:
            origin[there], origin[back] = source, whole_mirror[source]
    for move in range(len(slots)):
        entry = entries[slots[move] >> 1]
        slots[move] = mirror[entry] if slots[move] & 1 else entry
    return weights, origin
