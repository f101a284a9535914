"""distilled-bounded: its formula, and that its proof is both sound and tight."""

from itertools import combinations

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from robench import Adjacency, Graph, UsageError
from robench.core.registry import resolve
from robench.core.training import fit
from robench.data.load import load_dataset
from robench.data.splits import make_split, training_graph

THREATS = ["rdga", "rdga-partial", "rdga-partial:mask_rate=0", "uga", "link-spam:count=5"]


def formula(h, a, bound):
    """For one graph or a stack of them."""
    s = 1 - (1 - a) * (1 - a.mT)
    ballots = (h == h.amax(1, keepdim=True)).to(a.dtype)
    return h + bound * s @ ballots / (1 + s.sum(-1, keepdim=True))


def setting(seed, threat, build):
    """Narrow margins, four voters a class, and links that are often reciprocal."""
    rng = np.random.default_rng(seed)
    a = (rng.random((12, 12)) < rng.uniform(0.05, 0.3)) & ~np.eye(12, dtype=bool)
    h = rng.uniform(0, 0.05, (12, 3)) + np.eye(3)[np.arange(12) % 3] * rng.uniform(0.05, 0.8, (12, 1))
    graph = Graph(np.argwhere(a), h.astype(np.float32), np.arange(12) % 3, range(3))
    threat = resolve("threat", threat).build().bind(graph, seed)
    return build("distilled-bounded:bound=1"), torch.tensor(h), torch.tensor(a).double(), threat


def legal_moves(threat, target):
    moves = np.argwhere(np.tri(12, k=-1) if threat.paired else 1 - np.eye(12))
    return moves[threat.allows(np.full(len(moves), target), *moves.T)]


def survives(model, h, a, threat, target, attacks):
    graphs = a.numpy()[None].repeat(1 + len(attacks), 0)
    for graph, moves in zip(graphs[1:], attacks, strict=True):
        u, v = threat.changed_links(moves).T
        graph[u, v] = 1 - graph[u, v]
    predictions = formula(h, torch.tensor(graphs), model.bound)[:, target].argmax(1)
    return bool((predictions == predictions[0]).all())


def proofs(model, h, a, threat, budget):
    return model.certify(h, Adjacency.from_dense(a), np.arange(len(h)), np.full(len(h), budget), threat)


def test_logits_and_link_gradients(build, x, links):
    model = build("distilled-bounded:bound=0.7")
    h, a = model.encode(x), (0.6 * links).requires_grad_()
    ours = model(h, Adjacency.from_dense(a, torch.ones_like(a, dtype=bool)))
    expected = formula(h, a, 0.7)
    assert_close(ours, expected)
    gradients = [torch.autograd.grad(z.sin().sum(), a)[0].fill_diagonal_(0) for z in (ours, expected)]
    assert_close(*gradients)


@pytest.mark.parametrize("name", THREATS)
@pytest.mark.parametrize("seed", range(3))
def test_no_legal_moves_break_a_certified_node(name, seed, build):
    model, h, a, threat = setting(seed, name, build)
    rng, certified = np.random.default_rng(seed), 0
    for budget in 1, 3, 8, 10**9:
        for target in np.flatnonzero(proofs(model, h, a, threat, budget)):
            # Mostly the target's own links: few random attacks would touch it otherwise.
            moves = legal_moves(threat, target)
            odds = np.where((moves == target).any(1), 100.0, 1.0)
            counts = rng.integers(1, min(budget, 16) + 1, 40)
            attacks = [rng.choice(moves, count, False, odds / odds.sum()) for count in counts]
            assert survives(model, h, a, threat, target, attacks)
            certified += 1
    assert certified


@pytest.mark.parametrize("name", ["rdga", "uga"])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("budget", [0, 1, 2, 3])
def test_the_proof_agrees_with_exhaustive_search(name, seed, budget, build):
    model, h, a, threat = setting(seed, name, build)
    strangers = (a + a.T + torch.eye(12) == 0).double() @ torch.eye(3).double()[h.argmax(1)]
    for target, proved in enumerate(proofs(model, h, a, threat, budget)):
        moves = legal_moves(threat, target)
        moves = moves[(moves == target).any(1)]
        attacks = [chosen for count in range(budget) for chosen in combinations(moves, count + 1)]
        safe = survives(model, h, a, threat, target, attacks)
        # The proof assumes that the attacker never runs out of new voters.
        assert proved == safe if strangers[target].min() >= budget else proved <= safe


def test_clearing_out_third_classes_is_foreseen(build):
    """Three added votes for class 1 get a share of 4/7; two removals and one addition get 2/3."""
    model, threat = build("distilled-bounded:bound=1"), resolve("threat", "uga").build()
    a = torch.zeros(4, 4).double()
    a[0, 1:] = 1
    for margin, proved in (0.62, False), (0.7, True):
        h = torch.tensor([[margin, 0, -9], [0, 1, 0], [0, 0, 1], [0, 0, 1]]).double()
        assert proofs(model, h, a, threat, 3)[0] == proved


def test_a_margin_above_the_bound_is_certified_at_any_budget(build, links):
    h = 0.501 * torch.eye(3).double()[torch.arange(12) % 3]
    model, threat = build("distilled-bounded:bound=0.5"), resolve("threat", "uga").build()
    assert proofs(model, h, links, threat, 10**9).all()


def test_the_student_is_distilled_mlp():
    graph = load_dataset("synthetic:nodes=400").graph
    split = make_split(graph, "ratio", 0, 0)

    def logits(name):
        method = resolve("defense", name).with_params({"epochs": 5, "lr": 0.05, "dropout": 0.2})
        shown = training_graph(graph, split, [])
        return fit(lambda: method.build(graph.num_features, graph.num_classes), shown, split, 0).encode(
            graph.x
        )

    assert torch.equal(logits("distilled-bounded"), logits("distilled-mlp"))


def test_a_negative_bound_is_named(build):
    with pytest.raises(UsageError, match="bound"):
        build("distilled-bounded:bound=-1")
