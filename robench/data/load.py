"""From whatever the user names or passes to a Dataset."""

import os
from dataclasses import replace
from pathlib import Path

from robench.core.registry import resolve
from robench.data.dataset import Dataset
from robench.data.npz import read_npz
from robench.graph.graph import Graph

__all__ = ["Dataset", "load_dataset"]


def load_dataset(source: object) -> Dataset:
    """Load `NAME[:key=value,...]`, a path or a graph."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, Graph):
        return Dataset(f"graph-{source.digest[:8]}", source)
    text = str(source)
    if text.endswith(".npz") or isinstance(source, os.PathLike):
        return replace(read_npz(Path(text)), name=text)
    return replace(resolve("dataset", text).build(), name=text)
