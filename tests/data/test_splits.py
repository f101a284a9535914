"""Splits, targets and the training graph."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from robench import UsageError, from_arrays, load_dataset
from robench.data.splits import choose_targets, make_split, moved_to_test, target_pool, training_graph


@pytest.fixture(scope="module")
def graph():
    return load_dataset("synthetic:nodes=1500").graph


def labelled(labels, **more):
    return from_arrays([[0, 1]], np.ones((len(labels), 1)), labels, **more).graph


def test_per_class_sizes(graph):
    split = make_split(graph, "per-class", 0, 0)
    assert np.bincount(graph.labels[split.train]).tolist() == [20] * 7
    assert (len(split.val), len(split.test)) == (500, 860)


def test_ratio_is_stratified(graph):
    split = make_split(graph, "ratio", 0, 0)
    for part in (split.train, split.val):
        np.testing.assert_allclose(np.bincount(graph.labels[part]), np.bincount(graph.labels) / 10, atol=0.5)


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.lists(st.integers(1, 30), min_size=2, max_size=5), st.sampled_from(["ratio", "per-class"]))
def test_splits_partition_the_labelled_nodes_and_train_on_every_class(sizes, kind):
    graph = labelled(np.repeat(np.arange(-1, len(sizes)), [*sizes, 600]))
    split = make_split(graph, kind, 0, 0)
    assert sorted([*split.train, *split.val, *split.test]) == np.flatnonzero(graph.labels >= 0).tolist()
    assert set(graph.labels[split.train]) == set(range(len(sizes)))


def test_splits_follow_from_the_seed_and_index(graph):
    trains = [tuple(make_split(graph, "ratio", *key).train) for key in [(0, 0), (0, 0), (0, 1), (1, 0)]]
    assert trains[0] == trains[1]
    assert len(set(trains)) == 3


@pytest.mark.parametrize(
    ("kind", "own", "message"),
    [
        ("per-class", {}, "too small for the per-class split"),
        ("ratio", {}, "too small for the ratio split"),
        ("own", {}, "no split of its own"),
        ("own", {"train": [0, 1], "val": [2]}, "too few labelled test nodes"),
        ("random", {}, "Unknown split"),
    ],
)
def test_a_split_that_cannot_be_made(kind, own, message):
    with pytest.raises(UsageError, match=message):
        make_split(labelled([0, 0, 1, 1], **own), kind, 0, 0)


def test_an_own_split_without_validation_nodes_borrows_them_from_training():
    split = make_split(labelled([0, 1] * 6, train=range(10), test=[10, 11]), "own", 0, 0)
    assert (len(split.val), sorted([*split.train, *split.val]), list(split.test)) == (
        2,
        [*range(10)],
        [10, 11],
    )


def test_targets_come_from_the_pool_and_go_further_only_when_transductive(graph):
    split = make_split(graph, "per-class", 0, 0)
    pool = target_pool(split, 0, 0).tolist()
    assert len(pool) == 86
    assert choose_targets(graph, split, "inductive", 0, 0, 20).tolist() == pool[:20]
    assert choose_targets(graph, split, "inductive", 0, 0, 10_000).tolist() == pool
    everyone = choose_targets(graph, split, "transductive", 0, 0, 10_000).tolist()
    assert (everyone[:86], sorted(everyone)) == (pool, split.test.tolist())


@pytest.mark.parametrize(("nodes", "size"), [(10, 6), (100, 20)])
def test_a_small_graph_has_a_pool_of_twenty_or_all_its_test_nodes(nodes, size):
    assert len(target_pool(make_split(labelled([0, 1] * (nodes // 2)), "ratio", 0, 0), 0, 0)) == size


def test_targets_by_id():
    graph = labelled([0, 1, 0, 1, 0, -1], node_names=["007", 7, *"cdef"], train=[0, 1], val=[2], test=[3, 4])
    split = make_split(graph, "own", 0, 0)
    targets = choose_targets(graph, split, "inductive", 0, 0, 1, ["e", "7", 7])
    assert targets.tolist() == [4, 1]
    moved = moved_to_test(split, targets)
    assert (moved.train.tolist(), moved.test.tolist()) == ([0], [1, 3, 4])
    for ids, message in [(["07"], "not a node"), (["f"], "no label"), ([], "empty")]:
        with pytest.raises(UsageError, match=message):
            choose_targets(graph, split, "inductive", 0, 0, 1, ids)
    with pytest.raises(UsageError, match="every validation node"):
        moved_to_test(split, np.array([2]))


@pytest.mark.parametrize("sparse", [True, False])
def test_training_sees_no_test_label_and_nothing_of_the_held_out_nodes(graph, sparse):
    if not sparse:
        graph = from_arrays(graph.links, np.ones((graph.num_nodes, 2)), graph.labels).graph
    split = make_split(graph, "ratio", 0, 0)
    pool, before = target_pool(split, 0, 0), sp.csr_array(graph.features).toarray()
    seen = training_graph(graph, split, pool)
    assert np.flatnonzero(seen.labels >= 0).tolist() == sorted([*split.train, *split.val])
    assert seen.links.tolist() == [link for link in graph.links.tolist() if set(pool).isdisjoint(link)]
    np.testing.assert_array_equal(sp.csr_array(graph.features).toarray(), before)
    before[pool] = 0
    np.testing.assert_array_equal(sp.csr_array(seen.features).toarray(), before)
    assert training_graph(graph, split, pool[:0]).links is graph.links
