"""The compiled kernels that defenses use, against the torch code that other devices run."""

import torch
from torch.testing import assert_close

from robench import Adjacency
from robench.graph import messages
from robench.graph.similarity import jaccard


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
