"""Ranks the far ends of new links, by hanging a blank probe from every node and reading its logits."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from robench.arrays import Floats, Ints
from robench.core.model import Model, rows_of
from robench.graph.pattern import Pattern

Role = Literal["source", "sink", "far sink", "partner"]
"""The node links to the probe; the probe to it; the probe to a second probe, and that to it; both ways."""

_LEAST_KEPT = 64


class Endpoints:
    def __init__(self, model: Model, can_probe: bool) -> None:
        self._model, self._can_probe = model, can_probe
        self._tables: dict[Role, Floats] = {}
        self._ranked: dict[tuple[Role, int, int], Ints] = {}

    def best(self, role: Role, label: int, rival: int, count: int) -> Ints:
        """The nodes that, in this role, push a probe furthest from `label` towards `rival`; best first."""
        nodes = self._model.graph.num_nodes
        ranked = self._ranked.get((role, label, rival))
        if ranked is None or len(ranked) < min(count, nodes):
            table = self._table(role)
            if _is_flat(table) and _is_flat(self._table("partner")):  # no link gets through to a blank probe
                table = self._model.clean_logits.T
            harm = table[label] - table[rival]
            kept = min(max(2 * count, _LEAST_KEPT), nodes) - 1
            top = np.flatnonzero(harm <= np.partition(harm, kept)[kept])
            ranked = self._ranked[role, label, rival] = top[np.argsort(harm[top], kind="stable")]
        return ranked[:count]

    def _table(self, role: Role) -> Floats:
        """The probes' logits, one row a class."""
        if role not in self._tables:
            self._tables[role] = np.ascontiguousarray(self._probe(role).T)
        return self._tables[role]

    def _probe(self, role: Role) -> Floats:
        graph = self._model.graph
        if not self._can_probe:  # the defense works on no graph but its own
            return self._model.clean_logits
        nodes = np.arange(graph.num_nodes)
        near, far = nodes + len(nodes), nodes + 2 * len(nodes)
        hung = {
            "source": [(nodes, near)],
            "sink": [(near, nodes)],
            "far sink": [(near, nodes), (far, near)],
            "partner": [(nodes, near), (near, nodes)],
        }[role]
        probes = far if role == "far sink" else near
        links = np.concatenate([graph.links, *(np.stack(ends, 1) for ends in hung)])
        pattern = Pattern.of_links(links, probes[-1] + 1, graph.device)
        return self._model.estimate(pattern, probes, lambda h: _with_blanks(h, len(nodes), pattern.size))


def _is_flat(table: Floats) -> bool:
    return bool(np.ptp(table[0]) < 1e-6 and np.ptp(table, axis=1).max() < 1e-6)


def _with_blanks(encoding: Any, nodes: int, size: int) -> Any:
    """Probes get the mean of dense parts. They copy their node's other parts, and so pass its filters."""
    copied = rows_of(np.arange(size) % nodes)

    def extend(part: Tensor) -> Tensor:
        if type(part) is Tensor and part.layout == torch.strided and part.is_floating_point():
            return torch.cat([part, part.mean(0, keepdim=True).expand(size - nodes, *part.shape[1:])])
        return copied(part)

    return tree_map_only(Tensor, extend, encoding)
