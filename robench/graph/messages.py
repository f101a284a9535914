"""Differentiable operations on tensors with one short row an entry, where torch's own are slow on the CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

from robench.arrays import Floats, Ints
from robench.graph.kernels import index, kernel
from robench.graph.ops import array, compiled
from robench.graph.pattern import Pattern


def differences(pattern: Pattern, dense: Tensor) -> Tensor:
    if compiled(dense):
        return _Differences.apply(pattern, dense)
    return dense.index_select(0, pattern.row_index) - dense.index_select(0, pattern.col_index)


def clip_rows(messages: Tensor, length: float) -> Tensor:
    """Each row, shortened to `length` if its ℓ₂ norm is greater."""
    if length == 0:
        return messages * 0
    if compiled(messages):
        return _ClipRows.apply(messages, length)
    return messages * (length * messages.square().sum(1, keepdim=True).clamp(min=length**2).rsqrt())


class _Differences(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, dense: Tensor) -> Tensor:
        ctx.pattern = pattern
        return torch.from_numpy(_differences(pattern.rows, pattern.cols, array(dense)))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        pattern = ctx.pattern
        return None, torch.from_numpy(_net_flows(pattern.rows, pattern.mirror, array(grad), pattern.size))


class _ClipRows(Function):
    @staticmethod
    def forward(ctx: Any, messages: Tensor, length: float) -> Tensor:
        ctx.length = length
        ctx.save_for_backward(messages)
        return torch.from_numpy(_clipped(array(messages), length))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (messages,) = ctx.saved_tensors
        return torch.from_numpy(_clip_gradient(array(messages), ctx.length, array(grad))), None


@kernel
def _differences(rows: Ints, cols: Ints, dense: Floats) -> Floats:
    out = np.empty((len(rows), dense.shape[1]), dense.dtype)
    for entry in range(len(rows)):
        u, v = index(rows[entry]), index(cols[entry])
        for k in range(dense.shape[1]):
            out[entry, k] = dense[u, k] - dense[v, k]
    return out


@kernel
def _net_flows(rows: Ints, mirror: Ints, flows: Floats, size: int) -> Floats:
    out = np.zeros((size, flows.shape[1]), flows.dtype)
    for entry in range(len(rows)):
        u, back = index(rows[entry]), index(mirror[entry])
        for k in range(flows.shape[1]):
            out[u, k] += flows[entry, k] - flows[back, k]
    return out


@kernel
def _clipped(messages: Floats, length: float) -> Floats:
    out = messages.copy()
    for entry in range(len(messages)):
        square = messages.dtype.type(0)
        for k in range(messages.shape[1]):
            square += messages[entry, k] * messages[entry, k]
        if square > length * length:
            factor = length / np.sqrt(square)
            for k in range(messages.shape[1]):
                out[entry, k] *= factor
    return out


@kernel
def _clip_gradient(messages: Floats, length: float, grad: Floats) -> Floats:
    out = grad.copy()
    for entry in range(len(messages)):
        square = along = messages.dtype.type(0)
        for k in range(messages.shape[1]):
            square += messages[entry, k] * messages[entry, k]
            along += messages[entry, k] * grad[entry, k]
        if square > length * length:
            factor = length / np.sqrt(square)
            for k in range(messages.shape[1]):
                out[entry, k] = factor * (grad[entry, k] - messages[entry, k] * along / square)
    return out
