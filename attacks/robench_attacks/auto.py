"""The ensemble that leaderboards rank by."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robench.arrays import Ints
from robench.core.attack import Attack, Credited, Problem
from robench.core.global_problem import GlobalProblem
from robench.core.margins import margins
from robench.core.registry import register_attack
from robench.graph.moves import Moves
from robench_attacks.climbers import Climbers
from robench_attacks.evolution import Evolution
from robench_attacks.global_greedy import Spender
from robench_attacks.global_leader import Leader
from robench_attacks.greedy import Greedy
from robench_attacks.incumbents import Incumbents
from robench_attacks.pgd import PGD
from robench_attacks.selection import least, leave_one_out, ranks

Improve = Callable[[Incumbents, Ints], None]
_HUB_DEGREE = 500
_SMALL_GRAPH = 10_000  # nodes
_GLOBAL_SWAPS = 25
_MOST_PRUNED = 32  # pruning is quadratic in the moves


class Stage(NamedTuple):
    """One search of the ensemble.

    Attributes:
        within: keeps a dear stage for targets that have at most this share of their clean margin left.
        hubs: whether it takes hubs too. On those a trial is dear, and one move changes next to nothing.
    """

    member: str
    improve: Improve
    within: float | None = None
    hubs: bool = False


@register_attack("auto")
class Auto(Attack):
    """PGD, greedy search, transfer and evolution in turn, each on the targets that are still standing."""

    version = 1

    def search(self, problem: Problem) -> Credited:
        best = Incumbents(problem)
        clean, is_hub = best.margins.copy(), problem.graph.degrees[problem.targets] > _HUB_DEGREE
        for stage in self.stages():
            live = best.standing[stage.hubs | ~is_hub[best.standing]]
            if stage.within is not None:
                live = live[best.margins[live] <= stage.within * clean[live]]
            if len(live):
                best.member = stage.member
                stage.improve(best, live)
        return Credited(_pruned(best), best.finders.tolist())

    def search_global(self, problem: GlobalProblem) -> Credited:
        leader = Leader(problem)
        spender = Spender(leader)
        stages: list[tuple[str, Callable[[], None]]] = [
            ("greedy", spender.spend),
            ("pgd", lambda: PGD().improve_global(leader)),
            ("transfer", lambda: leader.attempt(_against_surrogate(problem))),
            ("greedy", lambda: spender.swap(_GLOBAL_SWAPS)),
        ]
        for member, improve in stages:
            if not leader.finished:
                leader.member = member
                improve()
        return Credited(leader.moves, [leader.finder])

    def stages(self) -> list[Stage]:
        return [
            Stage("pgd", PGD().improve, hubs=True),
            Stage("greedy", Greedy(trials=16, rivals=2, swaps=0, direct=8, indirect=4).improve, hubs=True),
            Stage("transfer", transfer, hubs=True),
            Stage("transfer", if_misled(transfer_by_rival)),
            Stage("evolution", resumed(Evolution(generations=4, genes=64).evolve)),
            Stage("greedy", Greedy(trials=32, rivals=6, swaps=2).improve, within=0.3),
            Stage("greedy", Greedy(trials=40, rivals=2).branch, within=0.2),
            Stage("evolution", Evolution().improve, within=0.2),
            Stage("greedy", widest_greedy, within=0.15),
        ]


def resumed(climb: Callable[[Climbers], None]) -> Improve:
    return lambda best, live: climb(Climbers.resumed(best, live))


def if_misled(improve: Improve) -> Improve:
    """Only for a defense whose gradient is missing, or may be blind to moves that work only together."""

    def stage(best: Incumbents, live: Ints) -> None:
        if best.problem.victim.weighs_pairs or not best.problem.victim.has_gradient:
            improve(best, live)

    return stage


def transfer(best: Incumbents, live: Ints) -> None:
    """Try the moves that do most harm to the surrogate."""
    best.attempt(live, PGD().against_surrogate(best.problem.take(live)))


def transfer_by_rival(best: Incumbents, live: Ints) -> None:
    """Attack the surrogate once for each rival class, and evolve the two results that transfer best."""
    problem, climbers = best.problem, Climbers.fresh(best, live, rivals=6)
    elsewhere = Incumbents(replace(problem, victim=problem.victim.surrogate, stop_early=False))
    grown = Greedy(trials=4, direct=4, indirect=2).grow(replace(climbers, best=elsewhere))
    starts = climbers.tried(np.arange(len(climbers)), grown.made)
    Evolution(generations=6, genes=48).evolve(starts.where(ranks(starts.owners, starts.margins) < 2))


def widest_greedy(best: Incumbents, live: Ints) -> None:
    """No field outgrows its graph, so on a small one thousands of far ends cost little more than a few."""
    direct, indirect = (2048, 96) if best.problem.graph.num_nodes <= _SMALL_GRAPH else (128, 32)
    Greedy(trials=96, rivals=2, swaps=4, direct=direct, indirect=indirect).improve(best, live)


def _against_surrogate(problem: GlobalProblem) -> Moves:
    nothing = Moves.none(1, problem.threat.paired)
    return Greedy(swaps=0).search_global(replace(problem, victim=problem.victim.surrogate, earlier=nothing))


def _pruned(best: Incumbents) -> Moves:
    """Take back moves, one at a time, for as long as the target stays broken."""
    problem, moves = best.problem, best.moves
    live = np.flatnonzero(best.broken & (moves.counts > 1) & (moves.counts <= _MOST_PRUNED))
    while len(live):
        made = moves.take(live)
        owners, lighter = live[made.owners], leave_one_out(made, np.arange(len(made.pairs)))
        logits = problem.victim.search_logits(problem.targets[owners], lighter)
        found = margins(logits, problem.labels[owners])
        kept = least(owners, found)
        kept = kept[found[kept] < 0]
        exact = problem.victim.exact_logits(problem.targets[owners[kept]], lighter.take(kept))
        kept = kept[exact.argmax(1) != problem.labels[owners[kept]]]
        moves = moves.replaced(owners[kept], lighter.take(kept))
        live = owners[kept][lighter.counts[kept] > 1]
    return moves
