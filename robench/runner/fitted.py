"""Fitted defenses: trained from a seed, saved as safetensors, and brought back only if they are the same."""

import copy
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import safetensors.torch
import torch

from robench.arrays import Floats, Ints
from robench.core import training
from robench.core.defense import Defense
from robench.core.model import Model
from robench.core.victim import Victim
from robench.data.splits import training_graph
from robench.graph.graph import Graph
from robench.runner.jobs import Finished, Fit

UNREPEATABLE = "training is not repeatable"
_WITNESS = "logits"  # a sample of the clean logits, saved beside the state
_WITNESS_ROWS = 2000
_STATE = "state."


@dataclass(frozen=True)
class Fitter:
    """Makes the victim of one fit."""

    fit: Fit
    graph: Graph
    surrogate: Callable[[], Victim] | None = None

    def train(self) -> tuple[Victim, Finished]:
        started = time.perf_counter()
        defense = self._trained()
        trained = time.perf_counter()
        victim, nodes = self._victim(defense), self.fit.fold.evaluated
        result = {
            "clean_accuracy": float(np.mean(victim.predictions[nodes] == self.graph.labels[nodes])),
            "seconds": 0.0 if self.fit.defense.pretrained else trained - started,
            "setup_seconds": time.perf_counter() - trained,
        }
        return victim, Finished(self.fit.key, result, self._saved(victim))

    def restore(self, weights: bytes) -> Victim:
        """The stored fit. Where `state_dict` is not all that a defense learns, it is trained again."""
        tensors = safetensors.torch.load(weights)
        witness = tensors.pop(_WITNESS)
        with suppress(Exception):  # an unfitted model may fail in any way; a real fault shows again below
            defense = self._built()
            if not self.fit.defense.pretrained:
                defense.load_state_dict({key.removeprefix(_STATE): value for key, value in tensors.items()})
            if _agrees(victim := self._victim(defense), witness):
                return victim
        victim = self._victim(self._trained())
        if not _agrees(victim, witness):
            victim.flags.append(UNREPEATABLE)
        return victim

    def poisoned_logits(self, flips: Ints) -> Floats:
        """Every node's, from the defense trained anew, with the same seed, on the graph with these flips."""
        poisoned = replace(self, graph=self.graph.flipped(flips))
        return Model(poisoned._trained(), poisoned.graph, self.fit.fold.seed_for("victim")).clean_logits

    def without_hops(self, victim: Victim) -> Victim:
        """A victim that uses the whole graph, for a defense whose `hops` a search has shown to be false."""
        defense = copy.copy(victim.defense)
        defense.hops = None
        return self._victim(defense)

    def _victim(self, defense: Defense) -> Victim:
        seed = self.fit.fold.seed_for("victim")
        with training.seeded(seed):  # also so that a search's own draws do not depend on who was cached
            return Victim(defense, self.graph, seed, self.surrogate)

    def _build(self) -> Defense:
        return self.fit.defense.method.build(self.graph.num_features, self.graph.num_classes)

    def _built(self) -> Defense:
        with training.seeded(self.fit.fold.seed_for("fit")):
            return self._build().to(self.graph.device).eval()

    def _trained(self) -> Defense:
        if self.fit.defense.pretrained:
            return self._built()
        fold = self.fit.fold
        seen = training_graph(self.graph, fold.split, fold.held_out)
        return training.fit(self._build, seen, fold.split, fold.seed_for("fit"))

    def _saved(self, victim: Victim) -> bytes:
        state = {} if self.fit.defense.pretrained else victim.defense.state_dict()
        tensors = {  # cloned, as safetensors refuses tensors that share memory
            _STATE + key: value.detach().cpu().clone(memory_format=torch.contiguous_format)
            for key, value in state.items()
            if type(value) is torch.Tensor and value.layout == torch.strided
        }
        return safetensors.torch.save(tensors | {_WITNESS: _witness(victim)})


def _witness(victim: Victim) -> torch.Tensor:
    return torch.tensor(victim.logits[:: len(victim.logits) // _WITNESS_ROWS + 1]).contiguous()


def _agrees(victim: Victim, witness: torch.Tensor) -> bool:
    return torch.allclose(_witness(victim), witness, rtol=1e-5, atol=1e-5)  # machines round differently
