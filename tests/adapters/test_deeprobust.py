import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from plugin_tools import TINY, tiny_run

from robench import UsageError, from_deeprobust
from robench.adapters.deeprobust import UNDIRECTED_VIEW
from robench.core.registry import resolve
from robench.data.load import load_dataset

# isort: split
from deeprobust.graph.defense import GCN, GCNSVD, RGCN, GCNJaccard


@pytest.fixture(scope="module")
def data():
    graph = load_dataset(TINY).graph
    adj, features = sp.csr_matrix(graph.adj.to_scipy()), sp.csr_matrix(graph.features)
    parts = dict(zip(["idx_train", "idx_val", "idx_test"], np.split(np.arange(150), [40, 70]), strict=True))
    return SimpleNamespace(adj=adj, features=features, labels=graph.labels, **parts)


def only_cell(*args, **options):
    [cell] = tiny_run(*args, targets=3, **options).cells
    return cell


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (GCN, {"hops": 3}),
        (GCNSVD, {"k": 20}),
        ("GCNJaccard", {"symmetrize": True, "threshold": 0.05}),
        (lambda features, classes: GCN(features, 8, classes, device="cpu"), {}),
        (GCN(40, 8, 3, device="cpu"), {}),
    ],
)
def test_a_defense_is_trained_and_attacked(tmp_path, capsys, model, options):
    cell = only_cell(
        tmp_path, "random", from_deeprobust(model, train_iters=40, **options), flips=[2], budget=None
    )
    assert (cell.status, cell.labels) == ("done", []), cell.cause
    assert cell.results[0].clean_accuracy > 0.5
    assert (cell.results[0].flags, cell.defense_params["epochs"]) == ([], 40)
    assert any(outcome.flips for outcome in cell.results[0].outcomes)
    assert capsys.readouterr().out == ""


def test_a_fitted_model_is_scored_on_the_directed_graph_as_it_is(tmp_path, data):
    model = GCN(40, 8, 3, device="cpu")
    model.fit(data.features, data.adj, data.labels, data.idx_train, train_iters=30)
    cell = only_cell(tmp_path, "random", from_deeprobust(model), splits=2)
    assert (cell.labels, len(cell.results)) == (["pretrained"], 1)
    for outcome in cell.results[0].outcomes:
        adj = data.adj.tolil()
        for u, v in outcome.flips:
            adj[u, v] = 1 - adj[u, v]
        logits = model.predict(data.features, adj.tocsr())[outcome.target].detach().numpy()
        assert logits[outcome.label] - np.delete(logits, outcome.label).max() == pytest.approx(
            outcome.margin, abs=1e-4
        )


def test_jaccard_refuses_a_directed_graph(tmp_path):
    cell = only_cell(tmp_path, "random", from_deeprobust(GCNJaccard))
    assert cell.status == "skipped"
    assert "upper triangle" in cell.cause


def test_jaccard_takes_a_symmetric_graph_under_uga_alone(tmp_path, data):
    symmetric = from_deeprobust(SimpleNamespace(**vars(data) | {"adj": data.adj.maximum(data.adj.T)}))
    jaccard = from_deeprobust(GCNJaccard, epochs=20)
    assert only_cell(tmp_path, "uga", jaccard, dataset=symmetric).status == "done"
    assert only_cell(tmp_path, "rdga", jaccard, dataset=symmetric, mode="transfer").status == "skipped"


@pytest.mark.parametrize("name", ["Nettack", "DICE"])
def test_an_attack_runs_under_uga_alone(tmp_path, name):
    attack = from_deeprobust(name)
    cell = only_cell(tmp_path, attack, "gcn", threat="uga")
    assert cell.status == "done", cell.cause
    assert UNDIRECTED_VIEW in cell.results[0].notes
    attacked = [outcome for outcome in cell.results[0].outcomes if outcome.clean_prediction == outcome.label]
    assert all(outcome.spent for outcome in attacked)
    assert name == "DICE" or not all(outcome.correct for outcome in attacked)

    refused = only_cell(tmp_path, attack, "gcn")
    assert refused.status == "skipped"
    assert "--threat uga" in refused.cause


def test_an_attack_instance_keeps_its_surrogate(data):
    from deeprobust.graph.targeted_attack import Nettack

    surrogate = GCN(40, 8, 3, device="cpu")
    surrogate.fit(data.features, data.adj, data.labels, data.idx_train, train_iters=2)
    sent = pickle.loads(pickle.dumps(resolve("attack", from_deeprobust(Nettack(surrogate)))))
    assert sent.build().own_surrogate.gc1.weight.equal(surrogate.gc1.weight)


def test_a_data_object_keeps_its_directions_and_split(data):
    graph = load_dataset(from_deeprobust(data)).graph
    assert np.array_equal(graph.links, load_dataset(TINY).graph.links)
    assert np.array_equal(graph.own_split.val, data.idx_val)


def test_options_become_parameters():
    from_deeprobust(GCNSVD, name="svd", nhid=4)
    assert resolve("defense", "svd:k=7").full_params().items() >= {"k": 7, "nhid": 4}.items()


@pytest.mark.parametrize(
    ("thing", "options", "reason"),
    [
        (RGCN, {}, "cannot be asked about an attacked graph"),
        ("Netack", {}, "did you mean 'Nettack'"),
        ("Nettack", {"attack_features": True}, "links only"),
        ("Nettack", {"direkt": False}, "did you mean 'direct'"),
        (GCN, {"nhidd": 3}, "did you mean 'nhid'"),
    ],
)
def test_what_cannot_work_is_refused(thing, options, reason):
    with pytest.raises(UsageError, match=reason):
        from_deeprobust(thing, **options)


def test_a_missing_library_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "deeprobust.graph.defense", None)
    with pytest.raises(UsageError, match=r"pip install --no-deps deeprobust==0\.2\.11"):
        from_deeprobust("GCN")
