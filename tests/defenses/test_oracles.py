"""The defenses against PyTorch Geometric, its signed and directed extension, and DeepRobust."""

import pytest
import scipy.sparse as sp
import torch
from torch.nn.functional import elu, normalize
from torch.testing import assert_close
from torch_geometric import nn as pyg
from torch_geometric_signed_directed import nn as pygsd
from torch_geometric_signed_directed.utils import get_appr_directed_adj

from robench import Adjacency, from_deeprobust  # noqa: F401  (lets DeepRobust load)

# isort: split
from deeprobust.graph.defense import GCNJaccard
from deeprobust.graph.defense.r_gcn import GGCL_D, GGCL_F


def logits(model, x, a):
    return model(model.encode(x), Adjacency.from_dense(a))


def edges(matrix):
    """The edge list and weights with which PyG, gathering along in-links, multiplies by `matrix`."""
    index = matrix.T.nonzero().T
    return index, matrix.T[index[0], index[1]]


def both_ways(a):
    return torch.maximum(a, a.T)


def with_weights(module, values):
    module.double().load_state_dict(values)
    return module.eval()


def two_layers(model, x, edge_index, edge_weight):
    for layer, bias in (model.first, model.first_bias), (model.second, model.second_bias):
        conv = with_weights(pyg.GCNConv(*layer.weight.shape), {"lin.weight": layer.weight.T, "bias": bias})
        out = conv(x, edge_index, edge_weight)
        x = out.relu()
    return out


def test_gcn(build, x, links):
    model = build("gcn")
    assert_close(logits(model, x, links), two_layers(model, x, *edges(both_ways(links))))


@pytest.mark.parametrize("spec, alpha", [("appnp", 0.1), ("elastic-gnn:lambda1=0", 0.25)])
def test_appnp_and_elastic_gnn_without_its_l21_term(spec, alpha, build, x, links):
    model = build(spec)
    assert_close(logits(model, x, links), pyg.APPNP(10, alpha)(model.mlp(x), *edges(both_ways(links))))


def test_gat(build, x, links):
    model, h = build("gat:heads=3"), x
    for layer in model.first, model.second:
        heads, width = layer.own.shape
        values = {
            "lin.weight": layer.linear.weight.T,
            "att_dst": layer.own[None],
            "att_src": layer.other[None],
            "bias": layer.bias,
        }
        expected = with_weights(pyg.GATConv(h.shape[1], width, heads), values)(h, edges(both_ways(links))[0])
        h = elu(expected)
    assert_close(logits(model, x, links), expected)


def test_sage(build, x, links):
    model, h = build("sage"), x
    for own, others in (model.first_own, model.first_others), (model.second_own, model.second_others):
        values = {"lin_l.weight": others.weight.T, "lin_l.bias": own.bias, "lin_r.weight": own.weight.T}
        expected = with_weights(pyg.SAGEConv(*own.weight.shape), values)(h, edges(both_ways(links))[0])
        h = expected.relu()
    assert_close(logits(model, x, links), expected)


def test_dir_gnn_with_means(build, x, links):
    model, h = build("dir-gnn:alpha=0.8,mean=true"), x
    for layer in model.first, model.second:
        values = {
            "conv_out.lin_l.weight": layer.outward.weight.T,
            "conv_in.lin_l.weight": layer.inward.weight.T,
            "lin.weight": layer.own.weight.T,
            "lin.bias": layer.own.bias,
        }
        conv = pyg.DirGNNConv(pyg.SAGEConv(*layer.own.weight.shape, root_weight=False, bias=False), alpha=0.8)
        expected = with_weights(conv, values)(h, links.nonzero().T)
        h = expected.relu()
    assert_close(logits(model, x, links), expected)


def test_soft_median_at_a_high_temperature_is_gcn(build, x, links):
    model = build("soft-median:temperature=1e9")
    assert_close(logits(model, x, links), two_layers(model, x, *edges(both_ways(links))))


def test_jaccard_gcn(build, x, links):
    model, x = build("jaccard-gcn:threshold=0.19"), x.abs()
    x[6, 0] = 1  # DeepRobust divides by zero on two nodes without features
    oracle = GCNJaccard(x.shape[1], 4, 3, device="cpu")
    oracle.threshold = 0.19
    kept = oracle.drop_dissimilar_edges(x.numpy(), sp.csr_matrix(both_ways(links).numpy())).toarray()
    assert 0 < kept.sum() < both_ways(links).sum()
    assert_close(logits(model, x, links), two_layers(model, x, *edges(torch.tensor(kept))))


def test_rgcn_and_its_samples(build, x, links):
    model = build("rgcn:dropout=0")
    loops = both_ways(links) + torch.eye(len(links))
    degrees = loops.sum(1).outer(loops.sum(1))
    moments = (x,)
    for kind, mean, variance in (
        (GGCL_F, model.first_mean.weight, model.first_variance.weight),
        (GGCL_D, model.second_mean.weight, model.second_variance.weight),
    ):
        layer = with_weights(kind(*mean.shape, 0), {"weight_miu": mean, "weight_sigma": variance})
        moments = layer(*moments, loops / degrees.sqrt(), loops / degrees)
    assert_close(logits(model, x, links), moments[0])
    torch.manual_seed(0)
    expected = moments[0] + torch.randn_like(moments[0]) * (moments[1] + 1e-8).sqrt()
    torch.manual_seed(0)
    assert_close(logits(model.train(), x, links), expected)


def test_grand(build, x, links):
    model = build("grand")
    values = {"lin.weight": model.first.weight.T, "lin.bias": model.first_bias}
    conv = with_weights(pyg.SSGConv(*model.first.weight.shape, alpha=1 / 9, K=8), values)
    expected = model.second(conv(normalize(x, p=1) / 2, *edges(both_ways(links))).relu())
    assert_close(logits(model, x, links), expected)


def test_dgcn(build, x, links):
    model = build("dgcn")
    oracle = with_weights(
        pygsd.DGCN_node_classification(*model.first.weight.shape, 3),
        {
            "lin1.weight": model.first.weight.T,
            "lin2.weight": model.second.weight.T,
            "bias1": model.first_bias[None],
            "bias2": model.second_bias[None],
            "Conv.weight": model.classifier.weight.T[..., None],
            "Conv.bias": model.classifier.bias,
        },
    )
    (sources, by_source), (targets, by_target) = (
        edges(a.T @ normalize(a, p=1) + torch.eye(len(a))) for a in (links, links.T)
    )
    expected = oracle(x, edges(both_ways(links))[0], sources, targets, by_source, by_target)
    assert_close(logits(model, x, links).log_softmax(1), expected, atol=1e-5, rtol=1e-5)


def test_digcn(build, x, links):
    model = build("digcn:iterations=200")
    index, weight = get_appr_directed_adj(0.1, links.nonzero().T, len(links), torch.float32)
    h = normalize(x, p=1)
    for layer, bias in (model.first, model.first_bias), (model.second, model.second_bias):
        conv = pygsd.DiGCNConv(*layer.weight.shape, cached=False)
        expected = with_weights(conv, {"weight": layer.weight, "bias": bias})(h, index, weight.double())
        h = expected.relu()
    assert_close(logits(model, x, links), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("spec, q", [("magnet", 0.25), ("magnet:q=0.1", 0.1), ("magnet-undirected", 0)])
def test_magnet(spec, q, build, x, links):
    model = build(spec)
    readout = model.classifier.weight if q else model.classifier.weight.repeat(2, 1) / 2
    oracle = with_weights(
        pygsd.MagNet_node_classification(*model.first_own.weight.shape, q, label_dim=3, activation=True),
        {
            "Chebs.0.weight": torch.stack([model.first_own.weight, model.first_others.weight]),
            "Chebs.1.weight": torch.stack([model.second_own.weight, model.second_others.weight]),
            "Chebs.0.bias": model.first_own.bias,
            "Chebs.1.bias": model.second_own.bias,
            "Conv.weight": readout.T[..., None],
            "Conv.bias": model.classifier.bias,
        },
    )
    expected = oracle(x, x, *edges((links if q else both_ways(links)).T))
    assert_close(logits(model, x, links).log_softmax(1), expected, atol=1e-5, rtol=1e-5)
