"""Differentiable operations on a CSR pattern: compiled kernels on the CPU, torch's own elsewhere."""

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

from robench.arrays import Ints
from robench.graph import kernels
from robench.graph.pattern import Pattern


class Rows(Protocol):
    """The layout of a CSR matrix."""

    ptr: Ints
    cols: Ints
    active: Ints


def array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


def compiled(tensor: Tensor) -> bool:
    return tensor.is_cpu


class Product(Function):
    """(CSR matrix with these values) @ dense, on the CPU."""

    @staticmethod
    def forward(ctx: Any, layout: Rows, values: Tensor, dense: Tensor) -> Tensor:
        ctx.layout = layout.ptr, layout.cols, layout.active
        ctx.save_for_backward(values, dense)
        return torch.from_numpy(kernels.product(*ctx.layout, array(values), array(dense)))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        (values, dense), pull = map(array, ctx.saved_tensors), array(grad)
        to_values = to_dense = None
        if ctx.needs_input_grad[1]:
            to_values = torch.from_numpy(kernels.sampled_product(*ctx.layout, pull, dense))
        if ctx.needs_input_grad[2]:
            to_dense = torch.from_numpy(kernels.transposed_product(*ctx.layout, values, pull, len(dense)))
        return None, to_values, to_dense


class _Distances(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        ctx.layout = pattern.ptr, pattern.cols, pattern.active
        lengths = torch.from_numpy(kernels.distances(*ctx.layout, array(left), array(right)))
        ctx.save_for_backward(left, right, lengths)
        return lengths

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        left, right, lengths = ctx.saved_tensors
        pulls = kernels.distance_gradients(*ctx.layout, array(left), array(right), array(grad / lengths))
        return None, torch.from_numpy(pulls[0]), torch.from_numpy(pulls[1])


class _Gather(Function):
    """vector[index]. Torch's own is several times slower on vectors, above all backwards."""

    @staticmethod
    def forward(ctx: Any, vector: Tensor, index: Ints) -> Tensor:
        ctx.index, ctx.size = index, len(vector)
        return torch.from_numpy(kernels.gather(array(vector), index))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(kernels.scatter(array(grad), ctx.index, ctx.size)), None


class _Scatter(Function):
    @staticmethod
    def forward(ctx: Any, vector: Tensor, index: Ints, size: int) -> Tensor:
        ctx.index = index
        return torch.from_numpy(kernels.scatter(array(vector), index, size))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return torch.from_numpy(kernels.gather(array(grad), ctx.index)), None, None


def gather(vector: Tensor, index: Ints) -> Tensor:
    if compiled(vector):
        return _Gather.apply(vector, index)
    return vector.index_select(0, torch.as_tensor(index, device=vector.device))


def row_sums(pattern: Pattern, values: Tensor) -> Tensor:
    if compiled(values):
        return _Scatter.apply(values, pattern.rows, pattern.size)
    return values.new_zeros(pattern.size).index_add(0, pattern.row_index, values)


def weighted_sum(pattern: Pattern, values: Tensor, messages: Tensor) -> Tensor:
    if compiled(messages):
        own = np.arange(len(values), dtype=np.int32)
        layout = Pattern(pattern.ptr, pattern.rows, own, pattern.mirror, pattern.weights, pattern.active)
        return Product.apply(layout, values, messages)
    total = messages.new_zeros(pattern.size, messages.shape[1])
    return total.index_add(0, pattern.row_index, values[:, None] * messages)


def product(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    if compiled(dense):
        return Product.apply(pattern, values, dense)
    return weighted_sum(pattern, values, dense.index_select(0, pattern.col_index))


def distances(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    if compiled(left):
        return _Distances.apply(pattern, left, right)
    gaps = left.index_select(0, pattern.row_index) - right.index_select(0, pattern.col_index)
    return (gaps.square().sum(1) + 1e-12).sqrt()


def row_median(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    """Which node holds a median carries no gradient; its value does."""
    found = kernels.median_sources(pattern.ptr, pattern.cols, pattern.active, array(values), array(dense))
    filled = pattern.tensor(found[:, :1] >= 0)
    return dense.gather(0, pattern.tensor(np.maximum(found, 0, out=found))) * filled


def row_max(pattern: Pattern, values: Tensor, scores: Tensor) -> Tensor:
    present = np.where(array(values) > 0, array(scores), -np.inf)
    peaks = np.maximum.reduceat(present, pattern.ptr[:-1])
    return pattern.tensor(np.where(peaks == -np.inf, 0, peaks))


def dropout(x: Tensor, rate: float, training: bool = True) -> Tensor:
    """As torch's dropout, from its generator, but several times faster on the CPU: 16 random bits a value."""
    if not training or rate == 0:
        return x
    if type(x) is not Tensor or not compiled(x) or rate == 1:
        return torch.nn.functional.dropout(x, rate)
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(x.numel() // 4 + 1).view(np.uint16)
    kept = (bits[: x.numel()] >= round(rate * 2**16)) * np.float32(1 / (1 - rate))
    return x * torch.from_numpy(kept).view(x.shape)
