"""Far ends for a defense that drops most new links, where the few that get through differ by target."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from robench.arrays import Floats, Ints
from robench.core.endpoints import Role
from robench.core.views import View
from robench.graph.moves import Moves

_SAMPLE = 32
_STRICT_SHARE = 1 / 3  # if more links get through, a ranking for all targets holds enough of them
_MOST_TRIED = 4096
_NOISE = 1e-5


class Admission:
    """Tries a link with every far end, or on a large graph with those most like the target."""

    def __init__(self, view: View, seed: int) -> None:
        self._view, self._seed, self._graph = view, seed, view.model.graph
        self._tried: dict[tuple[int, Role], tuple[Ints, Floats]] = {}

    @cached_property
    def is_strict(self) -> bool:
        """Whether most links between random nodes change nothing."""
        model, nodes = self._view.model, self._graph.num_nodes
        if not model.tape.readings or model.random:  # to drop a link, it must read the entries
            return False
        rng = np.random.default_rng(self._seed)
        targets = rng.integers(nodes, size=_SAMPLE)
        others = (targets + rng.integers(1, nodes, size=_SAMPLE)) % nodes
        linked = self._view.logits(
            targets, Moves(np.arange(_SAMPLE + 1), np.stack([targets, others], 1), True)
        )
        changes = np.abs(linked - self._view.logits(targets, Moves.none(_SAMPLE))).max(1)
        return bool(np.mean(changes > _NOISE) < _STRICT_SHARE)

    def harmful(self, target: int, role: Role, label: int, rival: int) -> Ints:
        """The nodes whose link with `target` pushes it from `label` towards `rival`; best first."""
        if (target, role) not in self._tried:
            self._tried[target, role] = self._effects(target, role)
        nodes, effects = self._tried[target, role]
        harm = effects[:, rival] - effects[:, label]
        return nodes[np.argsort(-harm, kind="stable")[: np.sum(harm > _NOISE)]]

    def _effects(self, target: int, role: Role) -> tuple[Ints, Floats]:
        nodes = np.delete(np.arange(self._graph.num_nodes), target)
        if len(nodes) > _MOST_TRIED:
            own = sp.csr_array(self._graph.features[[target]]).toarray()[0]
            nodes = nodes[np.argsort(-(self._graph.features @ own)[nodes], kind="stable")[:_MOST_TRIED]]
        targets = np.full(len(nodes), target)
        pairs = np.stack([targets, nodes] if role == "sink" else [nodes, targets], 1)
        logits = self._view.logits(targets, Moves(np.arange(len(nodes) + 1), pairs, role == "partner"))
        return nodes, logits - self._view.logits(targets[:1], Moves.none(1))
