"""A fitted defense, frozen and ready to be asked about any graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from robench.arrays import Floats, Ints
from robench.core.defense import Defense
from robench.core.seeds import derive_seed
from robench.core.training import seeded
from robench.errors import MethodError
from robench.graph.adjacency import Adjacency
from robench.graph.features import as_dense, as_tensor, edits, unshared
from robench.graph.graph import Graph
from robench.graph.ops import array
from robench.graph.pattern import Pattern
from robench.graph.tape import Replay, Tape

VOTES = 15
"""How many seeded passes decide a random defense's prediction."""
_SEARCH_DRAWS = 3

Inputs = Callable[[Any], Any]
"""Turns the whole graph's encoding into a pass's own."""


class Model:
    """Runs `encode` once, records the clean pass, and finds out whether the defense is random."""

    def __init__(self, defense: Defense, graph: Graph, seed: int) -> None:
        self.defense, self.graph, self._seed = defense.eval().requires_grad_(False), graph, seed
        self.tape, self.random = Tape(), False
        with seeded(derive_seed(seed, "vote", 0)), torch.no_grad():
            self._encodings = [self._encode()]
            whole = graph.pattern.watched_by(self.tape)
            self._writes = True
            logits, spare = self.run(whole), self._encode()
            before, self._writes = _edits(spare), False
            again = self._forward(spare, graph.adj)
            self._writes = _edits(spare) != before
        self.clean_logits = _checked(logits)
        # Sums on a GPU differ in their last bits from one pass to the next.
        if not torch.allclose(logits, again, rtol=1e-4, atol=1e-5):
            self.random = True
            for draw in range(1, VOTES):
                with seeded(derive_seed(seed, "vote", draw)), torch.no_grad():
                    self._encodings.append(self._encode())
            self.clean_logits = self.verdict(graph.pattern, np.arange(graph.num_nodes))

    @property
    def encoding(self) -> Any:
        return self._encodings[0]

    def inputs(self, select: Inputs | None, draws: int = _SEARCH_DRAWS) -> list[Any]:
        """The encodings of a pass: one, or one a draw for a random defense."""
        return [select(h) if select else h for h in self._encodings[:draws]]

    def run(self, pattern: Pattern, inputs: list[Any] | None = None, values: Tensor | None = None) -> Tensor:
        """Logits for a search: a random defense's are the mean of a few seeded draws."""
        draws = self._draws(pattern, inputs or self.inputs(None), values)
        return draws[0] if len(draws) == 1 else torch.stack(draws).mean(0)

    @torch.no_grad()
    def estimate(self, pattern: Pattern, roots: Ints, select: Inputs | None = None) -> Floats:
        return _checked(self.run(pattern, self.inputs(select)), roots)

    @torch.no_grad()
    def verdict(self, pattern: Pattern, roots: Ints, select: Inputs | None = None) -> Floats:
        """Logits for scoring: a random defense's are its shares of the vote; confidence breaks ties."""
        if not self.random:
            return self.estimate(pattern, roots, select)
        draws = np.stack([_checked(z, roots) for z in self._draws(pattern, self.inputs(select, VOTES), None)])
        votes = (draws.argmax(2)[..., None] == np.arange(draws.shape[2])).sum(0)
        return (votes + 0.5 * array(torch.from_numpy(draws).softmax(2).mean(0))).astype(np.float32) / VOTES

    def _draws(self, pattern: Pattern, inputs: list[Any], values: Tensor | None) -> list[Tensor]:
        def draw(h: Any) -> Tensor:
            if isinstance(pattern.surroundings, Replay):
                pattern.surroundings.position = 0
            return self._forward(
                h, Adjacency.of_pattern(pattern) if values is None else Adjacency(pattern, values)
            )

        if not self.random:
            return [draw(inputs[0])]
        with seeded(derive_seed(self._seed, "passes")):
            return [draw(h) for h in inputs]

    def _encode(self) -> Any:
        def compact(part: Tensor) -> Tensor:
            if part.dim() == 0 or len(part) != self.graph.num_nodes:
                raise MethodError(
                    f"encode gave a tensor of shape {tuple(part.shape)}; it needs one row a node"
                )
            return part.contiguous() if part.layout == torch.strided else part

        x = as_tensor(self.graph.features, self.graph.device)
        encoding = self.defense.encode(x)
        if any(isinstance(part, np.ndarray) or sp.issparse(part) for part in tree_leaves(encoding)):
            raise MethodError(
                "encode must give tensors, not arrays: use torch.as_tensor, and convert back in forward"
            )
        return tree_map_only(Tensor, compact, encoding)

    def _forward(self, h: Any, adj: Adjacency) -> Tensor:
        if self._writes:  # a pass that writes into its input must not spoil the next one's
            h = tree_map_only(Tensor, unshared, h)
        logits = torch.as_tensor(self.defense(h, adj))
        if logits.shape != (adj.num_nodes, self.graph.num_classes):
            wanted = adj.num_nodes, self.graph.num_classes
            raise MethodError(f"forward gave logits of shape {tuple(logits.shape)}, not {wanted}")
        return logits


def rows_of(nodes: Ints | None) -> Inputs:
    """Selects these nodes' rows of an encoding; all of them for None."""
    if nodes is None:
        return lambda h: h
    index = torch.from_numpy(nodes)

    def select(part: Tensor) -> Tensor:
        if part.layout == torch.strided:
            return part.index_select(0, index.to(part.device))
        rows = part.to_sparse_coo().index_select(0, index.long().to(part.device))
        return rows.coalesce().to_sparse(layout=part.layout)

    return lambda h: tree_map_only(Tensor, select, h)


def _edits(encoding: Any) -> int:
    return sum(edits(part) for part in tree_leaves(encoding) if isinstance(part, Tensor))


def _checked(logits: Tensor, roots: Ints | None = None) -> Floats:
    result = array(as_dense(logits).float())
    result = result.copy() if roots is None else result.take(roots, axis=0)
    if not result.max(initial=0) < np.inf or not (result.max(1) > -np.inf).all():
        raise MethodError("the defense gave logits that are NaN or infinite")
    return np.maximum(result, -1e9, out=result)  # the logarithm of probability 0 is a fair logit
