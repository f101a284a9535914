"""What the defenses promise beside their formulas: hops, proofs, learning and clear errors."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from robench import Adjacency, UsageError
from robench.core.registry import names, resolve
from robench.core.training import fit
from robench.data.load import load_dataset
from robench.data.splits import make_split, training_graph

BUILT_IN = [name for name in names("defense") if resolve("defense", name).is_builtin]


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name != "digcn"])
def test_nothing_beyond_hops_matters(name, build):
    steps = {"steps": 2} if "steps" in resolve("defense", name).parameter_names() else {}
    model = build(resolve("defense", name).with_params(steps))
    torch.manual_seed(0)
    x, a = torch.rand(9, 9).double(), torch.zeros(9, 9).double()
    a.diagonal(1).uniform_(0.2, 0.8)
    a.diagonal(-1).uniform_(0.2, 0.8)
    near = model.hops + 1
    whole = model(model.encode(x), Adjacency.from_dense(a))
    part = model(model.encode(x[:near]), Adjacency.from_dense(a[:near, :near]))
    assert_close(part[0], whole[0], atol=1e-12, rtol=0)


@pytest.mark.parametrize("name", ["out-hop", "distilled-out-hop"])
def test_out_hop_reads_only_the_nodes_own_out_links(name, build, x, links):
    model, flipped = build(name), (1 - links).fill_diagonal_(0)
    flipped[3] = links[3]
    clean, attacked = (model(model.encode(x), Adjacency.from_dense(a)) for a in (links, flipped))
    assert torch.equal(clean[3], attacked[3])


@pytest.mark.parametrize("name", ["mlp", "distilled-mlp", "out-hop", "distilled-out-hop", "gcn"])
@pytest.mark.parametrize(
    "threat, locked",
    [
        ("rdga", True),
        ("link-spam", True),
        ("rdga-partial:mask_rate=1", True),
        ("rdga-partial", False),
        ("uga", False),
    ],
)
def test_proofs(name, threat, locked, build, x, links):
    model, targets, threat = build(name), np.array([3, 5]), resolve("threat", threat).build()
    proof = model.certify(model.encode(x), Adjacency.from_dense(links), targets, np.array([1, 9]), threat)
    if "mlp" in name or ("out-hop" in name and locked):
        assert proof.tolist() == [True, True]
    else:
        assert proof is None


@pytest.fixture(scope="module")
def citations():
    return load_dataset("synthetic:nodes=400").graph


@pytest.mark.parametrize("name", BUILT_IN)
def test_it_learns_and_its_weights_reload(name, citations):
    graph, split = citations, make_split(citations, "ratio", 0, 0)
    method = resolve("defense", name).with_params({"epochs": 40})

    def build():
        return method.build(graph.num_features, graph.num_classes)

    trained, reloaded = fit(build, training_graph(graph, split, []), split, seed=0), build().eval()
    reloaded.load_state_dict(trained.state_dict())
    logits = reloaded(reloaded.encode(graph.x), graph.adj)
    assert_close(logits, trained(trained.encode(graph.x), graph.adj))
    labels = graph.labels[split.test]
    assert (logits.argmax(1).numpy()[split.test] == labels).mean() > np.bincount(labels).max() / len(labels)


@pytest.mark.parametrize(
    "spec",
    [
        "gcn:hidden=0",
        "gcn:dropout=1.5",
        "bbrw-gcn:beta=1.1",
        "bbrw-gcn:self_loops=none",
        "appnp:steps=-1",
        "jaccard-gcn:threshold=2",
        "rgcn:hidden=1",
        "grand:passes=0",
        "elastic-gnn:lambda2=-1",
        "soft-median:temperature=0",
        "digcn:alpha=0",
        "magnet:q=3",
        "gat:heads=0",
        "sage:hidden=0",
        "dir-gnn:alpha=2",
        "gnn-guard:threshold=-1",
        "rung:gamma=0",
        "rung:lam=0",
    ],
)
def test_a_value_out_of_range_is_named(spec, build):
    with pytest.raises(UsageError, match=spec.partition(":")[2].partition("=")[0]):
        build(spec)
