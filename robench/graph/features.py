"""Sparse features that pass for a dense tensor, so that any model gets the fast product unchanged."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map_only

from robench.arrays import Floats, Ints
from robench.graph import kernels, ops


@dataclass(frozen=True, eq=False)
class _Matrix:
    """A CSR matrix, or a selection of its rows that is made only when it is used.

    `twin` has the same positions with other values, and lends its transposed layout.
    """

    csr: sp.csr_array
    selection: Ints | None = None
    twin: _Matrix | None = None

    @cached_property
    def selected(self) -> sp.csr_array:
        return self.csr if self.selection is None else self.csr[self.selection]

    @cached_property
    def transposed_positions(self) -> sp.csc_array:
        if self.twin:
            return self.twin.transposed_positions
        csr = self.selected
        return sp.csr_array((np.arange(csr.nnz, dtype=np.int32), csr.indices, csr.indptr), csr.shape).tocsc()

    @property
    def shape(self) -> tuple[int, int]:
        return self.csr.shape[0] if self.selection is None else len(self.selection), self.csr.shape[1]

    def take(self, rows: Ints) -> _Matrix:
        return _Matrix(self.csr, rows if self.selection is None else self.selection[rows])


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: _Matrix, dense: Tensor) -> Tensor:
        ctx.matrix, csr = matrix, matrix.selected
        return ops.csr_product(csr.indptr, csr.indices, torch.from_numpy(csr.data), dense)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        csc = ctx.matrix.transposed_positions
        values = torch.from_numpy(kernels.gather(ctx.matrix.selected.data, csc.data))
        return None, ops.csr_product(csc.indptr, csc.indices, values, grad)


class SparseFeatures(Tensor):
    """Linear layers, products, dropout, abs and row selection keep it sparse. All else makes it dense."""

    matrix: _Matrix
    dense: Tensor | None

    @staticmethod
    def __new__(cls, matrix: _Matrix) -> SparseFeatures:
        features = Tensor._make_wrapper_subclass(cls, matrix.shape, dtype=torch.float32)
        features.matrix, features.dense = matrix, None
        return features

    def densified(self) -> Tensor:
        if self.dense is None:
            with torch.inference_mode(False):
                self.dense = torch.from_numpy(self.matrix.selected.toarray())
        return self.dense

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _METADATA:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        # Once the dense copy was changed in place, it is the only true one.
        if func in _SPARSE and args and isinstance(args[0], cls) and not edits(args[0]):
            result = _SPARSE[func](*args, **kwargs)
            if result is not None:
                return result
        return cls.__torch_dispatch__(func, types, args, kwargs)

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        args, kwargs = tree_map_only(cls, cls.densified, (args, kwargs or {}))
        return func(*args, **kwargs)


def as_tensor(features: Floats | sp.csr_array, device: str = "cpu") -> Tensor:
    """A tensor that shares nothing that a model could change with `features`."""
    if isinstance(features, np.ndarray):
        return torch.tensor(features, device=device)
    sparse = SparseFeatures(_Matrix(features.copy()))
    return sparse if device == "cpu" else sparse.densified().to(device)


def as_dense(x: Tensor) -> Tensor:
    return x.densified() if isinstance(x, SparseFeatures) else x.to_dense()


def to_scipy(x: Tensor) -> sp.csr_array:
    """`x` as a CSR array, without ever making sparse features dense. Do not change it in place."""
    if isinstance(x, SparseFeatures) and not edits(x):
        return x.matrix.selected
    return sp.csr_array(ops.array(as_dense(x)))


def edits(x: Tensor) -> int:
    """How often `x` was changed in place."""
    if isinstance(x, SparseFeatures):
        return 0 if x.dense is None else x.dense._version
    return x._version


def unshared(x: Tensor) -> Tensor:
    """A copy that may be changed in place. Sparse features stay sparse until then."""
    return SparseFeatures(x.matrix) if isinstance(x, SparseFeatures) and not edits(x) else x.clone()


def _product(x: SparseFeatures, dense: Tensor) -> Tensor | None:
    if dense.dim() != 2 or dense.dtype != torch.float32 or len(dense) != x.matrix.shape[1]:
        return None
    matrix = x.matrix
    if matrix.selection is None or len(matrix.selection) < matrix.csr.shape[0]:
        return _Product.apply(matrix, as_dense(dense))
    # Batched receptive fields repeat nodes: multiply each one once.
    return _Product.apply(_Matrix(matrix.csr), as_dense(dense)).index_select(
        0, torch.from_numpy(matrix.selection)
    )


def _linear(x: SparseFeatures, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
    result = _product(x, weight.t())
    return result if bias is None or result is None else result + bias


def _dropout(x: SparseFeatures, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    if not training or p == 0:
        return x
    csr = x.matrix.selected
    kept = ops.dropout(torch.from_numpy(csr.data), p).numpy()
    return SparseFeatures(_Matrix(sp.csr_array((kept, csr.indices, csr.indptr), csr.shape), twin=x.matrix))


def _index_select(x: SparseFeatures, dim: int, index: Tensor) -> Tensor | None:
    return SparseFeatures(x.matrix.take(index.numpy())) if dim == 0 else None


def _abs(x: SparseFeatures) -> Tensor:
    csr = x.matrix.selected
    sizes = sp.csr_array((np.abs(csr.data), csr.indices, csr.indptr), csr.shape)
    return SparseFeatures(_Matrix(sizes, twin=x.matrix))


def _unchanged(x: SparseFeatures) -> Tensor:
    return x


_SPARSE: dict[Any, Callable[..., Tensor | None]] = {
    functional.linear: _linear,
    functional.dropout: _dropout,
    **dict.fromkeys([torch.abs, Tensor.abs], _abs),
    **dict.fromkeys([torch.matmul, torch.mm, Tensor.matmul, Tensor.__matmul__, Tensor.mm], _product),
    **dict.fromkeys([torch.index_select, Tensor.index_select], _index_select),
    **dict.fromkeys([Tensor.float, Tensor.detach, Tensor.contiguous, Tensor.cpu], _unchanged),
}
_PROPERTIES = "shape", "ndim", "dtype", "device", "layout", "is_sparse", "is_cpu", "is_cuda", "requires_grad"
_METADATA = {
    *(getattr(Tensor, name).__get__ for name in _PROPERTIES),
    *(Tensor.size, Tensor.dim, Tensor.numel, Tensor.__len__, Tensor.is_floating_point),
}
