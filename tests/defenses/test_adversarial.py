"""Adversarial training learns on attacked graphs, and leaves an ordinary model."""

import numpy as np
import pytest
import torch

from robench import MethodError, load_dataset
from robench.core.registry import resolve
from robench.core.training import fit
from robench.data.splits import make_split, training_graph
from robench_defenses.adversarial import Adversarial
from robench_defenses.appnp import APPNP

GRAPH = load_dataset("synthetic:nodes=200,classes=3,features=40").graph
SPLIT = make_split(GRAPH, "ratio", 0, 0)
SHOWN = training_graph(GRAPH, SPLIT, SPLIT.test[:0])


def test_any_backbone_trains_on_every_node_of_attacked_graphs():
    seen = []

    class Watched(APPNP):
        def loss(self, x, adj, labels, train):
            seen.append((int((adj.to_dense() != GRAPH.adj.to_dense()).sum()), len(train)))
            return super().loss(x, adj, labels, train)

    class Trained(Adversarial, Watched):
        epochs, attack_period = 12, 4

    fit(lambda: Trained(40, 3), SHOWN, SPLIT, 0)
    assert seen[:12] == [(0, len(SPLIT.train))] * 12
    assert len(seen) == 24
    assert all(0 < flips <= np.ceil(0.05 * len(GRAPH.links)) and nodes == 200 for flips, nodes in seen[12:])


def test_held_out_nodes_are_neither_taught_nor_linked():
    held_out, touched = SPLIT.test[:60], set()

    class Trained(Adversarial, APPNP):
        epochs, attack_period = 8, 4

        def loss(self, x, adj, labels, train):
            touched.update(train.tolist(), adj.to_dense().nonzero().ravel().tolist())
            return super().loss(x, adj, labels, train)

    fit(lambda: Trained(40, 3), training_graph(GRAPH, SPLIT, held_out), SPLIT, 0)
    assert touched == set(range(200)) - set(held_out)


def test_the_weights_that_are_kept_have_learned_from_the_attacks():
    def weights(name):
        return list(fit(lambda: resolve("defense", name).build(40, 3), SHOWN, SPLIT, 0).parameters())

    attacked, spared = (weights(f"adv-gcn:dropout=0,epochs=40,attack_share={share}") for share in (0.05, 0))
    assert not any(map(torch.equal, attacked, spared, strict=True))


def test_the_result_follows_the_seed_and_loads_into_the_plain_backbone():
    first, second = (
        fit(lambda: resolve("defense", "adv-gcn:epochs=25").build(40, 3), SHOWN, SPLIT, 0) for _ in range(2)
    )
    plain = resolve("defense", "gcn").build(40, 3).eval()
    plain.load_state_dict(first.state_dict())
    assert torch.equal(*(model(model.encode(GRAPH.x), GRAPH.adj) for model in (plain, second)))


def test_a_backbone_without_a_link_gradient_is_refused():
    class Blind(Adversarial, APPNP):
        differentiable, epochs, attack_period = False, 3, 1

    with pytest.raises(MethodError, match="link gradient"):
        fit(lambda: Blind(40, 3), SHOWN, SPLIT, 0)
