"""Proofs that no legal attack can break a target: the lower bound beside the measured accuracy."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import dijkstra

from robench.arrays import Ints
from robench.core.threats import Threat
from robench.core.victim import Victim
from robench.errors import MethodError
from robench.graph.moves import Moves


def certify(
    victim: Victim, threat: Threat, targets: Ints, allowed: Ints, exhaustive: bool
) -> list[list[bool | None]]:
    """By budget, then target: True if proved correct, False if a proof was sought in vain, else None.

    With `exhaustive`, every legal single flip is tried, which decides the targets with a budget of 1.
    """
    correct = victim.predictions[targets] == victim.graph.labels[targets]
    single_flip_safe: dict[int, bool] = {}
    proofs: list[list[bool | None]] = []
    for budgets in allowed:
        with torch.no_grad():
            claim = victim.defense.certify(victim.model.encoding, victim.graph.adj, targets, budgets, threat)
        if claim is None and not exhaustive:
            proofs.append([None] * len(targets))
            continue
        proved = budgets == 0
        if claim is not None:
            if np.shape(claim) != targets.shape:
                raise MethodError("certify must give one boolean a target, or None")
            proved |= np.asarray(claim, bool)
        for i in np.flatnonzero(correct & ~proved & (budgets == 1) & exhaustive).tolist():
            if i not in single_flip_safe:
                single_flip_safe[i] = survives_every_flip(victim, threat, targets[i])
            proved[i] = single_flip_safe[i]
        proofs.append((proved & correct).tolist())
    return proofs


def survives_every_flip(victim: Victim, threat: Threat, target: int) -> bool:
    for pairs in _single_moves(victim, threat, target):
        trials = Moves(np.arange(len(pairs) + 1), pairs, threat.paired)
        logits = victim.exact_logits(np.full(len(pairs), target), trials)
        if (logits.argmax(1) != victim.predictions[target]).any():
            return False
    return True


def _single_moves(victim: Victim, threat: Threat, target: int) -> Iterator[Ints]:
    """Every legal move that can change the subgraph within `hops` of the target, the nearest first."""
    graph, hops = victim.graph, victim.hops
    links = sp.csr_array((np.ones(len(graph.links)), tuple(graph.links.T)), (graph.num_nodes,) * 2)
    distance = dijkstra(links, directed=False, indices=target, unweighted=True)
    order = np.argsort(distance, kind="stable")
    if hops is None:
        inner = within = graph.num_nodes
    else:
        inner, within = (distance < hops).sum(), (distance <= hops).sum()
    can_ration = threat.ration(np.ones(1, np.int64))[0] > 0
    for place, node in enumerate(order[:within]):
        others = order[place + 1 : None if place < inner else within]
        pairs = np.stack([others, np.full(len(others), node)], 1)
        pairs = pairs if threat.paired else np.concatenate([pairs, pairs[:, ::-1]])
        against = np.full(len(pairs), target)
        yield pairs[threat.allows(against, *pairs.T) & (can_ration | ~threat.rationed(against, *pairs.T))]
