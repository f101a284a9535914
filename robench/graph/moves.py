"""Lists of moves, many at once. A move is one unit of budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from robench.arrays import Bools, Ints
from robench.graph.kernels import kernel


@dataclass(frozen=True, eq=False)
class Moves:
    """List i is `pairs[ptr[i]:ptr[i + 1]]`.

    A move (u, v) flips the link from u to v. If `paired`, it instead removes the links between u and v
    if there is one, and otherwise adds both.
    """

    ptr: Ints
    pairs: Ints
    paired: bool = False

    @classmethod
    def of(cls, lists: Sequence[ArrayLike], paired: bool = False) -> Moves:
        arrays = [np.asarray(moves, np.int64).reshape(-1, 2) for moves in lists]
        pairs = np.concatenate(arrays) if arrays else np.empty((0, 2), np.int64)
        return cls(offsets(np.array([len(moves) for moves in arrays], np.int64)), pairs, paired)

    @classmethod
    def owned(cls, owners: Ints, pairs: Ints, count: int, paired: bool = False) -> Moves:
        """`count` lists, from each move's list number. Moves keep their order within a list."""
        order = np.argsort(owners, kind="stable")
        return cls(offsets(np.bincount(owners, minlength=count)), pairs.take(order, axis=0), paired)

    @classmethod
    def none(cls, count: int, paired: bool = False) -> Moves:
        return cls(np.zeros(count + 1, np.int64), np.empty((0, 2), np.int64), paired)

    def __len__(self) -> int:
        return len(self.ptr) - 1

    def __getitem__(self, i: int) -> Ints:
        return self.pairs[self.ptr[i] : self.ptr[i + 1]]

    def __add__(self, other: Moves) -> Moves:
        """List by list, these moves and then the other's."""
        owners, pairs = np.concatenate([self.owners, other.owners]), np.concatenate([self.pairs, other.pairs])
        return Moves.owned(owners, pairs, len(self), self.paired)

    @cached_property
    def counts(self) -> Ints:
        return self.ptr[1:] - self.ptr[:-1]

    @cached_property
    def owners(self) -> Ints:
        """Each move's list number."""
        return np.repeat(np.arange(len(self)), self.counts)

    @property
    def places(self) -> Ints:
        """Each move's position within its list."""
        return np.arange(len(self.pairs)) - self.ptr[self.owners]

    def among_first(self, counts: Ints) -> Bools:
        """Marks the first `counts[i]` moves of each list i."""
        return self.places < counts[self.owners]

    def lists(self) -> list[Ints]:
        return [self[i] for i in range(len(self))]

    def positions(self, lists: Ints) -> Ints:
        """Where the moves of these lists lie in `pairs`."""
        return spans(self.ptr[lists], self.counts[lists])

    def take(self, lists: Ints) -> Moves:
        """These lists, in this order; one may be taken many times."""
        return Moves(offsets(self.counts[lists]), self.pairs.take(self.positions(lists), axis=0), self.paired)

    def where(self, keep: Bools) -> Moves:
        """The same lists, with only the marked moves."""
        kept = np.flatnonzero(keep)
        return Moves(np.searchsorted(kept, self.ptr), self.pairs.take(kept, axis=0), self.paired)

    def then(self, other: Moves) -> Moves:
        """These lists, and after them the other's."""
        ptr = np.concatenate([self.ptr, other.ptr[1:] + self.ptr[-1]])
        return Moves(ptr, np.concatenate([self.pairs, other.pairs]), self.paired)

    def replaced(self, lists: Ints, new: Moves) -> Moves:
        """These moves, but with `new`'s lists in the given places."""
        sources = np.arange(len(self))
        sources[lists] = len(self) + np.arange(len(new))
        return self.then(new).take(sources)

    def keys(self, num_nodes: int) -> Ints:
        """A number for each move, equal only for the same move in the same list."""
        u, v = self.pairs.T
        if self.paired:
            u, v = np.minimum(u, v), np.maximum(u, v)
        return (self.owners * num_nodes + u) * num_nodes + v

    def distinct(self, num_nodes: int) -> Moves:
        """Without repeats; the first of each stays in place."""
        return self.where(occurrences(self.keys(num_nodes)) == 0)


def offsets(counts: Ints) -> Ints:
    ptr = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=ptr[1:])
    return ptr


def spans(starts: Ints, counts: Ints) -> Ints:
    """The ranges from each start, joined."""
    ptr = offsets(counts)
    return np.arange(ptr[-1]) + np.repeat(starts - ptr[:-1], counts)


@kernel
def occurrences(keys: Ints) -> Ints:
    """How often each key has come before, counted in an open hash table."""
    mask = 3
    while mask < 2 * len(keys):
        mask = 2 * mask + 1
    latest, counts = np.full(mask + 1, -1, np.int32), np.zeros(len(keys), np.int64)
    for i in range(len(keys)):
        bucket = (keys[i] * 0x1E3779B97F4A7C15 >> 30) & mask
        while latest[bucket] >= 0 and keys[latest[bucket]] != keys[i]:
            bucket = (bucket + 1) & mask
        if latest[bucket] >= 0:
            counts[i] = counts[latest[bucket]] + 1
        latest[bucket] = i
    return counts
