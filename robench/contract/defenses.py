"""The rules for a defense."""

import copy
from typing import Any

import numpy as np
import torch
from scipy.sparse.csgraph import shortest_path
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from robench.contract.findings import Breach, Finding, NotApplicable, finding
from robench.core.defense import Defense
from robench.core.model import rows_of
from robench.core.registry import Method
from robench.core.training import fit, seeded
from robench.data.splits import training_graph
from robench.graph.adjacency import Adjacency
from robench.graph.features import as_dense, as_tensor
from robench.graph.graph import Graph, Split

_EPOCHS = 10
_OR_DECLARE = "or set differentiable = False."
_CONSTRUCTOR_ADVICE = (
    "The constructor takes num_features and num_classes first, and calls super().__init__()."
)
_TRAINED_ADVICE = "Name the graph that it was trained for with --dataset."
_CACHE_ADVICE = (
    "Build the operator from adj in every call (cached=False in PyG layers), and pass anything held per node "
    "through encode."
)


def check_defense(method: Method, graph: Graph, split: Split) -> list[Finding]:
    """Train it briefly on `graph`, then try each rule. Later rules need the first three to hold."""
    trial = _Trial(method, graph, split)
    essentials = {
        "construction": (trial.build, _TRAINED_ADVICE if method.pretrained else _CONSTRUCTOR_ADVICE),
        "training": (trial.train, "forward(h, adj) must return one row a node and one column a class."),
        "shapes": (trial.shapes, "forward(h, adj) takes the output of encode and returns logits."),
    }
    rules = {
        "finite values": (trial.finite, "Handle nodes that have no links."),
        "determinism": (trial.determinism, ""),
        "no cached graph": (trial.no_cached_graph, _CACHE_ADVICE),
        "weight 0 is no link": (trial.zero_weight, f"Accept links of weight 0, {_OR_DECLARE}"),
        "link gradients": (trial.gradients, f"Keep the link weights in torch, {_OR_DECLARE}"),
        "hops": (trial.hops, "Take the number of nodes from adj.num_nodes, or set hops = None."),
    }
    findings = []
    for title, (check, advice) in (essentials | rules).items():
        findings.append(finding(title, check, advice))
        if title in essentials and findings[-1].status == "failed":
            break
    return findings


def briefly_fitted(method: Method, graph: Graph, split: Split) -> Defense:
    def build() -> Defense:
        defense = method.build(graph.num_features, graph.num_classes)
        defense.epochs = min(defense.epochs, _EPOCHS)
        return defense

    if method.pretrained:
        return build().eval()
    return fit(build, training_graph(graph, split, split.test[:0]), split, seed=0)


class _Trial:
    def __init__(self, method: Method, graph: Graph, split: Split) -> None:
        self._method, self._graph, self._split = method, graph, split
        self._rng = np.random.default_rng(0)
        self._links = graph.adj.to_dense()
        self._candidates = torch.from_numpy(self._rng.random(self._links.shape) < 1 / graph.num_nodes)
        self._candidates[-1, 0] = self._candidates[1, -2] = True  # from and to isolated nodes
        self._random = False

    def build(self) -> None:
        self._method.build(self._graph.num_features, self._graph.num_classes)

    def train(self) -> None:
        self._defense = briefly_fitted(self._method, self._graph, self._split)

    def shapes(self) -> None:
        nodes, classes = self._graph.num_nodes, self._graph.num_classes
        self._h = self._encode()
        for part in tree_leaves(self._h):
            if not isinstance(part, Tensor) or part.shape[:1] != (nodes,):
                raise Breach(f"encode must return tensors with one row a node, but one is {_kind_of(part)}.")
        self._clean = self._logits(self._links)
        if self._clean.shape != (nodes, classes):
            raise Breach(
                f"forward must return one row a node and one column a class, here {(nodes, classes)}, "
                f"but it returns {_kind_of(self._clean)}."
            )

    def finite(self) -> None:
        # The logarithm of probability 0 is a fair logit.
        if self._clean.isnan().any() or not self._clean.max(1).values.isfinite().all():
            raise Breach(
                "The logits are NaN or infinite on a graph with isolated nodes. Add self-loops or clamp each "
                "degree before dividing by it; adj.row_normalized() handles empty rows."
            )

    def determinism(self) -> None:
        others = [self._logits(self._links, self._encode(seed), seed=seed) for seed in (1, 2)]
        self._random = not all(_close(other, self._clean) for other in others)
        if not self._random:
            return
        if not _close(self._logits(self._links, self._encode()), self._clean):
            raise Breach(
                "Two passes differ even from the same seed. Keep no state between calls, and draw from the "
                "global generators of torch or NumPy, which robench seeds."
            )
        if not self._defense.stochastic:
            raise Breach(
                "Two passes in evaluation mode differ. Pass training=self.training to F.dropout, or set "
                "stochastic = True if the noise is meant."
            )
        raise NotApplicable("It is declared stochastic, and repeats under a seed.")

    def no_cached_graph(self) -> None:
        self._needs_determinism()
        order = self._rng.permutation(self._graph.num_nodes)
        renumbered = self._logits(self._links[order][:, order], rows_of(order)(self._h))
        if not _close(renumbered, self._clean[order], 1e-3):
            raise Breach(
                "Renumbering the nodes changes their logits, so a graph or per-node values are cached from "
                f"an earlier call. {_CACHE_ADVICE}"
            )

    def zero_weight(self) -> None:
        self._needs_weights()
        self._needs_determinism()
        if not _close(self._logits(self._links, candidates=self._candidates), self._clean):
            raise Breach(
                "Links of weight 0 change the logits, so a search cannot tell a candidate from a link. Weigh "
                f"every message and degree by the link's weight (edge_weight, in each layer), {_OR_DECLARE}"
            )

    def gradients(self) -> None:
        self._needs_weights()
        if not self._slopes(self._defense, self._h, self._links).isfinite().all():
            raise Breach(
                "The gradient is NaN or infinite at weight 0. Clamp degrees before dividing or taking roots, "
                "rather than replacing infinities afterwards."
            )
        try:
            double = tree_map_only(Tensor, _as_double, self._h)
            error = self._gradient_error(copy.deepcopy(self._defense).double(), double, torch.float64, 1e-6)
            tolerance = 1e-3
        except RuntimeError:  # it mixes in single precision of its own
            error, tolerance = self._gradient_error(self._defense, self._h, torch.float32, 3e-3), 0.1
        if error > tolerance:
            raise Breach(
                f"The link weights' gradient is {error:.0%} off finite differences. Look for detach(), "
                f"no_grad, NumPy or rounding between adj and the logits, {_OR_DECLARE}"
            )

    def hops(self) -> None:
        declared = self._defense.hops
        if declared is None:
            raise NotApplicable("None is declared, so attacks use the whole graph, which is slower.")
        if not isinstance(declared, int) or declared < 0:
            raise Breach(f"hops must be None or a whole number from 0, not {declared!r}.")
        self._needs_determinism()
        distances = shortest_path(self._links.numpy(), directed=False, unweighted=True)
        enough = next(
            (hops for hops in range(declared, declared + 5) if self._within(distances <= hops)), None
        )
        if enough != declared:
            raise Breach(
                f"Logits depend on nodes beyond hops = {declared}. Set hops = {enough}; normalising "
                "by the neighbours' degrees reaches one link further than the messages do."
            )

    def _within(self, fields: np.ndarray) -> bool:
        for node in range(0, self._graph.num_nodes, 4):
            field = np.flatnonzero(fields[node])
            logits = self._logits(self._links[field][:, field], rows_of(field)(self._h))
            if not _close(logits[np.searchsorted(field, node)], self._clean[node], 2e-5):
                return False
        return True

    def _gradient_error(self, defense: Defense, h: Any, dtype: torch.dtype, step: float) -> float:
        """The median relative error along a few random directions, so that one kink does not count."""
        listed = (self._links != 0) | self._candidates
        weights = (listed * torch.from_numpy(self._rng.uniform(0.2, 0.9, listed.shape))).to(dtype)
        slopes, errors = self._slopes(defense, h, weights), []
        for _ in range(5):
            direction = (listed * torch.from_numpy(self._rng.choice([-1.0, 1.0], listed.shape))).to(dtype)
            with torch.no_grad():
                up, down = (self._score(defense, h, weights + s * direction) for s in (step, -step))
            measured, foreseen = float(up - down) / (2 * step), float((slopes * direction).sum())
            errors.append(abs(measured - foreseen) / max(abs(measured), abs(foreseen), 1e-6))
        if not slopes.any() and not _close(self._logits(self._links.T.roll(1, 0)), self._clean):
            raise Breach(
                f"Links change the logits, but their weights have no gradient. Use them, {_OR_DECLARE}"
            )
        return float(np.median(errors))

    def _slopes(self, defense: Defense, h: Any, weights: Tensor) -> Tensor:
        weights = weights.clone().requires_grad_()
        score = self._score(defense, h, weights)
        if score.requires_grad:
            torch.autograd.backward(score, inputs=[weights])
        return torch.zeros_like(weights) if weights.grad is None else weights.grad

    def _score(self, defense: Defense, h: Any, weights: Tensor) -> Tensor:
        """A fixed, uneven sum of all the logits."""
        logits = _forward(defense, h, Adjacency.from_dense(weights, self._candidates), seed=0)
        return (logits.double().flatten() * torch.arange(logits.numel()).cos()).sum()

    @torch.no_grad()
    def _encode(self, seed: int = 0) -> Any:
        with seeded(seed):
            return self._defense.encode(as_tensor(self._graph.features))

    @torch.no_grad()
    def _logits(
        self, links: Tensor, h: Any = None, candidates: Tensor | None = None, seed: int = 0
    ) -> Tensor:
        return _forward(
            self._defense, self._h if h is None else h, Adjacency.from_dense(links, candidates), seed
        )

    def _needs_weights(self) -> None:
        if not self._defense.differentiable:
            raise NotApplicable("It is not differentiable, so searches take gradients from a surrogate.")

    def _needs_determinism(self) -> None:
        if self._random:
            raise NotApplicable("Random passes cannot be compared.")


def _forward(defense: Defense, h: Any, adj: Adjacency, seed: int) -> Tensor:
    own = tree_map_only(Tensor, lambda part: part.clone() if type(part) is Tensor else part, h)
    with seeded(seed):
        return as_dense(torch.as_tensor(defense(own, adj)))


def _as_double(part: Tensor) -> Tensor:
    return part.double() if part.is_floating_point() else part


def _close(left: Tensor, right: Tensor, tolerance: float = 1e-4) -> bool:
    return torch.allclose(left, right, rtol=tolerance, atol=tolerance, equal_nan=True)


def _kind_of(value: object) -> str:
    return (
        f"a tensor of shape {tuple(value.shape)}"
        if isinstance(value, Tensor)
        else f"a {type(value).__name__}"
    )
