"""The kernels check no bounds, so nothing that a method passes may reach past an array."""

import numpy as np
import pytest
import torch
from graphs import random_graph, threat_of, victim_of

from robench.graph.fields import WHOLE, FieldBuilder
from robench.graph.moves import Moves
from robench.graph.similarity import jaccard
from robench.graph.tape import Tape


@pytest.mark.parametrize(
    ("targets", "lists"),
    [([2], [[(7, 7)]]), ([2], [[(30, 2)]]), ([2], [[(3, -1)]]), ([30], [[]]), ([2, 3], [[]])],
)
def test_impossible_trials_are_refused(targets, lists):
    with pytest.raises(ValueError, match=r"loops|not among"):
        victim_of("gcn", random_graph(0)).search_logits(np.array(targets), Moves.of(lists))


def test_a_very_long_list_of_moves_has_room_in_a_used_builder():
    graph = random_graph(0, 400, 50)
    builder, pairs = FieldBuilder(graph.pattern, Tape()), np.argwhere(~np.eye(400, dtype=bool))
    for count in 20_000, 2**17 + 1:  # the second needs 2**19 buckets
        (field,) = builder.build(WHOLE, np.array([0]), Moves.of([pairs[:count]]), applied=False)
    assert builder._scratch.shape[1] >= 2**19
    assert (field.pattern.cols[field.slots] == pairs[:count, 1]).all()


def test_a_threat_broadcasts_one_target_over_many_sources():
    threat, sources = threat_of("link-spam:owned=3+7", random_graph(0)), np.arange(30)
    targets = np.full(30, 2)
    assert (threat.allows(2, sources, 2) == threat.allows(targets, sources, targets)).all()
    with pytest.raises(ValueError, match="not among"):
        threat.allows(targets, sources + 1, targets)


def test_jaccard_refuses_the_features_of_a_smaller_graph():
    with pytest.raises(ValueError, match="one row of features a node"):
        random_graph(0, 60).adj.pairwise(jaccard, random_graph(0).x)


def test_scaling_takes_a_column_but_no_matrix():
    adj, scale = random_graph(0).adj, torch.arange(30.0)
    assert torch.equal(adj.scaled(scale[:, None]).values, adj.scaled(scale).values)
    with pytest.raises(ValueError, match="one value for each"):
        adj.scaled(torch.ones(30, 2))
