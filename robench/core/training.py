"""The one training loop."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim.adam import adam

from robench.errors import MethodError
from robench.graph.graph import UNLABELLED, Graph, Split

if TYPE_CHECKING:
    from robench.core.defense import Defense


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed every global generator that a method might draw from, and restore them afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    users_seed = torch.initial_seed()
    # Asking a GPU for its state would start it, even in a run on the CPU.
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(gpus):
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        torch.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
            if not gpus:  # they would otherwise start from our seed, and not from the user's
                torch.cuda.manual_seed_all(users_seed)


def fit(build: Callable[[], Defense], graph: Graph, split: Split, seed: int) -> Defense:
    """Build a defense and train it. The result depends on the seed alone."""
    with seeded(seed):
        defense = build().to(graph.device)
        # Copies, which the defense may change freely.
        own = replace(
            graph, links=graph.links.copy(), features=graph.features.copy(), labels=graph.labels.copy()
        )
        defense.fit(own, deepcopy(split))
    return defense.eval()


def train(defense: Defense, graph: Graph, split: Split) -> None:
    """Adam on `defense.loss`, keeping the epoch with the best validation accuracy, then loss.

    Training stops when neither has improved for `defense.patience` epochs.
    """
    parameters = [parameter for parameter in defense.parameters() if parameter.requires_grad]
    if not parameters:
        return
    x, adj = graph.x, graph.adj
    if any(map(torch.nn.parameter.is_lazy, parameters)):
        with torch.no_grad():
            defense.eval()(defense.encode(x), adj)  # gives lazy layers their sizes
    optimiser = _Adam(parameters, defense.lr, defense.weight_decay)
    nodes = torch.as_tensor(split.train, device=graph.device)
    labels = torch.full_like(graph.y, UNLABELLED).index_copy(0, nodes, graph.y[nodes])
    val = torch.as_tensor(split.val if len(split.val) else split.train, device=graph.device)
    best, best_state = (-1.0, -math.inf), _snapshot(defense)
    least_loss, last_gain = math.inf, 0
    for epoch in range(defense.epochs):
        defense.train()
        defense.zero_grad()
        loss = defense.loss(x, adj, labels, nodes)
        if not loss.isfinite():
            raise MethodError(f"the training loss is {loss.item()} in epoch {epoch + 1}")
        loss.backward()
        optimiser.step()
        defense.eval()
        with torch.no_grad():
            logits = defense(defense.encode(x), adj)[val]
        accuracy = (logits.argmax(1) == graph.y[val]).float().mean().item()
        val_loss = cross_entropy(logits, graph.y[val]).item()
        if accuracy > best[0] or val_loss < least_loss * (1 - _LEAST_GAIN):
            least_loss, last_gain = min(least_loss, val_loss), epoch
        if (accuracy, -val_loss) > best:
            best, best_state = (accuracy, -val_loss), _snapshot(defense)
        if epoch - last_gain >= defense.patience:
            break
    defense.load_state_dict(best_state)


_LEAST_GAIN = 0.01  # under weight decay the loss creeps down for ever


class _Adam:
    """Torch's Adam in its functional form. The class imports torch's compiler, which outlasts a fit."""

    def __init__(self, parameters: Sequence[Tensor], lr: float, weight_decay: float) -> None:
        self._options: dict[str, Any] = {
            "lr": lr,
            "weight_decay": weight_decay,
            "beta1": 0.9,
            "beta2": 0.999,
            "eps": 1e-8,
        }
        self._states = [
            (p, torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device))
            for p in parameters
        ]

    @torch.no_grad()
    def step(self) -> None:
        used = [(p, p.grad.to_dense(), *state) for p, *state in self._states if p.grad is not None]
        parameters, grads, means, squares, steps = map(list, zip(*used, strict=True))
        fused = not any(p.is_complex() for p in parameters)
        adam(
            parameters,
            grads,
            means,
            squares,
            [],
            steps,
            fused=fused,
            amsgrad=False,
            maximize=False,
            has_complex=not fused,
            **self._options,
        )


def _snapshot(defense: Defense) -> dict[str, Tensor]:
    return {name: tensor.clone() for name, tensor in defense.state_dict().items()}
