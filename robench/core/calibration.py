"""Finds out by trial how little of the graph a defense needs, and whether its gradient works."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robench.arrays import Floats, Ints
from robench.core.margins import best_rivals, margins
from robench.core.model import Model, rows_of
from robench.core.views import View
from robench.errors import MethodError
from robench.graph.fields import WHOLE, FieldBuilder, Reach
from robench.graph.moves import Moves
from robench.graph.pattern import Pattern

_SAMPLE = 12
_DEEPEST_FIELD = 5  # beyond this, a field is most of the graph, and dearer than it
_SMALL_GRAPH = 300  # nodes; here approximating saves nothing
_TOLERANCE = 0.03  # a search's error, as a share of what the trial moves did to the logits
_HUB_DEGREE, _SAMPLED_HUB_DEGREE = 48, 256


def agree(ours: Floats, whole: Floats) -> bool:
    return bool(np.abs(ours - whole).max(initial=0) <= 2e-5 * (1 + np.abs(whole).max(initial=0)))


class Calibration:
    """Attacks a seeded sample of nodes at random, and compares each cheap view with the whole graph."""

    def __init__(self, model: Model, seed: int) -> None:
        self._model, self._rng = model, np.random.default_rng(seed)
        self.whole = View(model, FieldBuilder(model.graph.pattern, model.tape), WHOLE)
        self._targets, self._own_moves = self._trial()
        # Every target gets all the moves, so that one pass over the whole graph answers for them all.
        shared = Moves.of([self._own_moves.pairs]).distinct(model.graph.num_nodes)
        self._moves = shared.take(np.zeros_like(self._targets))
        (attacked,) = self.whole.builder.build(WHOLE, self._targets[:1], shared, applied=True)
        self._truth = model.estimate(attacked.pattern, self._targets)
        self._effect = self._truth - model.clean_logits[self._targets]
        self._tried: dict[Reach, Floats | None] = {}

    @property
    def ignores_links(self) -> bool:
        """Whether neither the trial moves nor the loss of every link changes the logits."""
        if self._model.random or not agree(self._truth - self._effect, self._truth):
            return False
        alone = self._without_links(None)
        return alone is not None and agree(alone, self._model.clean_logits)

    def exact_view(self) -> View | None:
        """The cheapest view within `hops` that equals the whole graph; None if `hops` is false."""
        hops, tape = self._model.defense.hops, self._model.tape
        if hops is None or hops > _DEEPEST_FIELD or self._model.random:
            return self.whole
        reaches = [Reach(hops, induced=True)]
        if hops and not tape.readings:  # all that the defense does with the links is on the tape
            # If it takes degrees once, at the start, its outermost ring gives nothing but those.
            kinds = [step.kind for step in tape.steps]
            folds = kinds == ["sum"] + ["product"] * (hops - 1) and hops > 1
            reaches.insert(0, Reach(hops - folds, replayed=True))
        for reach in reaches:
            logits = self._logits(reach)
            if logits is not None and agree(logits, self._truth):
                return replace(self.whole, reach=reach)
        return None

    def search_view(self, exact: View) -> tuple[View, float]:
        """The cheapest view that is close enough to search on, and its largest error in the trial."""
        if self._model.random:
            hops = self._model.defense.hops
            fits = hops is not None and self._logits(Reach(hops, induced=True)) is not None
            return replace(exact, reach=Reach(hops, induced=True)) if fits else exact, np.inf
        for reach in self._search_reaches():
            logits = self._logits(reach)
            if logits is None:
                break
            error = logits - self._truth
            bearable = _TOLERANCE * np.linalg.norm(self._effect)
            if agree(logits, self._truth) or np.linalg.norm(error) <= bearable:
                return replace(exact, reach=reach), float(np.abs(error).max())
        return exact, 0.0

    def gradient_works(self, view: View) -> bool:
        """Whether the gradient foresees a noticeable part of what the trial moves do."""
        clean = self._model.clean_logits[self._targets]
        labels = clean.argmax(1)
        rivals, p = best_rivals(clean, labels), np.zeros(len(self._own_moves.pairs), np.float32)
        try:
            _, slopes = view.relax(self._targets, self._own_moves).gradient(p, labels, rivals)
        except RuntimeError:  # the defense left torch, or used an operation that has no derivative
            return False
        return bool(np.abs(slopes).sum() >= 0.01 * np.abs(margins(self._effect, labels, rivals)).sum())

    def refuse_cached_graph(self) -> None:
        order = self._rng.permutation(self._model.graph.num_nodes)
        plain, shuffled = self._without_links(None), self._without_links(order)
        if plain is None or shuffled is None:
            return
        # Without links, nodes are on their own: renumbering them must merely renumber the logits.
        if not np.allclose(plain[order], shuffled, 1e-3, 1e-3) or self._caches_by_size(order, plain):
            raise MethodError(
                "the defense answers from a cached graph, or from values held per node, so attacks "
                "would not reach it: build the operator from `adj` in every call (cached=False in PyG), "
                "and pass per-node values through `encode`"
            )

    def _caches_by_size(self, order: Ints, unlinked: Floats) -> bool:
        """Whether the last graph with as many nodes, or as many links, answers for the next."""
        model, graph, clean = self._model, self._model.graph, self._model.clean_logits
        nodes = np.arange(graph.num_nodes)
        if not np.allclose(model.estimate(graph.pattern, nodes), clean, 1e-3, 1e-3):
            return True
        if np.allclose(unlinked, clean, 1e-3, 1e-3):
            return False
        rewired = Pattern.of_links(order[graph.links], graph.num_nodes, graph.device)
        return np.array_equal(model.estimate(rewired, nodes), clean)

    def _without_links(self, order: Ints | None) -> Floats | None:
        graph = self._model.graph
        empty = Pattern.of_links(graph.links[:0], graph.num_nodes, graph.device)
        try:
            return self._model.estimate(empty, np.arange(graph.num_nodes), rows_of(order))
        except Exception:  # a defense need not cope with a graph that has no links
            return None

    def _search_reaches(self) -> Iterator[Reach]:
        tape, hops = self._model.tape, self._model.defense.hops
        taped = bool(tape.steps) and "edge_index" not in tape.readings
        if self._model.graph.num_nodes <= _SMALL_GRAPH:
            yield Reach(self._model.graph.num_nodes if hops is None else hops, induced=True)
        elif taped:
            shallow = Reach(2 if hops is None else min(2, hops), replayed=True)
            yield replace(shallow, hub_degree=_HUB_DEGREE)
            if hops is not None and hops <= 3:  # a deep field would be larger than the exact one
                yield shallow
                return
            yield from (Reach(r, replayed=True, deep=True, hub_degree=_HUB_DEGREE) for r in (2, 3, 4))
            yield from (Reach(r, replayed=True, deep=True) for r in (3, 4))
        else:
            yield from (Reach(r, hub_degree=_SAMPLED_HUB_DEGREE) for r in range(min(2, hops or 2), 5))

    def _logits(self, reach: Reach) -> Floats | None:
        if reach not in self._tried:
            try:
                self._tried[reach] = replace(self.whole, reach=reach).logits(self._targets, self._moves)
            except Exception:  # whatever a subgraph breaks, the whole graph is still right
                self._tried[reach] = None
        return self._tried[reach]

    def _trial(self) -> tuple[Ints, Moves]:
        """Links to and from each sampled node, a chain that populates its far rings, and a removal."""
        graph, rng = self._model.graph, self._rng
        # Drawn as the ends of links, the nodes have rich surroundings, where a short reach shows.
        ends = graph.links[rng.integers(len(graph.links), size=_SAMPLE), 0] if len(graph.links) else [0]
        targets, lists = np.unique(ends), []
        for target in targets:
            a, b, c, d, e = rng.integers(graph.num_nodes, size=5)
            near = rng.permutation(graph.pattern.neighbours(target))[:2]
            chain = [(a, target), (target, b), (b, c), (c, d), (e, a)]
            lists.append([*chain, *((node, e) for node in near[:1]), *((node, target) for node in near[1:])])
        moves = Moves.of(lists)
        return targets, moves.where(moves.pairs[:, 0] != moves.pairs[:, 1]).distinct(graph.num_nodes)
