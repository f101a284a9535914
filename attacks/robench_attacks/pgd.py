"""The paper's Algorithm 1, with the budget projection of Xu et al. (IJCAI 2019)."""

from dataclasses import replace

import numpy as np

from robench.arrays import Floats, Ints
from robench.core.attack import Problem
from robench.core.margins import ranked_rivals
from robench.core.registry import register_attack
from robench.graph.moves import Moves
from robench_attacks.base import GlobalSearch, Search, at_least
from robench_attacks.candidates import Breadth, candidates, shortlist
from robench_attacks.climbers import Climbers
from robench_attacks.descent import attempt_samples, largest_shares, step
from robench_attacks.global_descent import GLOBAL_STEPS, descend
from robench_attacks.global_leader import Leader
from robench_attacks.global_proposals import Proposals, block_size
from robench_attacks.incumbents import Incumbents
from robench_attacks.selection import singles, top_affordable

_SCREENED = Breadth(direct=64, indirect=24)
_ROUNDING_STEPS = (1, 3, 7)  # most targets fall early; later, every `_ROUNDING_PERIOD` steps
_ROUNDING_PERIOD = 6


@register_attack("pgd")
class PGD(Search, GlobalSearch):
    """Projected gradient descent on the logit margin.

    Args:
        steps: gradient steps; step t moves the steepest share by `step_size` / √t.
        samples: Bernoulli roundings at the end, beside the largest shares.
        rivals: how many of the strongest other classes far ends are chosen for.
    """

    def __init__(self, steps: int = 20, step_size: float = 1.0, samples: int = 10, rivals: int = 2) -> None:
        at_least(1, steps=steps, rivals=rivals)
        at_least(0, samples=samples, step_size=step_size)
        self.steps, self.step_size, self.samples, self.rivals = steps, step_size, samples, rivals

    def improve(self, best: Incumbents, live: Ints) -> None:
        victim, moves = best.problem.victim, self._candidates(best.problem.take(live))
        self._descend(best, live, moves, np.zeros(len(moves.pairs), np.float32))
        standing = np.flatnonzero(~best.broken[live])
        live, moves = live[standing], moves.take(standing)
        if len(live) and not victim.has_gradient:
            _attempt_most_harmful(best, live, moves)
        elif len(live) and victim.weighs_pairs:
            # A median ignores the first few outliers, so from the clean graph it shows no way down.
            # As Mujkanovic et al. (NeurIPS 2022) do, start again from the moves that harm a plain GCN.
            start = self.against_surrogate(best.problem.take(live))
            best.attempt(live, start)
            moves = (start + moves).distinct(victim.graph.num_nodes)
            self._descend(best, live, moves, moves.among_first(start.counts).astype(np.float32))

    def improve_global(self, leader: Leader) -> None:
        redraw, size = Proposals(leader.problem, leader.guide), block_size(leader.problem)
        descend(leader, redraw, size, GLOBAL_STEPS * self.steps, self.step_size, self.samples)

    def against_surrogate(self, problem: Problem) -> Moves:
        return self.search(replace(problem, victim=problem.victim.surrogate, stop_early=False))

    def _descend(self, best: Incumbents, live: Ints, moves: Moves, p: Floats) -> None:
        problem = best.problem.take(live)
        relaxed = problem.victim.relax(problem.targets, moves)
        for t in range(1, self.steps + 1):
            before, (_, slopes) = p, relaxed.gradient(p, problem.labels)
            p = step(problem, moves, p, slopes, self.step_size / t**0.5)
            if t not in _ROUNDING_STEPS and (t - 1) % _ROUNDING_PERIOD and t < self.steps:
                continue
            best.attempt(live, moves.where(largest_shares(problem, moves, p)))
            moving = np.bincount(moves.owners, np.abs(p - before), len(live)) > 1e-3
            going = np.flatnonzero(moving & ~best.broken[live])
            if not len(going):
                return
            if len(going) < len(live):
                live, p, moves = live[going], p[moves.positions(going)], moves.take(going)
                problem = best.problem.take(live)
                relaxed = problem.victim.relax(problem.targets, moves)
        attempt_samples(best, live, moves, p, self.samples)

    def _candidates(self, problem: Problem) -> Moves:
        victim = problem.victim
        rivals = ranked_rivals(victim.logits[problem.targets], problem.labels, self.rivals)
        usual = candidates(problem, rivals, Breadth())
        if not victim.weighs_pairs:
            return usual
        # Which far ends get through this defense depends on the target, so one gradient screens many.
        wide = candidates(problem, rivals, _SCREENED)
        relaxed, keep = victim.relax(problem.targets, wide), np.zeros(len(wide.pairs), bool)
        for rival in rivals.T:
            _, slopes = relaxed.gradient(np.zeros(len(keep), np.float32), problem.labels, rival)
            keep |= shortlist(problem, wide, -slopes, 3 * problem.budgets + 12)
        return (usual + wide.where(keep)).distinct(problem.graph.num_nodes)


def _attempt_most_harmful(best: Incumbents, live: Ints, moves: Moves) -> None:
    """A surrogate can favour moves that the defense ignores: try some of every kind alone, then the best."""
    problem = best.problem.take(live)
    p = np.zeros(len(moves.pairs), np.float32)
    _, slopes = problem.victim.relax(problem.targets, moves).gradient(p, problem.labels)
    listed = moves.where(shortlist(problem, moves, -slopes, 8 + 2 * np.minimum(problem.budgets, 16)))
    climbers = Climbers.resumed(best, live)
    alone = climbers.tried(listed.owners, singles(listed))
    best.attempt(live, listed.where(top_affordable(problem, listed, -alone.margins)))


register_attack("uga", "PGD on unordered pairs: the usual undirected attack.", threat="uga")(PGD)
register_attack("rdga", "PGD with the target's out-links locked: the paper's attack.", threat="rdga")(PGD)
register_attack("rdga-partial", "PGD with some of the target's out-links locked.", threat="rdga-partial")(PGD)
