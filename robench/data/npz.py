"""NumPy files: the sparse `.npz` of a whole graph, in both spellings, and `.npy` features."""

import math
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
import scipy.sparse as sp
from numpy.lib import format as npy

from robench.data.assemble import assemble, links_of_matrix
from robench.data.dataset import Dataset
from robench.data.files import reading
from robench.data.limits import check_size
from robench.errors import UsageError


def read_npz(path: Path, *, names: bool = False) -> Dataset:
    """A graph from CSR parts. With `names`, nodes and classes go by `node_names` and `class_names`."""
    with reading(path), _open_archive(path) as archive:
        adjacency = _matrix(archive, "adj", columns="nodes", values="links")
        if adjacency is None:
            raise UsageError(f"{path} has no adjacency matrix: it lacks adj_data and adj_matrix.data.")
        features = _matrix(archive, "attr", columns="features", values="feature values")
        labels = _member(archive, "labels", "feature values")
        node_names = _names(archive, "node_names") if names else None
        class_names = _names(archive, "class_names") if names else None
    links, weights = links_of_matrix(path, adjacency, len(np.atleast_1d(labels)))
    if class_names is not None:
        if labels.dtype.kind not in "iu" or labels.max(initial=0) >= len(class_names):
            raise UsageError(f"{path} has labels that are not positions in its class_names.")
        labels = np.where(labels >= 0, np.array(class_names)[labels.clip(0)], "")
    return assemble(
        path, links, labels, features, weights=weights, node_names=node_names, classes=class_names
    )


def read_npy(path: Path) -> np.ndarray:
    """A feature matrix."""
    with reading(path), path.open("rb") as file:
        return _array(path, file, path.stat().st_size, "feature values")


def _open_archive(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        state = "is cut short, or is not an .npz file" if path.stat().st_size else "is empty"
        raise UsageError(f"{path} {state}.") from error


def _array(origin: object, file: IO[bytes], size: int, what: str) -> np.ndarray:
    """Read an array, once its header shows it to be plain data within the limit for `what`."""
    if not size:
        raise UsageError(f"{origin} is empty.")
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    try:
        shape, _, dtype = read_header(file)
    except (TokenError, SyntaxError, TypeError) as error:
        raise UsageError(f"{origin} has a damaged header.") from error
    if dtype.hasobject:
        raise UsageError(f"{origin} holds pickled objects, which are never loaded; save plain arrays.")
    count = math.prod(shape)
    check_size(origin, what, count)
    check_size(origin, "bytes", count * dtype.itemsize)
    if count * dtype.itemsize > size:
        raise UsageError(f"{origin} is cut short: it declares the shape {shape} but has {size:,} bytes.")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _has(archive: zipfile.ZipFile, key: str) -> bool:
    return f"{key}.npy" in archive.namelist()


def _member(archive: zipfile.ZipFile, key: str, what: str) -> np.ndarray:
    if not _has(archive, key):
        raise UsageError(f"{archive.filename} lacks the array {key!r}.")
    entry = archive.getinfo(f"{key}.npy")
    if entry.flag_bits & 1:
        raise UsageError(f"{archive.filename} is encrypted.")
    with archive.open(entry) as file:
        return _array(f"{archive.filename} ({key})", file, entry.file_size, what)


def _names(archive: zipfile.ZipFile, key: str) -> list[str] | None:
    if not _has(archive, key):
        return None
    return [name.strip() for name in _member(archive, key, "nodes").astype(str).ravel().tolist()]


def _matrix(
    archive: zipfile.ZipFile, name: str, columns: str, values: str
) -> sp.csr_array | np.ndarray | None:
    """The matrix stored as `NAME_data` and so on, as `NAME_matrix.data` and so on, or dense."""
    parts = ("shape", "indptr", "indices", "data")
    for prefix in (f"{name}_", f"{name}_matrix."):
        if any(_has(archive, prefix + part) for part in parts):
            break
    else:
        return (
            _member(archive, f"{name}_matrix", "feature values") if _has(archive, f"{name}_matrix") else None
        )
    origin = archive.filename
    shape = _member(archive, prefix + "shape", "nodes")
    if shape.shape != (2,) or shape.dtype.kind not in "iu" or shape.min() < 0:
        raise UsageError(f"{origin} has a damaged {prefix}shape: it must be two counts.")
    height, width = shape.tolist()
    check_size(origin, "nodes", height)
    check_size(origin, columns, width)
    indptr, indices, data = (_member(archive, prefix + part, values) for part in parts[1:])
    # SciPy trusts these arrays, and would cast them or read out of bounds.
    if not (
        indptr.dtype.kind in "iu"
        and (indices.dtype.kind in "iu" or not indices.size)
        and indptr.shape == (height + 1,)
        and indices.shape == data.shape == (indptr[-1],)
        and indptr[0] == 0
        and (indptr[1:] >= indptr[:-1]).all()
    ):
        raise UsageError(f"{origin} is damaged: {prefix}indptr, indices, data and shape do not fit together.")
    if (outside := indices[(indices < 0) | (indices >= width)]).size:
        unknown = (
            f"a link to the unknown node {outside[0]}" if columns == "nodes" else f"the column {outside[0]}"
        )
        raise UsageError(f"{origin} has {unknown}, outside its {prefix}shape of {height} by {width}.")
    if data.dtype.kind not in "biuf":
        raise UsageError(f"{origin} has non-numeric values in {prefix}data.")
    with np.errstate(over="ignore"):
        return sp.csr_array((data.astype(np.float32), indices, indptr), shape=(height, width))
