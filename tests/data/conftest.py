import os
from pathlib import Path

import pytest


@pytest.fixture
def write(tmp_path):
    """Write files, given as name=text or name=bytes, and return their folder."""

    def write_files(files):
        for name, content in files.items():
            path = tmp_path / "graph" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "graph"

    return write_files


@pytest.fixture
def real_data():
    folder = os.environ.get("ROBENCH_DATA")
    if not folder or not (Path(folder) / "cora_ml.npz").exists():
        pytest.skip("ROBENCH_DATA does not hold the public graphs")
    return Path(folder)
