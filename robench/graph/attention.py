"""Differentiable operations for models that weigh each link by its two ends, with one column a head."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

from robench.arrays import Floats, Ints
from robench.graph import kernels
from robench.graph.kernels import index, kernel
from robench.graph.ops import array, compiled, csr_product, weighted_sum
from robench.graph.pattern import Pattern


def dots(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    if compiled(left):
        return _Dots.apply(pattern, left, right)
    return (left.index_select(0, pattern.row_index) * right.index_select(0, pattern.col_index)).sum(1)


def sums(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    if compiled(left):
        return _Sums.apply(pattern, left, right)
    return left.index_select(0, pattern.row_index) + right.index_select(0, pattern.col_index)


def neighbour_max(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    return pattern.tensor(_neighbour_max(pattern.ptr, pattern.cols, array(values), array(dense)))


def head_messages(pattern: Pattern, weights: Tensor, dense: Tensor) -> Tensor:
    """What `head_product` sums, one row an entry."""
    by_head = dense.index_select(0, pattern.col_index).unflatten(1, (weights.shape[1], -1))
    return (weights[..., None] * by_head).flatten(1)


def head_product(pattern: Pattern, values: Tensor, weights: Tensor, dense: Tensor) -> Tensor:
    if compiled(dense):
        return _HeadProduct.apply(pattern, values, weights, dense)
    return weighted_sum(pattern, values, head_messages(pattern, weights, dense))


class _Dots(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(left, right)
        layout = pattern.ptr, pattern.cols, pattern.active
        return torch.from_numpy(kernels.sampled_product(*layout, array(left), array(right)))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        pattern, (left, right) = ctx.pattern, ctx.saved_tensors
        mirrored = torch.from_numpy(kernels.gather(array(grad), pattern.mirror))
        layout = pattern.ptr, pattern.cols
        return None, csr_product(*layout, grad, right), csr_product(*layout, mirrored, left)


class _Sums(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        ctx.pattern = pattern
        return torch.from_numpy(_sums(pattern.rows, pattern.cols, array(left), array(right)))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        ptr, mirror, ones = ctx.pattern.ptr, ctx.pattern.mirror, grad.new_ones(len(grad))
        own = np.arange(len(grad), dtype=np.int32)
        return None, csr_product(ptr, own, ones, grad), csr_product(ptr, mirror, ones, grad)


class _HeadProduct(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, weights: Tensor, dense: Tensor) -> Tensor:
        ctx.layout = pattern.ptr, pattern.cols, pattern.active
        ctx.save_for_backward(values, weights, dense)
        return torch.from_numpy(_head_product(*ctx.layout, array(values), array(weights), array(dense)))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        pulls = _head_gradients(*ctx.layout, *map(array, ctx.saved_tensors), array(grad))
        return None, *map(torch.from_numpy, pulls)


@kernel
def _sums(rows: Ints, cols: Ints, left: Floats, right: Floats) -> Floats:
    out = np.empty((len(rows), left.shape[1]), left.dtype)
    for entry in range(len(rows)):
        u, v = index(rows[entry]), index(cols[entry])
        for k in range(left.shape[1]):
            out[entry, k] = left[u, k] + right[v, k]
    return out


@kernel
def _neighbour_max(ptr: Ints, cols: Ints, values: Floats, dense: Floats) -> Floats:
    out = np.zeros_like(dense)
    for row in range(len(dense)):
        first = True
        for entry in range(index(ptr[row]), index(ptr[row + 1])):
            if values[entry] > 0:
                col = index(cols[entry])
                for k in range(dense.shape[1]):
                    out[row, k] = dense[col, k] if first else max(out[row, k], dense[col, k])
                first = False
    return out


@kernel
def _head_product(
    ptr: Ints, cols: Ints, active: Ints, values: Floats, weights: Floats, dense: Floats
) -> Floats:
    out, heads = np.zeros_like(dense), index(weights.shape[1])
    width = index(dense.shape[1] // weights.shape[1])
    for i in active:
        for entry in range(index(ptr[i]), index(ptr[i + 1])):
            if values[entry] != 0:
                row, col = index(i), index(cols[entry])
                for head in range(heads):
                    weight = values[entry] * weights[entry, head]
                    for k in range(head * width, head * width + width):
                        out[row, k] += weight * dense[col, k]
    return out


@kernel
def _head_gradients(
    ptr: Ints, cols: Ints, active: Ints, values: Floats, weights: Floats, dense: Floats, grad: Floats
) -> tuple[Floats, Floats, Floats]:
    to_values, to_weights, to_dense = np.zeros_like(values), np.zeros_like(weights), np.zeros_like(dense)
    heads, width = index(weights.shape[1]), index(dense.shape[1] // weights.shape[1])
    for i in active:
        row, filled = index(i), np.int32(0)
        for k in range(heads * width):
            filled |= grad[row, k] != 0
        if not filled:  # as most rows are, since a loss reads few nodes
            continue
        for entry in range(index(ptr[i]), index(ptr[i + 1])):
            col = index(cols[entry])
            for head in range(heads):
                weight, along = values[entry] * weights[entry, head], dense.dtype.type(0)
                for k in range(head * width, head * width + width):
                    along += grad[row, k] * dense[col, k]
                    to_dense[col, k] += weight * grad[row, k]
                to_values[entry] += weights[entry, head] * along
                to_weights[entry, head] = values[entry] * along
    return to_values, to_weights, to_dense
