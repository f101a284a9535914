import pickle
from functools import partial

import numpy as np
import pytest
import torch
from plugin_tools import TINY, tiny_run, write
from safetensors.torch import save_file
from torch import nn
from torch_geometric.nn import GAT, GCN, GCNConv, GraphConv, GraphSAGE, MessagePassing, SAGEConv, Sequential

from robench import MethodError, UsageError, from_pyg
from robench.contract import check_method
from robench.core.registry import resolve
from robench.data.load import load_dataset

FEATURES, CLASSES = 40, 3


class Net(nn.Module):
    def __init__(self, a, b, width=8, cached=False):
        super().__init__()
        self.first, self.second = GCNConv(a, width, cached=cached), GCNConv(width, b, cached=cached)

    def forward(self, x, edge_index, edge_weight=None):
        self.hidden = self.first(x, edge_index, edge_weight).relu()
        return self.second(self.hidden, edge_index, edge_weight)


class NoWeights(Net):
    def forward(self, x, edge_index):
        return super().forward(x, edge_index).log_softmax(1)


class DropsWeights(Net):
    def forward(self, x, edge_index, edge_weight=None):
        return super().forward(x, edge_index)


class HalfWeighted(Net):
    def forward(self, x, edge_index, edge_weight=None):
        return self.second(self.first(x, edge_index, edge_weight).relu(), edge_index)


class TakesData(Net):
    def forward(self, data):
        return self.hidden_and_probabilities(data.x, data.edge_index, data.edge_weight)

    def hidden_and_probabilities(self, *graph):
        probabilities = super().forward(*graph).softmax(1)
        return self.hidden, probabilities


class Sum(MessagePassing):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index, w):
        return self.propagate(edge_index, x=self.linear(x), w=w)

    def message(self, x_j, w):
        return w[:, None] * x_j


def sequential(features, classes):
    layer = GCNConv(features, classes), "x, edge_index, edge_weight -> x"
    return Sequential("x, edge_index, edge_weight", [layer])


@pytest.fixture(scope="module")
def graph():
    return load_dataset(TINY).graph


@pytest.mark.parametrize(
    ("model", "options", "differentiable"),
    [
        (Net, {"hops": 3}, True),
        (Net, {"cached": True}, True),
        (partial(Net, width=4), {}, True),
        (lambda f, c: Net(f, c), {}, True),
        (lambda: GCNConv(-1, 3), {}, True),
        (GCN, {"hidden_channels": 8, "hops": 3}, True),
        (sequential, {}, True),
        (TakesData, {}, True),
        (Sum, {"hops": 1}, True),
        (NoWeights, {"hops": 3}, False),
        (DropsWeights, {}, False),
        (HalfWeighted, {}, False),
        (GraphConv, {"aggr": "mean"}, False),
        (GAT, {"heads": 2}, False),
        (GraphSAGE, {"hops": 2}, False),
        (SAGEConv, {}, False),
    ],
)
def test_an_ordinary_model_keeps_the_contract(model, options, differentiable):
    method = resolve("defense", from_pyg(model, **options))
    assert pickle.loads(pickle.dumps(method)).build(FEATURES, CLASSES).differentiable == differentiable
    assert [finding for finding in check_method(method) if finding.status == "failed"] == []


def test_messages_flow_along_links(graph):
    defense = from_pyg(Sum)(FEATURES, CLASSES)
    expected = graph.adj.to_dense().T @ defense.model.linear(graph.x)
    torch.testing.assert_close(defense(graph.x, graph.adj), expected)


def test_the_constructor_gives_the_parameters():
    from_pyg(Net, name="net", width=4, lr=0.1)
    assert resolve("defense", "net").full_params().items() >= {"width": 4, "cached": False, "lr": 0.1}.items()
    assert resolve("defense", "net:width=5").build(FEATURES, CLASSES).model.first.out_channels == 5
    with pytest.raises(UsageError, match="did you mean 'width'"):
        from_pyg(Net, widht=4)
    with pytest.raises(UsageError, match="Expected a model"):
        from_pyg("gcn")


def test_building_a_layer_does_not_change_its_fingerprint():
    class Fresh(Sum):
        pass

    before = resolve("defense", from_pyg(Fresh)).fingerprint()
    Fresh(2, 2)
    assert resolve("defense", from_pyg(Fresh)).fingerprint() == before


def trained(graph, **options):
    torch.manual_seed(0)
    model = Net(FEATURES, CLASSES, **options)
    optimiser = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(30):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(graph.x, graph.adj.edge_index), graph.y).backward()
        optimiser.step()
    return model


def test_a_trained_model_gets_one_split_no_refit_and_true_scores(graph, tmp_path):
    model = trained(graph, cached=True)
    [cell] = tiny_run(tmp_path, "rdga", from_pyg(model), splits=3).cells
    assert (cell.status, cell.labels, len(cell.results)) == ("done", ["pretrained"], 1), cell.cause
    assert model.first.cached  # the caller's model is as it was

    plain = Net(FEATURES, CLASSES)
    plain.load_state_dict(model.state_dict())
    for outcome in cell.results[0].outcomes:
        links = set(map(tuple, graph.links.tolist())) ^ set(map(tuple, outcome.flips))
        assert plain(graph.x, torch.tensor(sorted(links)).T)[outcome.target].argmax() == outcome.prediction
    assert any(outcome.prediction != outcome.clean_prediction for outcome in cell.results[0].outcomes)


def test_the_ways_to_say_what_is_trained(graph):
    model = trained(graph)

    def keeps_weights(defense):
        same = torch.equal(defense(FEATURES, CLASSES).model.first.lin.weight, model.first.lin.weight)
        assert same == defense.pretrained
        return same

    assert keeps_weights(from_pyg(Net, state_dict=model.state_dict()))
    assert keeps_weights(from_pyg(lambda: model, pretrained=True))
    assert not keeps_weights(from_pyg(model, trained=False))


def test_a_model_for_another_graph_says_so(graph):
    defense = from_pyg(trained(graph))
    with pytest.raises(MethodError, match="fails on 7 features"):
        defense(7, CLASSES)
    with pytest.raises(MethodError, match="each of the 5 classes"):
        defense(FEATURES, 5)


def test_a_new_checkpoint_invalidates_the_results(graph, tmp_path):
    plugin = write(
        tmp_path / "plugin.py",
        f"""
        from pathlib import Path
        from safetensors.torch import load_file
        from torch_geometric.nn import GCNConv
        import robench

        model = GCNConv({FEATURES}, {CLASSES})
        model.load_state_dict(load_file(Path(__file__).with_name("model.safetensors")))
        robench.register_defense("mine")(robench.from_pyg(model))
        """,
    )
    for favourite in 0, 1:
        state = {"lin.weight": torch.zeros(CLASSES, FEATURES), "bias": torch.eye(CLASSES)[favourite].clone()}
        save_file(state, tmp_path / "model.safetensors")
        [cell] = tiny_run(tmp_path, "random", "mine", plugin=plugin).cells
        assert np.unique([outcome.prediction for outcome in cell.results[0].outcomes]) == [favourite]
