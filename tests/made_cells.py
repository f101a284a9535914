"""Made-up cells for testing reports without running anything."""

import shlex
from dataclasses import replace

import numpy as np

from robench.core.records import Cell, Outcome, Protocol, SplitResult

PROTOCOL = Protocol("digest", "per-class", "inductive", 0, 2, 20, (0.25, 0.5, 1.0), "rate")
HOSTILE = "=<script>alert(1)</script>|*a*_[red]_ & $x$ \\input{y} `z`\x1b[2J\nnext"


def protocol(**changes):
    return replace(PROTOCOL, **changes)


def made_cell(
    defense="gcn", strength=0.5, *, lives=None, proven=False, member=None, flags=(), notes=(), **fields
):
    """A cell in which about `strength` of the targets stand; a stronger cell keeps the same ones and more.

    `lives` sets each target instead, split by split: 0 is wrong unattacked, 1 falls to the first budget, ...
    """
    fields = {
        "dataset": "cora-ml",
        "attack": "rdga",
        "threat": "rdga",
        "mode": "adaptive",
        "protocol": PROTOCOL,
        "status": "done",
    } | fields
    rules = fields["protocol"]
    fields.setdefault(
        "command",
        f"robench run --attack {fields['attack']} --defense {shlex.quote(defense)} --mode {fields['mode']} "
        f"--splits {rules.splits} --targets {rules.targets}",
    )
    if fields["status"] != "done":
        return Cell(defense=defense, **fields)
    if lives is None:
        luck = np.random.default_rng(0).random((rules.splits, rules.targets, 1))
        bars = np.minimum(0.9, [0.9, *(strength * np.linspace(1.3, 0.7, len(rules.budgets)))])
        lives = (luck < bars).sum(axis=2).tolist()
    results = [
        SplitResult(
            split, 0.8, 1.0, 3.0, _outcomes(row, rules.budgets, proven, member), list(flags), list(notes)
        )
        for split, row in enumerate(lives)
    ]
    return Cell(defense=defense, results=results, **fields)


def _outcomes(lives, budgets, proven, member):
    outcomes = []
    for index, budget in enumerate(budgets, 1):
        for target, life in enumerate(lives):
            broken = 0 < life <= index
            outcomes.append(
                Outcome(
                    budget=budget,
                    target=f"n{target}",
                    label="a",
                    degree=target % 20,
                    allowed=index * 2,
                    spent=life * broken,
                    flips=[[f"far{flip}", f"n{target}"] for flip in range(life * broken)],
                    clean_prediction="a" if life else "b",
                    prediction="a" if life > index else "b",
                    margin=1.0 if life > index else -1.0,
                    broken_by=member if broken else None,
                    certified=(life > index and target % 2 == 0) if proven else None,
                )
            )
    return outcomes
