"""The compiled kernels that defenses use, against the torch code that other devices run."""

import pytest
import torch
from torch.testing import assert_close

from robench import Adjacency
from robench.graph import attention, messages
from robench.graph.similarity import cosine, jaccard


def test_clipped_differences(x, links, monkeypatch):
    def value_and_gradient():
        clipped = messages.clip_rows(Adjacency.from_dense(links).differences(x.requires_grad_()), 1.5)
        return clipped, torch.autograd.grad(clipped.sin().sum(), x)

    fused = value_and_gradient()
    monkeypatch.setattr(messages, "compiled", lambda tensor: False)
    assert_close(fused, value_and_gradient())
    assert_close(fused[0].norm(dim=1).max().item(), 1.5)


def test_jaccard_of_pairs_in_any_order():
    x = torch.tensor([[1.0, -2, 0, 0], [0, 3, 1, 1], [0, 0, 0, 0]])
    rows, cols = torch.tensor([[0, 1, 0, 2, 0, 2], [1, 0, 0, 2, 1, 1]])
    assert jaccard(x, rows, cols).tolist() == [0.25, 0.25, 1, 0, 0.25, 0]


def test_cosine_of_pairs_in_any_order(x):
    rows, cols = torch.randint(len(x), (2, 200), generator=torch.Generator().manual_seed(0))
    assert_close(cosine(x, rows, cols), torch.cosine_similarity(x[rows], x[cols]))


def test_attention(x, links, monkeypatch):
    def value_and_gradients():
        adj = Adjacency.from_dense(links.requires_grad_(), torch.ones_like(links, dtype=bool))
        weights = adj.sums(x.requires_grad_()[:, :3], x[:, 3:6]) + adj.dots(x, x.cos())[:, None]
        product = adj.head_product(weights, x)
        return product, torch.autograd.grad(product.sin().sum(), (x, links))

    fused = value_and_gradients()
    monkeypatch.setattr(attention, "compiled", lambda tensor: False)
    assert_close(fused, value_and_gradients())


def test_neighbour_max_skips_padding_and_is_zero_in_an_empty_row(x, links):
    expected = torch.where(links[..., None] > 0, x - 1, -torch.inf).amax(1).nan_to_num(neginf=0)
    assert_close(Adjacency.from_dense(links).neighbour_max(x - 1), expected)


def test_shapes_that_a_kernel_would_overrun_are_refused(x, links):
    adj = Adjacency.from_dense(links)
    weights = adj.sums(x[:, :3], x[:, :3])
    for method, arguments, complaint in (
        (adj.sums, (x, x[:, :3]), "one shape"),
        (adj.dots, (x[1:], x[1:]), "nodes"),
        (adj.neighbour_max, (x[1:],), "nodes"),
        (adj.head_product, (weights[1:], x), "entries"),
        (adj.head_product, (weights, x[:, 1:]), "heads"),
        (adj.head_product, (weights, x[1:]), "nodes"),
    ):
        with pytest.raises(ValueError, match=complaint):
            method(*arguments)
