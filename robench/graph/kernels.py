"""Compiled loops over CSR rows, for the CPU. `active` lists the rows to compute; the rest stay zero."""

import numpy as np
from numba import njit

from robench.arrays import Floats, Ints

# Sums may be reordered so that they vectorise, but NaN must still propagate.
kernel = njit(cache=True, fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")
_LONG_ROW = 400  # from here on, sorting finds a median faster than counting


@kernel
def gather(vector: Floats, index: Ints) -> Floats:
    out = np.empty(len(index), vector.dtype)
    for i in range(len(index)):
        out[i] = vector[np.uint32(index[i])]  # unsigned, to skip the test for a negative index
    return out


@kernel
def scatter(vector: Floats, index: Ints, size: int) -> Floats:
    out = np.zeros(size, vector.dtype)
    for i in range(len(index)):
        out[np.uint32(index[i])] += vector[i]
    return out


@kernel
def product(ptr: Ints, cols: Ints, active: Ints, values: Floats, dense: Floats) -> Floats:
    out = np.zeros((len(ptr) - 1, dense.shape[1]), dense.dtype)
    for row in active:
        total = out[row]
        for entry in range(ptr[row], ptr[row + 1]):
            weight = values[entry]
            if weight != 0:
                term = dense[cols[entry]]
                for k in range(len(total)):
                    total[k] += weight * term[k]
    return out


@kernel
def transposed_product(
    ptr: Ints, cols: Ints, active: Ints, values: Floats, dense: Floats, size: int
) -> Floats:
    out = np.zeros((size, dense.shape[1]), dense.dtype)
    for row in active:
        term = dense[row]
        if not _any(term):
            continue
        for entry in range(ptr[row], ptr[row + 1]):
            weight = values[entry]
            if weight != 0:
                total = out[cols[entry]]
                for k in range(len(total)):
                    total[k] += weight * term[k]
    return out


@kernel
def sampled_product(ptr: Ints, cols: Ints, active: Ints, left: Floats, right: Floats) -> Floats:
    """left[row] · right[col] for each entry."""
    out = np.zeros(len(cols), left.dtype)
    zero = left.dtype.type(0)
    for row in active:
        a = left[row]
        if not _any(a):
            continue
        for entry in range(ptr[row], ptr[row + 1]):
            b, total = right[cols[entry]], zero
            for k in range(len(a)):
                total += a[k] * b[k]
            out[entry] = total
    return out


@kernel
def _any(row: Floats) -> bool:
    """Most rows of a gradient are zero, as a loss reads few nodes."""
    count = 0
    for k in range(len(row)):
        count += row[k] != 0
    return count > 0


@kernel
def distances(ptr: Ints, cols: Ints, active: Ints, left: Floats, right: Floats) -> Floats:
    """‖left[row] − right[col]‖ for each entry, kept off zero so that it has a gradient."""
    out = np.full(len(cols), 1e-6, left.dtype)
    floor = left.dtype.type(1e-12)
    for row in active:
        a = left[row]
        for entry in range(ptr[row], ptr[row + 1]):
            b, total = right[cols[entry]], floor
            for k in range(len(a)):
                total += (a[k] - b[k]) * (a[k] - b[k])
            out[entry] = np.sqrt(total)
    return out


@kernel
def distance_gradients(
    ptr: Ints, cols: Ints, active: Ints, left: Floats, right: Floats, scale: Floats
) -> tuple[Floats, Floats]:
    to_left, to_right = np.zeros_like(left), np.zeros_like(right)
    for row in active:
        a, to_a = left[row], to_left[row]
        for entry in range(ptr[row], ptr[row + 1]):
            factor = scale[entry]
            if factor != 0:
                b, to_b = right[cols[entry]], to_right[cols[entry]]
                for k in range(len(a)):
                    pull = factor * (a[k] - b[k])
                    to_a[k] += pull
                    to_b[k] -= pull
    return to_left, to_right


@kernel
def median_sources(ptr: Ints, cols: Ints, active: Ints, values: Floats, dense: Floats) -> Ints:
    """For each row and column of `dense`, the node that holds the row's weighted median; −1 if it is empty.

    The median is the least value whose cumulative weight reaches half. Counting the weight at or below
    each value is quadratic, but it has no branches and runs across all columns at once.
    """
    width = dense.shape[1]
    out = np.full((len(ptr) - 1, width), -1, np.int64)
    below, least = np.empty(width, dense.dtype), np.empty(width, dense.dtype)
    zero = dense.dtype.type(0)
    for row in active:
        start, end = ptr[row], ptr[row + 1]
        half = dense.dtype.type(values[start:end].sum() * (0.5 - 1e-5))
        found = out[row]
        if end - start > _LONG_ROW and half > 0:
            _sorted_median(cols[start:end], values[start:end], dense, half, found)
            continue
        least[:] = np.inf
        for entry in range(start, end):
            if values[entry] <= 0:
                continue
            node = cols[entry]
            own = dense[node]
            below[:] = 0
            for other in range(start, end):
                weight, theirs = values[other], dense[cols[other]]
                if weight > 0:
                    for k in range(width):
                        below[k] += weight if theirs[k] <= own[k] else zero
            for k in range(width):
                better = (below[k] >= half) & (own[k] < least[k])
                least[k] = own[k] if better else least[k]
                found[k] = node if better else found[k]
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


@kernel
def outside_share(
    ptr: Ints,
    partial: Ints,
    nodes: Ints,
    origin: Ints,
    values: Floats,
    at: Ints,
    terms: Floats,
    totals: Floats,
) -> Floats:
    """For each partial row of a subgraph: its total on the whole graph, less what its own entries gave."""
    out = np.empty((len(partial), totals.shape[1]), totals.dtype)
    for i, row in enumerate(partial):
        rest, total = out[i], totals[nodes[row]]
        for k in range(len(rest)):
            rest[k] = total[k]
        for entry in range(ptr[row], ptr[row + 1]):
            source = origin[entry]
            if source >= 0:
                weight, term = values[source], terms[at[source]]
                for k in range(len(rest)):
                    rest[k] -= weight * term[k]
    return out
