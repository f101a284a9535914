"""Running a job on the device that was asked for."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def missing(name: str) -> str | None:
    """Why this device cannot be used, if it cannot."""
    if name != "cpu" and int(name.partition(":")[2] or 0) >= (count := torch.cuda.device_count()):
        found = f"only {count}" if count else "no"
        return f"--device {name} is not available: torch {torch.__version__} finds {found} GPU here."
    return None


@contextmanager
def repeatable(name: str) -> Iterator[None]:
    """By default a GPU adds up a row in any order, and a search magnifies the difference."""
    if name == "cpu" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    torch.use_deterministic_algorithms(True, warn_only=True)  # a plugin may need an operation that is not
    try:
        with torch.cuda.device(name):
            yield
    finally:
        torch.use_deterministic_algorithms(False)
