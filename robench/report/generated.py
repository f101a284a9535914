"""Files that robench writes and may write again. Each carries a mark, which tells it from a user's own."""

from pathlib import Path
from typing import Protocol
from uuid import uuid4


class Plot(Protocol):
    @property
    def digest(self) -> str:
        """A hash of everything that is drawn."""

    def png(self, mark: str) -> bytes:
        """The image, with `mark` and the digest in its metadata."""


def is_current(path: Path, content: str | Plot) -> bool:
    if not path.is_file():
        return False
    if isinstance(content, str):
        return path.read_text("utf-8", errors="replace") == content
    # Pixels change with Matplotlib's version, so a plot is judged by the hash of its data that it carries.
    return content.digest.encode() in path.read_bytes()


def is_generated(path: Path, mark: str) -> bool:
    return path.is_file() and mark.encode() in path.read_bytes()[:400]


def write(path: Path, content: str | Plot, mark: str) -> None:
    """A reader finds the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content.png(mark))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
