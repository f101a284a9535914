"""Helpers for tests that register methods or write plugin files."""

import sys
import textwrap
from pathlib import Path

import pytest

import robench
from robench.cli.main import main
from robench.core.registry import KINDS, bundle, catalog, names

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
TINY = "synthetic:nodes=150,classes=3,features=40"


@pytest.fixture(autouse=True)
def own_registry():
    """Whatever a test registers is gone afterwards."""
    for kind in KINDS:
        names(kind)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            catalog, "_entries", {kind: dict(entries) for kind, entries in catalog._entries.items()}
        )
        for table in "_installed", "_plugins", "_loaded", "_failures", "_discovered":
            patch.setattr(catalog, table, getattr(catalog, table).copy())
        patch.setattr(bundle, "_digests", {})
        patch.setattr(sys, "path", list(sys.path))
        yield


def write(path: Path, source: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


def cli(capsys, *args) -> tuple[int, str, str]:
    """The exit status, standard output and standard error of one command."""
    with pytest.raises(SystemExit) as stop:
        main([str(arg) for arg in args])
    return stop.value.code or 0, *capsys.readouterr()


def tiny_run(store: Path, attack, defense, **options):
    """One split of a small graph, in this process unless `jobs` is given."""
    defaults = {
        "dataset": TINY,
        "splits": 1,
        "targets": 6,
        "budget": [1],
        "in_process": "jobs" not in options,
    }
    return robench.run(attack, defense, store=store / "store", quiet=True, **defaults | options)
