import numpy as np
import pytest
import torch
from graphs import random_graph

from robench import Adjacency
from robench.graph import ops

NODES = 12


def dense_median(a, z):
    out = torch.zeros_like(z)
    for row in torch.nonzero(a.sum(1)).ravel():
        values, order = z.sort(0)
        reached = a[row][order].cumsum(0) >= a[row].sum() / 2 - 1e-9
        out[row] = values.gather(0, reached.int().argmax(0, keepdim=True))[0]
    return out


def loops(a):
    return a + torch.eye(len(a))


FORMULAS = {
    "product": (lambda a, z: a @ z, lambda a, z: a @ z),
    "vector": (lambda a, z: a.T @ z[:, 0], lambda a, z: a.T @ z[:, 0]),
    "arithmetic": (lambda a, z: (a + 0.3 * a.T - a * a.T / 2) @ z,) * 2,
    "row sums": (lambda a, z: a.row_sums(), lambda a, z: a.sum(1)),
    "walk": (
        lambda a, z: a.with_self_loops().row_normalized() @ z,
        lambda a, z: loops(a) / loops(a).sum(1, keepdim=True) @ z,
    ),
    "symmetric": (
        lambda a, z: a.with_self_loops().sym_normalized() @ z,
        lambda a, z: loops(a) / loops(a).sum(1).outer(loops(a).sum(1)).sqrt() @ z,
    ),
    "messages": (lambda a, z: a.weighted_sum(z[a.rows] * z[a.cols]), lambda a, z: z * (a @ z)),
    "distances": (
        lambda a, z: (a * a.distances(z, 2 * z)).row_sums(),
        lambda a, z: (a * torch.cdist(z, 2 * z)).sum(1),
    ),
    "median": (lambda a, z: a.row_median(z), dense_median),
}


@pytest.mark.parametrize("compiled", [True, False], ids=["cpu kernels", "portable"])
@pytest.mark.parametrize("name", FORMULAS)
def test_values_and_gradients_equal_the_dense_formula(name, compiled, monkeypatch):
    monkeypatch.setattr(ops, "compiled", lambda tensor: compiled)
    torch.manual_seed(0)
    links = random_graph(0, NODES, 20).adj.to_dense().double()
    matrix = (links * torch.empty_like(links).uniform_(0.2, 0.8)).requires_grad_()
    z = torch.randn(NODES, 5, dtype=torch.double, requires_grad=True)
    candidates = ~torch.eye(NODES, dtype=torch.bool)
    sparse, dense = FORMULAS[name]
    ours, theirs = sparse(Adjacency.from_dense(matrix, candidates), z), dense(matrix, z)
    torch.testing.assert_close(ours, theirs)
    pull = torch.randn_like(ours)
    (by_link, by_z), (dense_by_link, dense_by_z) = (
        torch.autograd.grad(out, [matrix, z], pull, materialize_grads=True) for out in (ours, theirs)
    )
    torch.testing.assert_close(by_link[candidates], dense_by_link[candidates])
    torch.testing.assert_close(by_z, dense_by_z)


def test_a_hubs_median_equals_the_dense_one():
    graph = random_graph(0, 500, 10, hub=450)
    z = torch.randn(500, 3, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(graph.adj.T.row_median(z), dense_median(graph.adj.T.to_dense(), z))


def test_edge_index_lists_real_links_only():
    graph = random_graph(0)
    assert graph.adj.edge_index.T.tolist() == graph.links.tolist()
    assert graph.adj.edge_weight.tolist() == [1] * len(graph.links)
    assert graph.adj.with_self_loops().edge_index.shape[1] == len(graph.links) + graph.num_nodes


def test_matrices_of_two_graphs_do_not_mix():
    with pytest.raises(ValueError, match="same `adj`"):
        random_graph(0).adj + random_graph(1).adj
    with pytest.raises(ValueError, match="one row for each of the 30 nodes"):
        random_graph(0).adj @ torch.ones(29, 2)


@pytest.mark.parametrize(
    ("use", "stays_sparse"),
    [
        (lambda x, w: torch.nn.functional.linear(x, w, w[:, 0]), True),
        (lambda x, w: x @ w.T, True),
        (lambda x, w: x.index_select(0, torch.tensor([3, 3, 1])) @ w.T, True),
        (lambda x, w: x.index_select(0, torch.arange(90) % 7) @ w.T, True),
        (lambda x, w: (x / (1 + x.sum(1, keepdim=True))) @ w.T, False),
        (lambda x, w: x.mul_(2) @ w.T + x @ w.T, False),
        (lambda x, w: torch.from_numpy(np.asarray(x)) @ w.T, False),
    ],
)
def test_sparse_features_act_as_dense_ones(use, stays_sparse):
    graph = random_graph(0)
    w = torch.randn(4, graph.num_features, generator=torch.Generator().manual_seed(0), requires_grad=True)
    ours, theirs = use(graph.x, w), use(torch.from_numpy(graph.features.toarray()), w)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), w) for out in (ours, theirs)))
    assert (graph.x.dense is None) == stays_sparse


def test_dropout_keeps_the_stated_share_and_the_mean():
    torch.manual_seed(0)
    kept = ops.dropout(torch.ones(100_000), 0.8)
    assert (kept > 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert kept.mean() == pytest.approx(1, abs=0.03)
