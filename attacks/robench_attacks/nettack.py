"""Nettack's structure attack (Zügner, Akbarnejad and Günnemann, KDD 2018)."""

from dataclasses import replace
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
from torch import Tensor, nn

from robench.arrays import Bools, Floats, Ints
from robench.core.attack import Problem
from robench.core.defense import Defense
from robench.core.margins import margins, ranked_rivals
from robench.core.registry import register_attack
from robench.core.training import fit
from robench.core.victim import Victim
from robench.errors import UsageError
from robench.graph.adjacency import Adjacency
from robench.graph.graph import UNLABELLED, Graph, Split
from robench.graph.moves import Moves
from robench_attacks.base import Search, at_least
from robench_attacks.candidates import Breadth, anchors, candidates, shortlist
from robench_attacks.incumbents import Incumbents
from robench_attacks.selection import singles, top_affordable, unavailable

_BREADTH = Breadth(direct=48, indirect=16, old_links=64)
_ROUNDS = 50  # a hub's budget is spent several moves at a time
_LIKELIHOOD_LIMIT = 0.004


class LinearGCN(Defense):
    """Â² X W."""

    hops = 3
    epochs = 100

    def __init__(self, num_features: int, num_classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(num_features, num_classes, bias=False)

    def encode(self, x: Tensor) -> Tensor:
        return self.linear(x)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        a = (adj + adj.T - adj * adj.T).with_self_loops().sym_normalized()
        return a @ (a @ h)


@register_attack("nettack")
class Nettack(Search):
    """Make the move that lowers a linear surrogate's exact margin most, and repeat.

    Moves may not isolate a node, and are judged on the undirected graph, as in the original. Only those
    that the surrogate's gradient shortlists are tried.

    Args:
        variant: `direct` moves touch the target; `influencer` moves touch its neighbours instead.
        influencers: how many neighbours.
        degree_test: keep the power law of the degrees plausible.
    """

    def __init__(
        self,
        variant: Literal["direct", "influencer"] = "direct",
        influencers: int = 5,
        degree_test: bool = True,
    ) -> None:
        if variant not in ("direct", "influencer"):
            raise UsageError(f"variant must be direct or influencer, not {variant!r}")
        at_least(1, influencers=influencers)
        self.variant, self.influencers, self.degree_test = variant, influencers, degree_test

    def improve(self, best: Incumbents, live: Ints) -> None:
        surrogate, made = _surrogate(best.problem), best.moves.take(live)
        while len(live):
            problem = replace(best.problem.take(live), victim=surrogate)
            moves = self._candidates(problem, made)
            p = moves.among_first(made.counts).astype(np.float32)
            _, slopes = surrogate.relax(problem.targets, moves).gradient(p, problem.labels)
            stride = np.minimum(-(-problem.budgets // _ROUNDS), problem.budgets - made.counts)
            gains = np.where(unavailable(problem, moves, made), -np.inf, -slopes)
            listed = moves.where(shortlist(problem, moves, gains, 32 + stride))
            trials = made.take(listed.owners) + singles(listed)
            found = margins(
                surrogate.search_logits(problem.targets[listed.owners], trials), problem.labels[listed.owners]
            )
            harm = np.where(self._unnoticeable(problem.graph, trials), -found, -np.inf)
            chosen = listed.where(top_affordable(problem, listed, harm, made, stride))
            made += chosen
            best.attempt(live, made)
            going = np.flatnonzero((chosen.counts > 0) & (made.counts < problem.budgets) & ~best.broken[live])
            live, made = live[going], made.take(going)

    def _candidates(self, problem: Problem, made: Moves) -> Moves:
        rivals = ranked_rivals(problem.victim.logits[problem.targets], problem.labels, 3)
        moves = candidates(problem, rivals, _BREADTH, made)
        direct = problem.direct(moves)
        if self.variant == "direct":
            return moves.where(direct)
        chosen, nodes = anchors(problem, Breadth(anchors=self.influencers)), problem.graph.num_nodes
        ends = moves.owners[:, None] * nodes + moves.pairs
        return moves.where(~direct & np.isin(ends, chosen.owners * nodes + chosen.nodes).any(1))

    def _unnoticeable(self, graph: Graph, trials: Moves) -> Bools:
        clean = np.diff(graph.pattern.ptr) - 1
        owners, nodes, after = _changed_degrees(graph, trials)
        isolates = np.bincount(owners[(after == 0) & (clean[nodes] > 0)], minlength=len(trials)) > 0
        if not self.degree_test:
            return ~isolates
        (count, logs), old, new = _tail(clean).sum(1), _tail(clean[nodes]), _tail(after)
        more, more_logs = (np.bincount(owners, change, len(trials)) for change in new - old)
        apart = _likelihood(count, logs) + _likelihood(count + more, logs + more_logs)
        ratio = 2 * (apart - _likelihood(2 * count + more, 2 * logs + more_logs))
        return ~isolates & (ratio < _LIKELIHOOD_LIMIT)


def _changed_degrees(graph: Graph, trials: Moves) -> tuple[Ints, Ints, Ints]:
    """Each trial, each node that it touches, and that node's number of neighbours afterwards."""
    pattern, size = graph.pattern, graph.num_nodes
    _, first, repeats = np.unique(
        Moves(trials.ptr, trials.pairs, paired=True).keys(size), return_index=True, return_counts=True
    )
    u, v = trials.pairs[first].T
    there, back = pattern.has_links(u, v), pattern.has_links(v, u)
    linked = ~(there | back) if trials.paired else ~there | (back ^ (repeats == 2))
    change = (linked.astype(int) - (there | back)).repeat(2)
    touched, which = np.unique(
        trials.owners[first].repeat(2) * size + trials.pairs[first].ravel(), return_inverse=True
    )
    owners, nodes = np.divmod(touched, size)
    return (
        owners,
        nodes,
        pattern.ptr[nodes + 1] - pattern.ptr[nodes] - 1 + np.bincount(which, change).astype(int),
    )


def _tail(degrees: Ints) -> Floats:
    """What each degree adds to the power law's sufficient statistics: a count, and a sum of logarithms."""
    return np.stack([degrees >= 2, np.log(np.maximum(degrees, 1))])


def _likelihood(count: Floats, logs: Floats) -> Floats:
    alpha = 1 + count / np.maximum(logs - count * np.log(1.5), 1e-12)
    return count * np.log(alpha) + count * alpha * np.log(2) - (alpha + 1) * logs


_SURROGATES: WeakKeyDictionary[Victim, Victim] = WeakKeyDictionary()


def _surrogate(problem: Problem) -> Victim:
    """Trained once for each victim, on the labels that the attacker knows."""
    if problem.victim not in _SURROGATES:
        graph, known = problem.graph, np.flatnonzero(problem.known_labels != UNLABELLED)
        split = Split(known, known, known[:0])
        model = fit(lambda: LinearGCN(graph.num_features, graph.num_classes), graph, split, seed=0)
        _SURROGATES[problem.victim] = Victim(model, graph)
    return _SURROGATES[problem.victim]
