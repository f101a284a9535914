"""Whatever part of the graph a victim uses, its answers are those of the attacked graph built afresh."""

import numpy as np
import pytest
import torch
from graphs import logits_after, random_graph, threat_of, untrained, victim_of

from robench import Adjacency, Defense, MethodError
from robench.core.registry import names
from robench.core.victim import Victim
from robench.graph.moves import Moves

BUILT_IN = names("defense")


def mixed_moves(graph, targets, paired, seed=0):
    """Additions, removals, mirrored links and both halves of a pair, near each target and far from it."""
    rng, lists = np.random.default_rng(seed), []
    for target in targets:
        near = [target, *graph.pattern.neighbours(target)]
        near += [node for other in near[1:] for node in graph.pattern.neighbours(other)]
        ends = np.concatenate([rng.choice(near, 8), rng.integers(graph.num_nodes, size=4)])
        lists.append([*rng.permutation(ends).reshape(-1, 2), (near[-1], target), (2, 3), (3, 2)])
    moves = Moves.of(lists, paired)
    return moves.where(moves.pairs[:, 0] != moves.pairs[:, 1]).distinct(graph.num_nodes)


def afresh(victim, targets, moves):
    threat = threat_of("uga" if moves.paired else "rdga", victim.graph)
    flips = [threat.changed_links(pairs) for pairs in moves.lists()]
    return np.array(
        [logits_after(victim.defense, victim.graph, f)[t] for t, f in zip(targets, flips, strict=True)]
    )


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("name", BUILT_IN)
def test_exact_logits_equal_the_attacked_graphs(name, paired):
    victim, targets = victim_of(name, random_graph(1, 400, 700, hub=80)), np.arange(16)
    moves = mixed_moves(victim.graph, targets, paired)
    truth = afresh(victim, targets, moves)
    np.testing.assert_allclose(victim.exact_logits(targets, moves), truth, rtol=1e-4, atol=1e-4)
    assert not victim.flags and not victim.notes
    error, effect = victim.search_logits(targets, moves) - truth, truth - victim.logits[targets]
    assert np.linalg.norm(error) <= 0.2 * np.linalg.norm(effect) + 1e-4


def test_many_batches_give_the_answers_of_one():
    victim, targets = victim_of("gcn", random_graph(1, 400, 700, hub=80)), np.arange(16)
    moves, repeated = mixed_moves(victim.graph, targets, False), np.arange(2000) % 16
    many = victim.exact_logits(targets[repeated], moves.take(repeated))
    np.testing.assert_allclose(many, victim.exact_logits(targets, moves)[repeated], atol=1e-5)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("name", ["gcn", "bbrw-gcn", "appnp-rw-out"])
def test_gradients_by_moves_equal_the_dense_ones(name, paired):
    victim, targets = victim_of(name, random_graph(2)), np.arange(6)
    moves, labels = mixed_moves(victim.graph, targets, paired), victim.graph.labels[targets]
    p = np.random.default_rng(0).uniform(0.2, 0.8, len(moves.pairs)).astype(np.float32)
    _, slopes = victim.relax(targets, moves).gradient(p, labels, (labels + 1) % 3)
    threat, clean = threat_of("uga" if paired else "rdga", victim.graph), victim.graph.adj.to_dense()
    for i, target in enumerate(targets):
        shares, matrix = torch.tensor(p[moves.owners == i], requires_grad=True), clean.clone()
        for share, move in zip(shares, moves[i], strict=True):
            for u, v in threat.changed_links(move):
                matrix[u, v] += (1 - 2 * clean[u, v]) * share
        logits = victim.defense(victim.model.encoding, Adjacency.from_dense(matrix))[target]
        (dense,) = torch.autograd.grad(logits[labels[i]] - logits[(labels[i] + 1) % 3], shares)
        np.testing.assert_allclose(slopes[moves.owners == i], dense, atol=1e-4)


def test_a_false_hops_is_noticed_and_costs_no_accuracy():
    graph, targets = random_graph(1, 400, 700), np.arange(16)
    defense = untrained("appnp", graph)
    defense.__class__ = type("Boastful", (type(defense),), {"hops": 1})
    victim, moves = Victim(defense, graph), mixed_moves(graph, targets, False)
    assert victim.notes == ["hops = 1 is false, so the whole graph was used"]
    np.testing.assert_allclose(victim.exact_logits(targets, moves), afresh(victim, targets, moves), atol=1e-5)


class Walk(Defense):
    hops = 1

    def encode(self, x):
        return x[:, :3]

    def forward(self, h, adj):
        return adj.with_self_loops().row_normalized() @ h


class Cached(Walk):
    first = None

    def forward(self, h, adj):
        self.first = self.first or adj
        return super().forward(h, self.first) + 0.01 * (adj @ h)


class Overwriting(Walk):
    hops = None

    def forward(self, h, adj):
        return super().forward(h.mul_(2), adj)


class Undefined(Walk):
    def forward(self, h, adj):
        return (adj @ h) / adj.row_sums()[:, None]


@pytest.mark.parametrize(("defense", "cause"), [(Cached, "cached graph"), (Undefined, "NaN")])
def test_a_defense_that_cannot_be_scored_fails_with_the_cause(defense, cause):
    with pytest.raises(MethodError, match=cause):
        Victim(defense(), random_graph(0))


def test_a_defense_that_writes_into_its_input_is_scored_right():
    victim, targets = Victim(Overwriting(), random_graph(0)), np.arange(8)
    moves = mixed_moves(victim.graph, targets, False)
    np.testing.assert_allclose(victim.exact_logits(targets, moves), afresh(victim, targets, moves), atol=1e-5)
