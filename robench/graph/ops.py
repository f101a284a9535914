"""Differentiable operations on a CSR pattern: compiled kernels on the CPU, torch's own elsewhere."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

from robench.arrays import Ints
from robench.graph import kernels
from robench.graph.pattern import Pattern


def array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


def compiled(tensor: Tensor) -> bool:
    return tensor.is_cpu


def csr_product(ptr: Ints, cols: Ints, values: Tensor, dense: Tensor) -> Tensor:
    """On the CPU, without gradients."""
    return _bags(torch.from_numpy(ptr), torch.from_numpy(cols), values.detach(), dense.detach())


def _bags(starts: Tensor, cols: Tensor, values: Tensor, dense: Tensor) -> Tensor:
    """An embedding bag is a CSR product, and much faster than torch's sparse one."""
    table, weights = dense.contiguous(), values.contiguous()
    return torch.embedding_bag(table, cols, starts, False, 0, False, weights, True)[0]


class _Product(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(values, dense)
        return csr_product(pattern.ptr, pattern.cols, values, dense)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        (values, dense), pattern = ctx.saved_tensors, ctx.pattern
        to_values = to_dense = None
        if ctx.needs_input_grad[1]:
            pulls = kernels.sampled_product(
                pattern.ptr, pattern.cols, pattern.active, array(grad), array(dense)
            )
            to_values = torch.from_numpy(pulls)
        if ctx.needs_input_grad[2]:
            mirrored = torch.from_numpy(kernels.gather(array(values), pattern.mirror))
            to_dense = csr_product(pattern.ptr, pattern.cols, mirrored, grad)
        return None, to_values, to_dense


class _WeightedSum(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, messages: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(values, messages)
        return csr_product(pattern.ptr, np.arange(len(values), dtype=np.int32), values, messages)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        (values, messages), pattern = ctx.saved_tensors, ctx.pattern
        own = np.arange(len(values) + 1, dtype=np.int32)
        to_values = to_messages = None
        if ctx.needs_input_grad[1]:
            pulls = kernels.sampled_product(
                pattern.ptr, own[:-1], pattern.active, array(grad), array(messages)
            )
            to_values = torch.from_numpy(pulls)
        if ctx.needs_input_grad[2]:
            to_messages = csr_product(own, pattern.rows, values, grad)
        return None, to_values, to_messages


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
    return _sum_by_row(pattern, values)


def _sum_by_row(pattern: Pattern, by_entry: Tensor) -> Tensor:
    """Unlike `index_add`, this is repeatable on a GPU without sorting."""
    sums = torch.segment_reduce(by_entry, "sum", offsets=pattern.row_starts, unsafe=True)
    return sums.clone()  # its gradient reads its result, which a model may change in place


def weighted_sum(pattern: Pattern, values: Tensor, messages: Tensor) -> Tensor:
    if compiled(messages):
        return _WeightedSum.apply(pattern, values, messages)
    return _sum_by_row(pattern, values[:, None] * messages)


def product(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    if compiled(dense):
        return _Product.apply(pattern, values, dense)
    return _bags(pattern.row_starts, pattern.col_index, values, dense)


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
