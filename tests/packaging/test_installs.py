"""Installs go to a temporary folder and use the dependencies at hand, so nothing is downloaded."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from plugin_tools import EXAMPLES, ROOT, TINY

PACKAGES = {
    "robench": ROOT / "robench",
    "robench_attacks": ROOT / "attacks/robench_attacks",
    "robench_defenses": ROOT / "defenses/robench_defenses",
    "robench_entries": ROOT / "leaderboards/entries",
}
NOT_SOURCE = shutil.ignore_patterns("__pycache__", "*.egg-info", "build")


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(command, *args):
    output_of(sys.executable, "-m", "pip", command, "--no-deps", "--no-index", "--no-build-isolation", *args)


def files_in(folder: Path):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix() for path in paths if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of the working tree, since building leaves files behind."""
    copy = tmp_path_factory.mktemp("source")
    for name in "robench", "attacks", "defenses", "leaderboards":
        shutil.copytree(ROOT / name, copy / name, ignore=NOT_SOURCE)
    for name in "setup.cfg", "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", "--wheel-dir", folder, source)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(wheel):
    shipped = set(zipfile.ZipFile(wheel).namelist())
    metadata = {name for name in shipped if ".dist-info/" in name}
    assert any(name.endswith("LICENSE") for name in metadata)
    assert shipped - metadata == {
        f"{name}/{file}" for name, path in PACKAGES.items() for file in files_in(path)
    }


def test_a_git_url_installs_what_the_wheel_holds(source, wheel, tmp_path):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    for command in ["init"], ["add", "."], [*identity, "commit", "--message", "source"]:
        output_of("git", *command, cwd=source)
    pip("install", "--target", tmp_path, f"git+{source.as_uri()}")
    assert files_in(tmp_path) >= {*zipfile.ZipFile(wheel).namelist(), "bin/robench"}


def test_the_wheel_runs_outside_the_checkout_with_an_installed_plugin(wheel, tmp_path):
    site = tmp_path / "site"
    plugin = shutil.copytree(EXAMPLES / "plugin_package", tmp_path / "plugin", ignore=NOT_SOURCE)
    pip("install", "--target", site, wheel, plugin)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    script = f"for name in {list(PACKAGES)}: print(__import__(name).__file__)"
    homes = output_of(sys.executable, "-c", script, **outside).splitlines()
    assert all(Path(home).is_relative_to(site) for home in homes)

    command = [sys.executable, site / "bin/robench", "run", "--splits", 1, "--jobs", 1, "--format", "json"]
    command += ["--attack", "pgd", "--threat", "rdga", "--threat", "example-indirect", "--budget", 1]
    command += ["--defense", "bbrw-gcn", "--defense", "example-bbrw-sgc:beta=0.8"]
    records = json.loads(output_of(*command, "--dataset", TINY, "--dataset", "example-ring", **outside))
    assert [record["status"] for record in records] == ["done"] * 8
