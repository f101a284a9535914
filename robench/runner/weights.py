"""The store's folder of safetensors files. Each is named by its own hash, so damage cannot go unseen."""

import hashlib
import logging
import os
import uuid
from pathlib import Path

log = logging.getLogger("robench")


class WeightsFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def _file(self, digest: str) -> Path:
        return self.path / f"{digest}.safetensors"

    def write(self, weights: bytes) -> str:
        """Save the file whole or not at all, and return its digest."""
        digest = hashlib.sha256(weights).hexdigest()
        self.path.mkdir(exist_ok=True)
        partial = self.path / f"{uuid.uuid4().hex}.partial"
        try:
            with partial.open("wb") as file:
                file.write(weights)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._file(digest))
        finally:
            partial.unlink(missing_ok=True)
        return digest

    def read(self, digest: str) -> bytes | None:
        """The file's content, or None if it is gone or damaged. A damaged one is set aside, not deleted."""
        path = self._file(digest)
        try:
            weights = path.read_bytes()
        except FileNotFoundError:
            return None
        if hashlib.sha256(weights).hexdigest() == digest:
            return weights
        aside = path.replace(path.with_suffix(".damaged"))
        log.warning("The weights file %s is damaged, so that defense is fitted again from its seed.", aside)
        return None
