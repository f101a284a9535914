"""Bring a DeepRobust defense, attack or data object. Nothing is symmetrised silently."""

import inspect
import io
import sys
import warnings
from collections.abc import Mapping
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from robench.adapters.construction import Constructor, copy_model, defense_class, keyword_parameters, name_of
from robench.core.attack import Attack, Problem, Unsupported
from robench.core.defense import Defense
from robench.core.registry import nearest, register_attack, register_defense
from robench.core.registry.parameters import signature_of
from robench.core.threats import Threat
from robench.data.assemble import SPLIT_PARTS, assemble, links_of_matrix
from robench.data.dataset import Dataset
from robench.errors import MethodError, UsageError
from robench.graph.adjacency import Adjacency
from robench.graph.features import to_scipy
from robench.graph.graph import UNLABELLED, Graph, Split

INSTALL = "pip install tqdm networkx torch-geometric 'torch<2.16' && pip install --no-deps deeprobust==0.2.11"
_EPOCHS = 200  # DeepRobust's own default
_PACKAGES = "defense", "targeted_attack", "global_attack"
UNDIRECTED_VIEW = "the attack was shown each link in both directions"
_UPPER_TRIANGLE = (
    "GCNJaccard reads only the upper triangle, so it needs a symmetric graph and the threat uga; pass "
    "symmetrize=True to from_deeprobust, or use the built-in jaccard-gcn"
)

# DeepRobust's packages import libraries that have no wheels, for these few classes alone.
for _library, _module, _classes in [
    ("torch_sparse", "global_attack.prbcd", ["PRBCD"]),
    ("torch_sparse", "targeted_attack.sga", ["SGAttack"]),
    ("gensim", "defense.node_embedding", ["Node2Vec", "DeepWalk"]),
]:
    if find_spec(_library) is None:
        _placeholder: Any = SimpleNamespace(**dict.fromkeys(_classes), __spec__=None)
        sys.modules.setdefault(f"deeprobust.graph.{_module}", _placeholder)


def from_deeprobust(
    thing: Any, *, name: str | None = None, hops: int | None = None, symmetrize: bool = False, **options: Any
) -> Any:
    """A defense class, an attack class or a data set for what DeepRobust calls one.

    Args:
        thing: a class, its name such as "GCNSVD", a function that builds a model, a model (kept as it is
            if it was fitted), an attack, or an object with `adj`, `features` and `labels`.
        name: registers a defense or attack under this name.
        hops: as `Defense.hops`.
        symmetrize: show a defense each link in both directions.
        options: for the constructor, for `fit` or for `attack`, as DeepRobust names them.
    """
    if not callable(thing) and all(hasattr(thing, part) for part in ("adj", "features", "labels")):
        return _dataset(thing)
    thing = _named(thing) if isinstance(thing, str) else thing
    if hasattr(thing, "attack"):
        attack = _attack_class(thing, options)
        return register_attack(name)(attack) if name else attack
    defense = _defense_class(thing, hops, symmetrize, options)
    return register_defense(name)(defense) if name else defense


def _package(name: str) -> Any:
    try:
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):  # about torch_sparse
            return import_module(f"deeprobust.graph.{name}")
    except ImportError as error:
        raise UsageError(f"DeepRobust cannot be imported ({error}); install it with: {INSTALL}") from error


def _named(name: str) -> Any:
    classes = {
        key: getattr(package, key, None) for package in map(_package, _PACKAGES) for key in package.__all__
    }
    if classes.get(name) is None:
        usable = [key for key, value in classes.items() if value]
        raise UsageError(f"DeepRobust has no usable {name!r}; {nearest(name, usable)}")
    return classes[name]


def _dataset(data: Any) -> Dataset:
    origin, labels = getattr(data, "name", "deeprobust"), np.asarray(data.labels)
    links, weights = links_of_matrix(origin, data.adj, len(labels))
    parts = [getattr(data, f"idx_{part}", None) for part in ("train", "val", "test")]
    split = {key: part for key, part in zip(SPLIT_PARTS, parts, strict=True) if part is not None}
    notes = ["DeepRobust's loader drops the links' directions; to keep them, load its .npz file by path"]
    notes *= type(data).__module__.startswith("deeprobust.")
    return assemble(origin, links, labels, data.features, weights=weights, split=split, notes=notes)


def _defense_class(model: Any, hops: int | None, symmetrize: bool, options: dict[str, Any]) -> type[Defense]:
    if hasattr(model, "fit"):
        _require_graph_arguments(model)
    fit = keyword_parameters(signature_of(getattr(model, "fit", _package("defense").GCN.fit)))
    epochs = options.pop("train_iters", options.pop("epochs", _EPOCHS))
    fit.pop("train_iters", None)
    tunable = {k: p for k, p in fit.items() if type(p.default) in (int, float) or k in options}
    own = signature_of(model).parameters if inspect.isroutine(model) else None
    fit_keys = [k for k in options if k in tunable or (own is not None and k not in own)]
    fit_options = {key: options.pop(key) for key in fit_keys}
    constructor = Constructor(model, options)
    pretrained = constructor.is_instance and getattr(model, "output", None) is not None
    parameters = {
        key: inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default)
        for key, default in ({k: p.default for k, p in tunable.items()} | fit_options).items()
        if not pretrained
    }
    return defense_class(
        DeepRobustDefense,
        constructor.name,
        list(({p.name: p for p in constructor.parameters} | parameters).values()),
        (constructor, {key: p.default for key, p in parameters.items()}),
        __doc__=f"DeepRobust's {constructor.name}{', on the symmetrised graph' * symmetrize}.",
        hops=hops,
        epochs=epochs,
        symmetrize=symmetrize,
        pretrained=pretrained,
    )


def _require_graph_arguments(model: Any) -> None:
    takes = signature_of(model.predict).parameters if hasattr(model, "predict") else {}
    if "adj" not in takes:
        raise UsageError(
            f"{name_of(model)} has no predict(features, adj), so it cannot be asked about an attacked graph; "
            "use the built-in of that name, or robench.from_pyg for a PyG model."
        )


class DeepRobustDefense(Defense):
    """DeepRobust's own `fit` and `predict`, on SciPy matrices."""

    differentiable = False
    symmetrize = False

    def __init__(
        self,
        constructor: Constructor,
        fit: Mapping[str, Any],
        num_features: int,
        num_classes: int,
        /,
        **params: Any,
    ) -> None:
        super().__init__()
        self._fit_options = {key: params.pop(key, default) for key, default in fit.items()}
        self.model: Any = constructor(num_features, num_classes, **params)
        _require_graph_arguments(self.model)

    def fit(self, graph: Graph, split: Split) -> None:
        if self._needs_symmetry() and not _is_symmetric(graph):
            raise Unsupported(_UPPER_TRIANGLE)
        if not self.pretrained:
            val = split.val if len(split.val) else None
            features, adj = sp.csr_matrix(graph.features), self._matrix(graph.adj)
            with redirect_stdout(io.StringIO()):
                self.model.fit(
                    features,
                    adj,
                    graph.labels.copy(),
                    split.train,
                    val,
                    train_iters=self.epochs,
                    **self._fit_options,
                )

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        with redirect_stdout(io.StringIO()):
            return self.model.predict(sp.csr_matrix(to_scipy(h)), self._matrix(adj))

    def require(self, threat: Threat) -> None:
        if self._needs_symmetry() and not (threat.paired and _is_symmetric(threat.graph)):
            raise Unsupported(_UPPER_TRIANGLE)

    def _needs_symmetry(self) -> bool:
        return not self.symmetrize and isinstance(self.model, _package("defense").GCNJaccard)

    def _matrix(self, adj: Adjacency) -> sp.csr_matrix:
        matrix = sp.csr_matrix(adj.to_scipy())
        return matrix.maximum(matrix.T) if self.symmetrize else matrix


def _is_symmetric(graph: Graph) -> bool:
    sources, targets = graph.links.T
    return bool(graph.pattern.has_links(targets, sources).all())


def _attack_class(attack: Any, options: dict[str, Any]) -> type[Attack]:
    cls: Any = attack if isinstance(attack, type) else type(attack)
    takes = keyword_parameters(signature_of(cls.attack))
    if getattr(attack, "attack_features", False) or options.pop("attack_features", False):
        raise UsageError(f"robench attacks links only, so {cls.__name__} must have attack_features=False.")
    for key in options.keys() - takes.keys():
        raise UsageError(f"{cls.__name__}.attack has no parameter {key!r}; {nearest(key, takes)}")
    surrogate = getattr(attack, "surrogate", None)
    members = {"wrapped": cls, "options": options, "own_surrogate": surrogate and copy_model(surrogate)}
    return type(cls.__name__, (DeepRobustAttack,), members | {"__doc__": f"DeepRobust's {cls.__name__}."})


class DeepRobustAttack(Attack):
    """Runs the attack afresh for each target. It knows the victim's predictions where labels are hidden."""

    wrapped: Any
    options: dict[str, Any]
    own_surrogate: Any
    _fitted: tuple[Graph, Any] | None = None

    def search(self, problem: Problem) -> list[np.ndarray]:
        if not problem.threat.paired:
            raise Unsupported(
                f"DeepRobust's {self.wrapped.__name__} flips both directions of a pair at once, which only "
                "the threat uga allows; pass --threat uga"
            )
        graph, known = problem.graph, problem.known_labels
        directed = sp.csr_matrix(graph.adj.to_scipy())
        adj, features = directed.maximum(directed.T), sp.csr_matrix(graph.features)
        if not _is_symmetric(graph) and UNDIRECTED_VIEW not in problem.victim.notes:
            problem.victim.notes.append(UNDIRECTED_VIEW)
        labels = np.where(known == UNLABELLED, problem.victim.predictions, known)
        labels[problem.targets] = problem.labels
        given = {"adj": adj, "features": features, "labels": labels, "idx_train": np.flatnonzero(known >= 0)}
        with redirect_stdout(io.StringIO()):
            model = self._surrogate(graph, given)
            return [
                self._moves(model, given | {"target_node": int(target), "n_perturbations": int(budget)})
                for target, budget in zip(problem.targets, problem.budgets, strict=True)
            ]

    def _surrogate(self, graph: Graph, given: dict[str, Any]) -> Any:
        """The attack's own, or else the linear GCN of the Nettack paper if it needs one."""
        parameter = signature_of(self.wrapped).parameters["model"]
        if self.own_surrogate is not None or parameter.default is None:
            return self.own_surrogate
        if self._fitted is None or self._fitted[0] is not graph:
            model = _package("defense").GCN(
                graph.num_features,
                16,
                graph.num_classes,
                dropout=0,
                with_relu=False,
                with_bias=False,
                device="cpu",
            )
            model.fit(given["features"], given["adj"], given["labels"], given["idx_train"])
            self._fitted = graph, model
        return self._fitted[1]

    def _moves(self, model: Any, given: dict[str, Any]) -> np.ndarray:
        adj = given["adj"]
        attack = self.wrapped(model=model, nnodes=adj.shape[0], attack_features=False, device="cpu")
        takes = signature_of(attack.attack).parameters
        names = {key: key.removeprefix("ori_") for key in takes}
        attack.attack(**{key: given[name] for key, name in names.items() if name in given} | self.options)
        after = attack.modified_adj
        after = sp.csr_matrix(after.detach().cpu().numpy() if torch.is_tensor(after) else after)
        if after.shape != adj.shape:
            raise MethodError(f"{self.wrapped.__name__} added nodes, which no threat allows")
        return np.stack(sp.triu(after != adj, k=1).nonzero(), axis=1)
