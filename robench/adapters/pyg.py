"""Turn an ordinary PyTorch Geometric model into a defense."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from robench.adapters.construction import Constructor, defense_class, split_training_options
from robench.core.defense import Defense
from robench.core.registry import register_defense
from robench.core.registry.parameters import signature_of
from robench.core.training import seeded
from robench.errors import MethodError, UsageError
from robench.graph.adjacency import Adjacency
from robench.graph.graph import Graph, Split

# Sources, then targets. The last three have weight 0 in the probe, and node 5 has no other link.
_PROBE_LINKS = ((0, 1, 1, 2, 3, 4, 4, 0, 5, 2), (1, 0, 2, 3, 1, 0, 3, 3, 1, 5))
_PROBE_NODES, _PROBE_REAL = 6, 7


def from_pyg(
    model: Any = None,
    *,
    name: str | None = None,
    hops: int | None = None,
    pretrained: bool | None = None,
    trained: bool | None = None,
    state_dict: Mapping[str, Tensor] | None = None,
    differentiable: bool | None = None,
    **options: Any,
) -> Any:
    """A defense class for a model with `forward(x, edge_index[, edge_weight])` or `forward(data)`.

    PyG layers gather along in-links: a link (u, v) sends u's message to v. `adj @ h` goes the other way.

    Args:
        model: a class or factory, which is trained here, or an instance, which is taken as trained.
            Without it, this returns a decorator.
        name: registers the defense under this name.
        hops: as `Defense.hops`. Two `GCNConv` layers need 3, since they read the outer ring's degrees.
        pretrained: True keeps the weights that the model comes with; False trains it afresh.
        trained: another spelling of `pretrained`.
        state_dict: trained weights to load into the model.
        differentiable: whether link weights stand for links. By default a small graph is tried to find out.
        options: for the model's constructor, or `lr`, `weight_decay`, `epochs` and `patience` for training.
    """
    pretrained = trained if pretrained is None else pretrained
    if model is None:
        settings: dict[str, Any] = {
            "pretrained": pretrained,
            "state_dict": state_dict,
            "differentiable": differentiable,
        }
        return partial(from_pyg, name=name, hops=hops, **settings, **options)
    if not isinstance(state_dict, Mapping | None):
        raise UsageError("state_dict takes the weights themselves, as in state_dict=torch.load(PATH).")
    training, options = split_training_options(options)
    constructor = Constructor(model, options)
    if pretrained is None:
        pretrained = constructor.is_instance or state_dict is not None
    defense = defense_class(
        PygDefense,
        constructor.name,
        constructor.parameters,
        (constructor, state_dict, differentiable),
        __doc__=f"{constructor.name}, a PyTorch Geometric model.",
        hops=hops,
        pretrained=pretrained,
        **training,
    )
    return register_defense(name)(defense) if name else defense


class PygDefense(Defense):
    """The base of the classes that `from_pyg` returns."""

    def __init__(
        self,
        constructor: Constructor,
        state_dict: Mapping[str, Tensor] | None,
        differentiable: bool | None,
        num_features: int,
        num_classes: int,
        /,
        **params: Any,
    ) -> None:
        super().__init__()
        self.model = constructor(num_features, num_classes, **params)
        if not isinstance(self.model, nn.Module):
            raise MethodError(f"{constructor.name} must give a torch module, not {type(self.model).__name__}")
        self.model.cpu()
        self.num_classes = num_classes
        for layer in self.model.modules():
            _stop_caching(layer)
            reset = getattr(layer, "reset_parameters", None)
            if reset and constructor.is_instance and not self.pretrained:
                reset()
        if state_dict is not None:
            self.model.load_state_dict(state_dict)
        self._arguments = _forward_parameters(self.model)
        self._weight_argument = _weight_argument(self._arguments)
        self._gives_probabilities = False
        uses_weights = self._probe(num_features)
        self.differentiable = uses_weights if differentiable is None else differentiable

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        return self._logits(h, adj.edge_index, adj.edge_weight)

    def fit(self, graph: Graph, split: Split) -> None:
        if not self.pretrained:
            super().fit(graph, split)

    def _logits(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        if len(self._arguments) == 1:
            from torch_geometric.data import Data

            output = self.model(Data(x=x, edge_index=edge_index, edge_weight=edge_weight))
        elif self._weight_argument is None:
            output = self.model(x, edge_index)
        else:
            output = self.model(x, edge_index, **{self._weight_argument: edge_weight})
        outputs = output if isinstance(output, tuple | list) else [output]
        logits = [part for part in outputs if getattr(part, "shape", None) == (len(x), self.num_classes)]
        if len(logits) != 1:
            shapes = " and ".join(str(tuple(getattr(part, "shape", ()))) for part in outputs)
            wanted = f"one score for each of the {self.num_classes} classes and {len(x):,} nodes"
            raise MethodError(f"{type(self).__name__} must return {wanted}, but it returns shape {shapes}")
        return logits[0].clamp(min=1e-30).log() if self._gives_probabilities else logits[0]

    def _probe(self, num_features: int) -> bool:
        """Whether weight 0 equals no link, with a usable gradient. It also gives lazy layers their sizes."""
        x = torch.rand(_PROBE_NODES, num_features, generator=torch.Generator().manual_seed(0))
        links = torch.tensor(_PROBE_LINKS)
        real = links[:, :_PROBE_REAL], torch.ones(_PROBE_REAL)
        try:
            output = self.eval()._logits(x, *real).detach()
        except RuntimeError as error:
            raise MethodError(
                f"{type(self).__name__} fails on {num_features:,} features a node: {error}"
            ) from error
        self._gives_probabilities = bool((output >= 0).all() and (output.sum(1) - 1).abs().max() < 1e-5)
        weights = (torch.arange(links.shape[1]) < _PROBE_REAL).float().requires_grad_()
        with seeded(0):
            without = self._logits(x, *real)
        with seeded(0), torch.enable_grad():
            padded = self._logits(x, links, weights)
            if padded.requires_grad:
                torch.autograd.backward(padded.square().sum(), inputs=[weights])
        self.train()
        slopes = weights.grad
        usable = slopes is not None and slopes.isfinite().all() and slopes[_PROBE_REAL:].any()
        return bool(usable) and torch.allclose(without, padded, rtol=1e-4, atol=1e-6)


def _stop_caching(layer: nn.Module) -> None:
    """`cached=True` would make a layer answer for its first graph for ever, and look unbreakable."""
    if vars(layer).get("cached") is True:
        vars(layer).update({key: None for key in vars(layer) if key.startswith("_cached_")}, cached=False)


def _forward_parameters(model: nn.Module) -> dict[str, bool]:
    """The names that `forward` takes, and whether each is required."""
    if declared := getattr(getattr(model, "signature", None), "param_dict", None):  # PyG's Sequential
        return dict.fromkeys(declared, True)
    parameters = signature_of(model.forward).parameters.values()
    if any(p.kind is p.VAR_POSITIONAL for p in parameters):
        return {"x": True, "edge_index": True} | {p.name: False for p in parameters if "weight" in p.name}
    return {p.name: p.default is p.empty for p in parameters if p.kind is not p.VAR_KEYWORD}


def _weight_argument(parameters: dict[str, bool]) -> str | None:
    extra = list(parameters)[2:]
    named = [key for key in extra if key in ("edge_weight", "edge_weights", "weight", "weights", "w", "ew")]
    return next(iter(named + [key for key in extra if parameters[key]]), None)
