import numpy as np
import pytest
import scipy.sparse as sp
import torch

from robench import Graph
from robench.core.registry import resolve

NODES, FEATURES, CLASSES = 12, 9, 3


@pytest.fixture(params=[0, 1])
def links(request):
    """Asymmetric, with an isolated node (0), a sink (1), a source (2) and a reciprocal pair (3, 4)."""
    a = torch.rand(NODES, NODES, generator=torch.Generator().manual_seed(request.param)) < 0.2
    a[0] = a[:, 0] = a[1] = a[:, 2] = False
    a[3, 4] = a[4, 3] = a[2, 1] = a[2, 5] = True
    return a.double().fill_diagonal_(0)


@pytest.fixture
def x():
    """Sparse, with an empty row and some negative entries."""
    rng = np.random.default_rng(0)
    values = rng.uniform(-0.3, 1.5, (NODES, FEATURES)) * (rng.random((NODES, FEATURES)) < 0.4)
    values[6] = 0
    return torch.tensor(values)


@pytest.fixture
def graph(links, x):
    features = sp.csr_array(x.float().numpy())
    return Graph(links.nonzero().numpy(), features, np.arange(NODES) % CLASSES, range(CLASSES))


@pytest.fixture
def build():
    """A defense in float64 and evaluation mode, with random weights and biases."""

    def build(spec):
        model = resolve("defense", spec).with_defaults({"hidden": 6}).build(FEATURES, CLASSES).double()
        generator = torch.Generator().manual_seed(0)
        for parameter in model.parameters():
            parameter.data.normal_(0.05, 0.6, generator=generator)
        return model.eval()

    return build
