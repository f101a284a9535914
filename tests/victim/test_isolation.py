"""What a method does to the arrays that it is given reaches no score and no other method."""

from dataclasses import replace
from operator import attrgetter

import numpy as np
import pytest
from graphs import random_graph, victim_of

from robench import Defense
from robench.core.training import fit
from robench.graph.graph import Split


@pytest.mark.parametrize(
    "name", ["logits", "predictions", "graph.links", "graph.labels", "graph.degrees", "graph.features.data"]
)
def test_an_attack_cannot_write_into_the_victim(name):
    with pytest.raises(ValueError, match="read-only"):
        attrgetter(name)(victim_of("gcn", random_graph(0)))[:] = 0


class Careless(Defense):
    def fit(self, graph, split):
        graph.features.data[:] = graph.links[:] = graph.labels[:] = split.train[:] = 0


def test_a_defense_may_change_what_it_is_fitted_on():
    graph, split = random_graph(0), Split(*np.arange(30).reshape(3, 10))
    fit(Careless, graph, split, 0)
    assert replace(graph).digest == random_graph(0).digest
    assert split.train.tolist() == list(range(10))
