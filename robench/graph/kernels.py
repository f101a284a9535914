"""Compiled loops over CSR rows, for the CPU. `active` lists the rows to compute; the rest stay zero."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import njit

from robench.arrays import Floats, Ints

# Sums may be reordered so that they vectorise, but NaN must still propagate.
_compile = njit(cache=True, fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")
kernel = cast(Callable[[Callable[..., Any]], Callable[..., Any]], _compile)
# Unsigned subscripts skip the test for negative ones, and unlike row slices cost no reference counting.
index = np.uint64
_LONG_ROW = 400  # from here on, sorting finds a median faster than counting


@kernel
def gather(vector: Floats, at: Ints) -> Floats:
    out = np.empty(len(at), vector.dtype)
    for i in range(len(at)):
        out[i] = vector[index(at[i])]
    return out


@kernel
def scatter(vector: Floats, at: Ints, size: int) -> Floats:
    out = np.zeros(size, vector.dtype)
    for i in range(len(at)):
        out[index(at[i])] += vector[i]
    return out


@kernel
def sampled_product(ptr: Ints, cols: Ints, active: Ints, left: Floats, right: Floats) -> Floats:
    """left[row] · right[col] for each entry."""
    out, width, zero = np.zeros(len(cols), left.dtype), index(left.shape[1]), left.dtype.type(0)
    for i in active:
        row, filled = index(i), np.int32(0)
        for k in range(width):
            filled |= left[row, k] != 0
        if not filled:  # as most rows of a gradient are, since a loss reads few nodes
            continue
        for entry in range(index(ptr[i]), index(ptr[i + 1])):
            col, total = index(cols[entry]), zero
            for k in range(width):
                total += left[row, k] * right[col, k]
            out[entry] = total
    return out


@kernel
def distances(ptr: Ints, cols: Ints, active: Ints, left: Floats, right: Floats) -> Floats:
    """‖left[row] − right[col]‖ for each entry, kept off zero so that it has a gradient."""
    out, width, floor = np.full(len(cols), 1e-6, left.dtype), index(left.shape[1]), left.dtype.type(1e-12)
    for i in active:
        for entry in range(index(ptr[i]), index(ptr[i + 1])):
            row, col, total = index(i), index(cols[entry]), floor
            for k in range(width):
                gap = left[row, k] - right[col, k]
                total += gap * gap
            out[entry] = np.sqrt(total)
    return out


@kernel
def distance_gradients(
    ptr: Ints, cols: Ints, active: Ints, left: Floats, right: Floats, scale: Floats
) -> tuple[Floats, Floats]:
    to_left, to_right, width = np.zeros_like(left), np.zeros_like(right), index(left.shape[1])
    for i in active:
        for entry in range(index(ptr[i]), index(ptr[i + 1])):
            row, col, factor = index(i), index(cols[entry]), scale[entry]
            if factor != 0:
                for k in range(width):
                    pull = factor * (left[row, k] - right[col, k])
                    to_left[row, k] += pull
                    to_right[col, k] -= pull
    return to_left, to_right


@kernel
def median_sources(ptr: Ints, cols: Ints, active: Ints, values: Floats, dense: Floats) -> Ints:
    """For each row and column of `dense`, the node that holds the row's weighted median; −1 if it is empty.

    The median is the least value whose cumulative weight reaches half. Counting the weight at or below
    each value is quadratic, but it has no branches and runs across all columns at once.
    """
    out = np.full((len(ptr) - 1, dense.shape[1]), -1, np.int64)
    below, least = np.empty(dense.shape[1], dense.dtype), np.empty(dense.shape[1], dense.dtype)
    width, zero = index(dense.shape[1]), dense.dtype.type(0)
    for i in active:
        row, start, end, mass = index(i), index(ptr[i]), index(ptr[i + 1]), 0.0
        for entry in range(start, end):
            mass += values[entry]
        half = dense.dtype.type(mass * (0.5 - 1e-5))
        if end - start > _LONG_ROW and half > 0:
            _sorted_median(cols[start:end], values[start:end], dense, half, out[row])
            continue
        for k in range(width):
            least[k] = np.inf
        for entry in range(start, end):
            if values[entry] <= 0:
                continue
            node = index(cols[entry])
            for k in range(width):
                below[k] = 0
            for other in range(start, end):
                weight, rival = values[other], index(cols[other])
                if weight > 0:
                    for k in range(width):
                        below[k] += weight if dense[rival, k] <= dense[node, k] else zero
            for k in range(width):
                better = (below[k] >= half) & (dense[node, k] < least[k])
                least[k] = dense[node, k] if better else least[k]
                out[row, k] = cols[entry] if better else out[row, k]
    return out


@kernel
def _sorted_median(nodes: Ints, weights: Floats, dense: Floats, half: float, found: Ints) -> None:
    for k in range(len(found)):
        reached = 0.0
        for i in np.argsort(dense[:, k][nodes]):
            reached += weights[i]
            if reached >= half:
                found[k] = nodes[i]
                break
