"""Graphs from arrays, PyTorch Geometric and NetworkX."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

from robench import Graph, UsageError, from_arrays, load_dataset

LINKS = np.array([[0, 1], [1, 2], [3, 0]])
MATRIX = sp.coo_array((np.ones(3), LINKS.T), shape=(4, 4))
X = np.arange(8, dtype=np.float32).reshape(4, 2)
Y = [0, 1, -1, 1]


@pytest.fixture
def digest():
    graph = from_arrays(LINKS, X, Y).graph
    assert (graph.links.tolist(), graph.features.tolist(), graph.labels.tolist()) == (
        LINKS.tolist(),
        X.tolist(),
        Y,
    )
    return graph.digest


@pytest.mark.parametrize(
    "arrays",
    [
        (LINKS.T, X.tolist(), [0, 1, None, 1]),
        (LINKS[::-1].astype(float), np.asfortranarray(X, float), np.array([0, 1, np.nan, 1])),
        (MATRIX, sp.csc_matrix(X), np.array(Y)[:, None]),
        (sp.lil_matrix(MATRIX), sp.dok_array(X), [[1, 0], [0, 1], [0, 0], [0, 1]]),
        (MATRIX.toarray() > 0, pd.DataFrame(X), pd.Series([0, 1, None, 1], dtype="Int64")),
        (torch.tensor(LINKS.T), torch.tensor(X, requires_grad=True), torch.tensor(Y)),
        (torch.tensor(MATRIX.toarray()).to_sparse(), torch.tensor(X).to_sparse(), list(torch.tensor(Y))),
    ],
)
def test_every_kind_of_array_gives_the_same_graph(digest, arrays):
    assert load_dataset(arrays).graph.digest == digest


def test_the_callers_arrays_are_neither_shared_nor_changed():
    features = X.copy()
    graph = from_arrays(LINKS, features, Y).graph
    features[:] = -1
    np.testing.assert_array_equal(graph.features, X)


def test_names_and_text_labels():
    labels = ["b", "a", float("nan"), "b"]
    dataset = from_arrays(
        LINKS, None, labels, node_names=np.array(list("wxyz")), classes=["b", "a"], name="mine"
    )
    graph = dataset.graph
    assert (dataset.name, graph.node_name(3), graph.labels.tolist()) == ("mine", "z", [0, 1, -1, 0])
    assert not graph.has_features


def test_weights_are_dropped_and_zero_is_no_link():
    dataset = from_arrays(LINKS, X, Y, weights=[2, 0, 1])
    assert dataset.graph.links.tolist() == [[0, 1], [3, 0]]
    assert dataset.notes == ("dropped 1 zero-weight link, 1 link weight",)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"links": [[0, 4]]}, "unknown node 4"),
        ({"links": [[0, -1]]}, "unknown node -1"),
        ({"links": [["a", "b"]]}, "other than a node number"),
        ({"links": [[0, 1], [2, 3]]}, "rows or columns"),
        ({"links": []}, "no links"),
        ({"links": None}, "links has the shape"),
        ({"links": np.ones((5, 5))}, "4 labels"),
        ({"features": [[1], [2], [3], [4, 5]]}, "differ in length"),
        ({"features": [["a"]] * 4}, "non-numeric"),
        ({"features": np.where(X == 5, np.inf, X)}, "feature 1 of node 2"),
        ({"features": sp.coo_array((4, 10**9))}, "past the limit"),
        ({"labels": np.ones((4, 2))}, "one class"),
        ({"labels": None}, "one label for each node"),
        ({"node_names": ["a", "b", "a", "c"]}, "repeats the node id 'a'"),
        ({"train": [0, 1], "test": [False, True, False, True]}, "overlapping splits: node 1"),
        ({"train": [True, False]}, "mask of shape"),
    ],
)
def test_bad_arrays(changes, message):
    with pytest.raises(UsageError, match=message):
        from_arrays(**{"links": LINKS, "features": X, "labels": Y} | changes)


def test_pyg_data(digest):
    pyg = pytest.importorskip("torch_geometric.data")
    data = pyg.Data(x=torch.tensor(X), edge_index=torch.tensor(LINKS.T), y=torch.tensor(Y))
    assert load_dataset(data).graph.digest == digest
    data.train_mask = torch.tensor([[1, 0], [0, 1], [0, 1], [0, 0]]).bool()
    data.test_mask = torch.tensor([0, 0, 0, 1]).bool()
    dataset = load_dataset(data, split=1)
    assert (dataset.graph.own_split.train.tolist(), dataset.graph.own_split.test.tolist()) == ([1], [3])
    assert dataset.notes[:2] == (
        "took split 1 of the 2 in its masks",
        "took 1 unlabelled node out of its split",
    )
    with pytest.raises(UsageError, match="node types"):
        load_dataset(pyg.HeteroData())
    with pytest.raises(UsageError, match="no y"):
        load_dataset(pyg.Data(edge_index=data.edge_index))


def test_networkx_keeps_order_names_and_direction():
    source = nx.MultiDiGraph()
    source.add_node("z", label="b", x=[1, 2], split="train")
    source.add_node(5, label="a", x=[3, 4], split="test", colour="red")
    source.add_node((1, 2), x=[5, 6])
    source.add_edges_from([("z", 5), ("z", 5), ((1, 2), "z")])
    dataset = load_dataset(source)
    graph = dataset.graph
    assert (graph.node_names, graph.labels.tolist()) == (["z", 5, "(1, 2)"], [1, 0, -1])
    assert (graph.links.tolist(), graph.features[2].tolist()) == ([[0, 1], [2, 0]], [5, 6])
    assert graph.own_split.test.tolist() == [1]
    assert dataset.notes == ("dropped 1 repeated link", "left out node attributes ('colour')")
    source.add_edge("z", "new")
    with pytest.raises(UsageError, match="'new' lacks the feature attribute 'x'"):
        load_dataset(source)


def test_an_undirected_graph_says_that_direction_carries_nothing():
    dataset = load_dataset(nx.karate_club_graph(), label="club")
    assert len(dataset.graph.links) == 156
    assert "direction carries no information" in dataset.summary()
    with pytest.raises(UsageError, match=r"attribute 'label' \(they have 'club'\)"):
        load_dataset(nx.karate_club_graph())


def test_a_graph_built_by_hand_is_cleaned(digest):
    dataset = load_dataset(Graph(np.array([[2, 2], *LINKS[::-1]]), X, np.array(Y), [0, 1]))
    assert (dataset.graph.digest, dataset.notes) == (digest, ("dropped 1 loop",))


def test_other_objects_are_refused():
    with pytest.raises(UsageError, match="from_arrays"):
        load_dataset(MATRIX)
