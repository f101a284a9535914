"""Small asymmetric graphs, untrained defenses on them, and what a fresh copy of an attacked graph gives."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch

from robench import Graph
from robench.core.registry import resolve
from robench.core.training import seeded
from robench.core.victim import Victim

THREATS = ["rdga", "rdga-partial", "rdga-partial:mask_rate=0,out_share=0.4", "uga", "link-spam:count=4"]


def random_graph(seed, nodes=30, links=50, hub=0):
    """Node 0 is isolated, 1 has no out-links, 2 and 3 link to each other, and `hub` more nodes link to 4."""
    rng = np.random.default_rng(seed)
    pairs = np.concatenate([rng.integers(1, nodes, (links, 2)), [(2, 3), (3, 2), (2, 1)]])
    pairs = np.concatenate([pairs, np.stack([np.arange(5, 5 + hub), np.full(hub, 4)], 1)])
    pairs = np.unique(pairs[(pairs[:, 0] != pairs[:, 1]) & (pairs[:, 0] != 1)], axis=0)
    features = rng.normal(size=(nodes, 12)) * (rng.random((nodes, 12)) < 0.3)
    return Graph(pairs, sp.csr_array(features.astype(np.float32)), rng.integers(3, size=nodes), range(3))


def untrained(spec, graph):
    with seeded(0):
        defense = resolve("defense", spec).build(graph.num_features, graph.num_classes)
        for parameter in defense.parameters():
            parameter.data.normal_(0, 0.5 if parameter.dim() > 1 else 0.01)
    return defense.eval()


def victim_of(spec, graph):
    """A victim whose labels are its own clean predictions, so that every node is a target."""
    defense = untrained(spec, graph)
    graph = replace(graph, labels=logits_after(defense, graph, []).argmax(1))
    return Victim(defense, graph, 0, lambda: Victim(untrained("gcn", graph), graph))


def threat_of(spec, graph, seed=0):
    return resolve("threat", spec).build().bind(graph, seed)


def logits_after(defense, graph, flips):
    links = set(map(tuple, graph.links.tolist())) ^ set(map(tuple, np.reshape(flips, (-1, 2)).tolist()))
    attacked = replace(graph, links=np.array(sorted(links), np.int64).reshape(-1, 2))
    with torch.no_grad():
        return defense(defense.encode(attacked.x), attacked.adj).numpy()
