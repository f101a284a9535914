"""How alike the features of two nodes are, for `Adjacency.pairwise`."""

import numpy as np
import torch
from torch import Tensor

from robench.arrays import Floats, Ints
from robench.graph.features import to_scipy
from robench.graph.kernels import index, kernel
from robench.graph.ops import array


def jaccard(x: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
    """For each pair of nodes: the features that both have, over those that either has, or else 0."""
    csr = to_scipy(x)
    ends = np.stack([array(rows), array(cols)])
    if ends.size and (ends.min() < 0 or ends.max() >= csr.shape[0]):
        raise ValueError("jaccard needs one row of features a node: pass them through `encode`")
    shares = _jaccard(csr.indptr, csr.indices, csr.data, csr.shape[1], *ends)
    return torch.from_numpy(shares).to(rows.device)


def cosine(x: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
    """For each pair of nodes: the cosine of their features, or 0 if either has none."""
    csr = to_scipy(x)
    ends = np.stack([array(rows), array(cols)])
    if ends.size and (ends.min() < 0 or ends.max() >= csr.shape[0]):
        raise ValueError("cosine needs one row of features a node: pass them through `encode`")
    return torch.from_numpy(_cosine(csr.indptr, csr.indices, csr.data, csr.shape[1], *ends)).to(rows.device)


@kernel
def _cosine(ptr: Ints, features: Ints, data: Floats, width: int, rows: Ints, cols: Ints) -> Floats:
    """Fastest when the pairs of one row come together, as its features are then laid out only once."""
    out, laid_out = np.zeros(len(rows), data.dtype), np.zeros(width, data.dtype)
    marked, own = -1, 0.0
    for pair in range(len(rows)):
        u, v = rows[pair], cols[pair]
        if u != marked:
            if marked >= 0:
                for at in range(index(ptr[marked]), index(ptr[marked + 1])):
                    laid_out[index(features[at])] = 0
            marked, own = u, 0.0
            for at in range(index(ptr[u]), index(ptr[u + 1])):
                laid_out[index(features[at])] = data[at]
                own += data[at] * data[at]
        theirs = shared = 0.0
        for at in range(index(ptr[v]), index(ptr[v + 1])):
            theirs += data[at] * data[at]
            shared += data[at] * laid_out[index(features[at])]
        if shared:
            out[pair] = shared / np.sqrt(own * theirs)
    return out


@kernel
def _jaccard(ptr: Ints, features: Ints, data: Floats, width: int, rows: Ints, cols: Ints) -> Floats:
    """Fastest when the pairs of one row come together, as its features are then marked only once."""
    out = np.zeros(len(rows), np.float64)
    holder = np.full(width, -1, np.int64)
    marked, own = -1, 0
    for pair in range(len(rows)):
        u, v = rows[pair], cols[pair]
        if u != marked:
            marked, own = u, 0
            for at in range(ptr[u], ptr[u + 1]):
                if data[at] != 0:
                    holder[features[at]] = u
                    own += 1
        theirs = shared = 0
        for at in range(ptr[v], ptr[v + 1]):
            present = data[index(at)] != 0
            theirs += present
            shared += present & (holder[index(features[index(at)])] == u)
        if shared:
            out[pair] = shared / (own + theirs - shared)
    return out
