"""`bbrw` on a user's own backbone."""

import inspect

import cloudpickle
import pytest
import torch
from torch.testing import assert_close

from robench import Defense, UsageError
from robench.core.registry import resolve
from robench_defenses import BBRW, Backbone, bbrw


class OneHop(Backbone):
    depth = 1
    search_space = {"gain": (1.0, 2.0)}  # noqa: RUF012

    def __init__(self, num_features, num_classes, gain=1.0):
        super().__init__()
        self.gain = gain

    def forward(self, h, adj):
        return self.gain * (self.operator(adj) @ h)


def test_it_exchanges_the_operator_and_keeps_the_backbones_parameters(graph):
    model = resolve("defense", bbrw(OneHop)).with_params({"beta": 0.9, "gain": 2.0}).build(9, 3)
    h = torch.eye(graph.num_nodes)
    assert_close(model(h, graph.adj), 2 * BBRW(0.9)(graph.adj).to_dense())
    assert (OneHop(9, 3).hops, model.hops) == (2, 1)


def test_its_signature_shows_every_parameter():
    parameters = inspect.signature(bbrw(OneHop)).parameters
    assert list(parameters) == ["num_features", "num_classes", "gain", "beta", "self_loops"]
    assert (parameters["beta"].default, parameters["self_loops"].default) == (0.7, "all")


def test_only_beta_is_tuned_when_the_backbone_has_a_name():
    named = resolve("defense", "bbrw-soft-median").load()
    assert (named.backbone, list(named.search_space)) == ("soft-median", ["beta"])
    assert (bbrw(OneHop).backbone, list(bbrw(OneHop).search_space)) == (None, ["gain", "beta"])


def test_it_travels_to_a_worker():
    sent = cloudpickle.loads(cloudpickle.dumps(bbrw(OneHop)))
    assert sent(9, 3, beta=0.2).operator.beta == 0.2
    assert "beta" in inspect.signature(sent).parameters


def test_it_refuses_what_it_cannot_change():
    with pytest.raises(UsageError, match="takes a subclass of"):
        bbrw(Defense)
    with pytest.raises(UsageError, match="adds the parameter beta"):
        bbrw(bbrw(OneHop))


def test_an_operator_is_remembered_for_one_matrix_only(graph):
    walk, adj = BBRW(), graph.adj
    assert walk(adj) is walk(adj)
    assert walk(adj) is not walk(graph.adj)
    searched = adj.with_values(adj.values.clone().requires_grad_())
    assert walk(searched) is not walk(searched)
