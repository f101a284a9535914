"""The Search job: one attack on some targets, through the budgets from the smallest."""

from dataclasses import dataclass

import numpy as np

from robench.arrays import Ints
from robench.core.attack import Attack, Credited, Problem
from robench.core.seeds import derive_seed
from robench.core.threats import Threat
from robench.core.training import seeded
from robench.core.victim import Victim
from robench.graph.moves import Moves
from robench.runner.legality import as_moves, check_legal


@dataclass(frozen=True)
class Found:
    """`moves` and `found_by` are indexed by budget, then target."""

    moves: list[list[list[list[int]]]]
    found_by: list[list[str | None]]
    flags: list[str]
    notes: list[str]


def search(
    victim: Victim,
    attack: Attack,
    threat: Threat,
    targets: Ints,
    allowed: Ints,
    known: Ints,
    seed: int,
    stop_early: bool = True,
) -> Found:
    """`allowed` holds each target's units of budget, one row a budget, ascending."""
    labels = victim.graph.labels[targets]
    moves, finders = Moves.none(len(targets), threat.paired), np.full(len(targets), None)
    standing = victim.predictions[targets] == labels if stop_early else np.ones(len(targets), bool)
    tried, all_moves, all_finders = np.zeros(len(targets), np.int64), [], []
    for step, budgets in enumerate(allowed):
        live = np.flatnonzero(standing & (budgets > tried))
        if len(live):
            own_seed = derive_seed(seed, step)
            problem = Problem(victim, threat, targets, labels, budgets, known.copy(), own_seed, stop_early)
            with seeded(own_seed):
                answer = attack.search(problem.take(live))
            if isinstance(answer, Credited):
                finders[live], answer = answer.finders, answer.moves
            found = as_moves(answer, len(live), threat.paired)
            check_legal(found, threat, targets[live], budgets[live])
            moves, tried = moves.replaced(live, found), budgets
            if stop_early and step + 1 < len(allowed):
                standing[live] = victim.exact_logits(targets[live], found).argmax(1) == labels[live]
        all_moves.append([pairs.tolist() for pairs in moves.lists()])
        all_finders.append(finders.tolist())
    if not victim.confirm_fields(targets, moves):
        return search(victim, attack, threat, targets, allowed, known, seed, stop_early)
    return Found(all_moves, all_finders, list(victim.flags), list(victim.notes))
