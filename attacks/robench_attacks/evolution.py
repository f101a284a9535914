"""A search that uses predictions only, for defenses whose link gradient is missing or misleading."""

import numpy as np

from robench.arrays import Floats, Ints
from robench.core.registry import register_attack
from robench.graph.moves import Moves
from robench_attacks.base import Search, at_least
from robench_attacks.candidates import Breadth, candidates, legal_moves
from robench_attacks.climbers import Climbers
from robench_attacks.incumbents import Incumbents
from robench_attacks.sampling import random_links
from robench_attacks.selection import singles, top, top_affordable

_BREADTH = Breadth(direct=12, indirect=2, anchors=12, rings=2, old_links=8)
_MOST_TESTED = 32


@register_attack("evolution")
class Evolution(Search):
    """A (1 + λ) evolution strategy, whose mutations favour the moves that did most harm alone.

    Args:
        generations: rounds of mutation.
        offspring: mutants in each round.
        genes: the most moves that are tried alone at the start, beyond two a unit of budget.
        rivals: how many of the strongest other classes are aimed at, each in a search of its own.
    """

    def __init__(self, generations: int = 12, offspring: int = 24, genes: int = 128, rivals: int = 2) -> None:
        at_least(1, offspring=offspring, genes=genes, rivals=rivals)
        at_least(0, generations=generations)
        self.generations, self.offspring, self.genes, self.rivals = generations, offspring, genes, rivals

    def improve(self, best: Incumbents, live: Ints) -> None:
        self.evolve(Climbers.fresh(best, live, self.rivals))

    def evolve(self, climbers: Climbers) -> None:
        genes, fitness = self._genes(climbers)
        parents, founders = self._founders(climbers, genes, fitness)
        climbers, _ = climbers.succeeded(parents, climbers.tried(parents, founders))
        order = np.lexsort((-fitness, genes.owners))
        genes = Moves(genes.ptr, genes.pairs[order], genes.paired)
        for _ in range(self.generations):
            going = np.flatnonzero(climbers.standing & (genes.counts > 0))
            if not len(going):
                return
            climbers, genes = climbers.take(going), genes.take(going)
            parents = np.arange(len(climbers)).repeat(self.offspring)
            children = climbers.tried(parents, self._mutants(climbers, genes, parents))
            climbers, _ = climbers.succeeded(parents, children, -1e-7)  # drift across plateaus

    def _genes(self, climbers: Climbers) -> tuple[Moves, Floats]:
        """Candidate moves, and the harm that each does alone."""
        problem = climbers.problem
        genes = candidates(problem, climbers.rivals[:, None], _BREADTH, climbers.made)
        direct = problem.direct(genes)
        luck = problem.rng.random(len(direct)) + 0.7 * direct
        kept = top(genes, luck, self.genes + 2 * problem.budgets)
        genes, luck = genes.where(kept), luck[kept]
        tested = top(genes, luck, self.genes + 2 * np.minimum(problem.budgets, _MOST_TESTED))
        owners, fitness = genes.owners[tested], np.zeros(len(luck))
        fitness[tested] = -climbers.tried(owners, singles(genes.where(tested))).margins
        # A hub has too many to try. The rest count as average, as they come from the same ranked pools.
        finite = np.isfinite(fitness[tested])
        totals, counts = (np.bincount(owners[finite], w, len(genes)) for w in (fitness[tested][finite], None))
        return genes, np.where(tested, fitness, (totals / np.maximum(counts, 1))[genes.owners])

    def _founders(self, climbers: Climbers, genes: Moves, fitness: Floats) -> tuple[Ints, Moves]:
        """The fittest genes together, and random sets of direct ones: against a median, none works alone."""
        problem, everyone = climbers.problem, np.arange(len(climbers))
        parents = np.flatnonzero(problem.budgets > 1).repeat(self.offspring)
        pools = genes.where(problem.direct(genes)).take(parents)
        drawn = pools.where(
            top_affordable(problem.take(parents), pools, problem.rng.random(len(pools.pairs)))
        )
        return np.r_[everyone, parents], genes.where(top_affordable(problem, genes, fitness)).then(drawn)

    def _mutants(self, climbers: Climbers, genes: Moves, parents: Ints) -> Moves:
        """Each gains one to three moves, and loses as many of its own at random as the budget requires."""
        problem, rng = climbers.problem.take(parents), climbers.problem.rng
        gained = np.minimum(rng.choice([1, 2, 3], len(parents), p=[0.6, 0.3, 0.1]), problem.budgets)
        strays = rng.binomial(gained, 0.2)
        owners = np.arange(len(parents)).repeat(gained - strays)
        # Log-uniform ranks: mostly the fittest genes, but any one now and then.
        rank = ((genes.counts[parents[owners]] + 4) / 4) ** rng.random(len(owners)) * 4 - 4
        drawn = genes.pairs[
            genes.ptr[parents[owners]] + np.minimum(rank.astype(np.int64), genes.counts[parents[owners]] - 1)
        ]
        new = legal_moves(
            problem, [(owners, drawn[:, 0], drawn[:, 1]), random_links(problem, strays, walk=0.5)]
        )
        merged = (new + climbers.made.take(parents)).distinct(problem.graph.num_nodes)
        priority = rng.random(len(merged.pairs)) + merged.among_first(new.counts)
        return merged.where(top_affordable(problem, merged, priority))
