"""Threats: what one unit of budget may flip."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from robench.arrays import Bools, Ints
from robench.core.registry import register_threat
from robench.errors import UsageError
from robench.graph.graph import Graph


class Threat:
    """The rules of an attack. Every method takes arrays of one length, and answers for each position.

    Attributes:
        paired: a move (u, v) names an unordered pair, not one link.
        locks_out_links: a promise that no out-link of the target can be flipped, which proofs rely on.
        reads_ends: a promise that all targets but a move's own two ends get the same answer about it.
            It makes global attacks fast, and a subclass with new rules must make it anew.
        graph, seed: set by `bind`. Random choices must depend on this seed and the target alone.
    """

    paired = False
    locks_out_links = False
    reads_ends = False
    graph: Graph
    seed: int

    def __init_subclass__(cls) -> None:
        if vars(cls).keys() & {"allows", "rationed"} and "reads_ends" not in vars(cls):
            cls.reads_ends = False

    def bind(self, graph: Graph, seed: int) -> Self:
        """This threat on one split of a graph."""
        bound = copy.copy(self)
        bound.graph, bound.seed = graph, seed
        return bound

    def against_all(self, targets: Ints) -> Self:
        """This bound threat, for one attack on all these targets."""
        return self

    def allows(self, target: Ints, u: Ints, v: Ints) -> Bools:
        """Whether the move (u, v) is legal against `target`. Loops never are, whatever this says."""
        raise NotImplementedError(f"{type(self).__name__} must define allows(target, u, v)")

    def rationed(self, target: Ints, u: Ints, v: Ints) -> Bools:
        """Whether the move counts against the `ration` as well as the budget."""
        return np.zeros(len(u), bool)

    def ration(self, budget: Ints) -> Ints:
        return budget

    def sources(self) -> Ints | None:
        """If few nodes can be the source of a legal move, these nodes, so that searches can find them."""
        return None

    def changed_links(self, moves: ArrayLike) -> Ints:
        """Every link that these moves add or remove."""
        links = np.asarray(moves, np.int64).reshape(-1, 2)
        if not self.paired:
            return links
        both = np.stack([links, links[:, ::-1]], 1)
        present = self.graph.pattern.has_links(*both.reshape(-1, 2).T).reshape(-1, 2)
        return both[present | ~present.any(1, keepdims=True)]

    def moves_of(self, links: ArrayLike) -> Ints:
        """The moves that change these links, in order."""
        moves = np.asarray(links, np.int64).reshape(-1, 2)
        if not self.paired:
            return moves
        return moves[np.sort(np.unique(np.sort(moves, axis=1), axis=0, return_index=True)[1])]


@register_threat("rdga")
class Restricted(Threat):
    """Any link but the target's own out-links."""

    locks_out_links = reads_ends = True

    def allows(self, target: Ints, u: Ints, v: Ints) -> Bools:
        return u != target


@register_threat("rdga-partial")
class PartlyRestricted(Threat):
    """As rdga, but only a seeded share of the target's possible out-links is locked.

    Args:
        mask_rate: the locked share. 0 is the unrestricted directed threat.
        out_share: the most of the budget, rounded down, that may go to the target's other out-links.
    """

    reads_ends = True

    def __init__(self, mask_rate: float = 0.5, out_share: float = 1.0) -> None:
        for name, share in ("mask_rate", mask_rate), ("out_share", out_share):
            if not 0 <= share <= 1:
                raise UsageError(f"{name} must be between 0 and 1, not {share}")
        self.mask_rate, self.out_share = mask_rate, out_share
        self.locks_out_links = mask_rate == 1 or out_share == 0

    def allows(self, target: Ints, u: Ints, v: Ints) -> Bools:
        # Seated at random round a circle, each target locks the nodes that follow it. The share is then
        # exact, and a higher rate locks all that a lower one does.
        nodes = self.graph.num_nodes
        ahead = (self._seats[v] - self._seats[target]) % nodes
        return (u != target) | (ahead > round(self.mask_rate * (nodes - 1)))

    def rationed(self, target: Ints, u: Ints, v: Ints) -> Bools:
        return u == target

    def ration(self, budget: Ints) -> Ints:
        return np.floor(self.out_share * budget + 1e-9).astype(np.int64)

    @cached_property
    def _seats(self) -> Ints:
        return np.random.default_rng(self.seed).permutation(self.graph.num_nodes)


@register_threat("uga")
class Undirected(Threat):
    """Any unordered pair: remove the links between them if there is one, else add both."""

    paired = reads_ends = True

    def allows(self, target: Ints, u: Ints, v: Ints) -> Bools:
        return np.ones(len(u), bool)


@register_threat("link-spam")
class LinkSpam(Threat):
    """A new out-link of a node that the attacker owns, which is never the target.

    Args:
        count: how many nodes the attacker owns, drawn by the seed.
        owned: the owned nodes instead, by name; as text, joined by "+".
    """

    locks_out_links = reads_ends = True

    def __init__(self, count: int = 10, owned: str | int | Sequence[str | int] | None = None) -> None:
        if count < 1:
            raise UsageError(f"count must be at least 1, not {count}")
        self.count = count
        self.owned = str(owned).split("+") if isinstance(owned, str | int) else owned

    def bind(self, graph: Graph, seed: int) -> Self:
        bound = super().bind(graph, seed)
        if self.owned is None:
            return bound.against_all(np.empty(0, np.int64))
        numbers = {str(graph.node_name(node)): node for node in range(graph.num_nodes)}
        for name in self.owned:
            if str(name) not in numbers:
                raise UsageError(f"link-spam owns {name!r}, but the graph has no such node")
        bound._nodes = np.unique(np.array([numbers[str(name)] for name in self.owned], np.int64))
        return bound

    def against_all(self, targets: Ints) -> Self:
        if self.owned is not None:
            return self
        order, spared = np.random.default_rng(self.seed).permutation(self.graph.num_nodes), copy.copy(self)
        spared._nodes = np.sort(order[~np.isin(order, targets)][: self.count])
        return spared

    _nodes: Ints

    def allows(self, target: Ints, u: Ints, v: Ints) -> Bools:
        return np.isin(u, self._nodes) & (u != target) & ~self.graph.pattern.has_links(u, v)

    def sources(self) -> Ints:
        return self._nodes
