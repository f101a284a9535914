"""What a record needs so that someone else can repeat it."""

import json
import platform
import shlex
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path

from robench.core.records import Cell
from robench.runner.options import SPLIT_COUNT, TARGET_COUNT, default_rates

REPLAY = "replay:"
"""The mode of a replayed cell is this, then the defense that the flips were found against."""


@cache
def environment() -> dict[str, str]:
    versions = {name: version(name) for name in ("robench", "torch", "numpy", "scipy", "numba")}
    commit = _commit()
    return versions | {"python": platform.python_version()} | ({"commit": commit} if commit else {})


def _commit() -> str | None:
    root = Path(__file__).parents[2]
    if (root / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            changed = _git(root, "status", "--porcelain", "--untracked-files=no")
            return _git(root, "rev-parse", "--short=12", "HEAD") + ("-dirty" if changed else "")
    origin = json.loads(distribution("robench").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id")


def _git(root: Path, *words: str) -> str:
    command = ["git", "--no-optional-locks", *words]  # a run must not get in the way of a commit
    return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout.strip()


def command_for(cell: Cell, defense: str, extras: list[str]) -> str:
    """The command that repeats this cell alone, with `defense` as it must be typed."""
    protocol = cell.protocol
    budgets = ",".join(str(budget).removesuffix(".0") for budget in protocol.budgets)
    is_rate = protocol.budget_kind == "rate"
    replayed = cell.mode.startswith(REPLAY)
    counted = protocol.scope == "targeted" and not protocol.target_ids
    options = [  # each with the value that goes without saying
        ("--attack", cell.attack, None),
        ("--threat", cell.threat, cell.attack),
        ("--defense", defense, None),
        ("--dataset", cell.dataset, None),
        ("--replay" if replayed else "--mode", cell.mode.removeprefix(REPLAY), "adaptive"),
        ("--scope", protocol.scope, "targeted"),
        ("--stage", protocol.stage, "evasion"),
        ("--split", protocol.split, None),
        ("--setting", protocol.setting, None),
        ("--splits", protocol.splits, SPLIT_COUNT),
        ("--targets", protocol.targets if counted else TARGET_COUNT, TARGET_COUNT),
        (
            "--budget" if is_rate else "--flips",
            budgets,
            budgets if is_rate and protocol.budgets == default_rates(protocol.scope) else None,
        ),
        ("--max-flips", protocol.max_flips, None),
        ("--seed", protocol.seed, 0),
    ]
    words = [word for option, value, usual in options if value != usual for word in (option, str(value))]
    return shlex.join(["robench", "run", *words, *extras])
