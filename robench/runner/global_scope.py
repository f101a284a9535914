"""The Search and Score jobs of a global attack, which has one list of moves for each budget."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from robench.arrays import Floats, Ints
from robench.core.attack import Attack, Credited, Unsupported
from robench.core.global_problem import GlobalProblem, Joint
from robench.core.records import Name, Outcome
from robench.core.seeds import derive_seed
from robench.core.threats import Threat
from robench.core.training import seeded
from robench.core.victim import Victim
from robench.graph.moves import Moves
from robench.runner.certificates import certify
from robench.runner.legality import as_moves, check_legal
from robench.runner.score import Effort, judge, named_links
from robench.runner.search import Found

Flips = list[list[Name]]


def search_global(attack: Attack, problem: GlobalProblem, allowed: Ints) -> Found:
    """`allowed` holds the units of each budget, ascending."""
    _require_a_legal_move(problem)
    moves, finder, tried = problem.earlier, None, 0
    all_moves, all_finders = [], []
    for step, budget in enumerate(allowed.tolist()):
        if budget > tried:
            seed, known = derive_seed(problem.seed, step), problem.known_labels.copy()
            with seeded(seed):
                answer = attack.search_global(
                    replace(problem, budget=budget, seed=seed, earlier=moves, known_labels=known)
                )
            if isinstance(answer, Credited):
                finder, answer = answer.finders[0] or finder, answer.moves
            moves = as_moves(answer if isinstance(answer, Moves) else [answer], 1, problem.threat.paired)
            check_legal(moves, problem.threat, problem.targets[:1], np.array([budget]))
            tried = budget
        all_moves.append([moves.pairs.tolist()])
        all_finders.append([finder])
    return Found(all_moves, all_finders, list(problem.victim.flags), list(problem.victim.notes))


def search_poison(attack: Attack, problem: GlobalProblem, allowed: Ints) -> Found:
    """A defense that no move disturbs once it is trained may still learn from moves made against the GCN."""
    found = search_global(attack, problem, allowed)
    if found.moves[-1][0] or not allowed.any():
        return found
    surrogate = problem.victim.surrogate
    through = replace(problem, victim=surrogate, labels=surrogate.predictions[problem.targets])
    note = "no legal move disturbs the trained defense, so the poison was made against gcn"
    return replace(search_global(attack, through, allowed), flags=found.flags, notes=[*found.notes, note])


def score_global(
    victim: Victim,
    threat: Threat,
    targets: Ints,
    budgets: Sequence[float],
    allowed: Ints,
    found: Found,
    retrain: Callable[[Ints], Floats] | None = None,
) -> tuple[list[Outcome], list[Flips]]:
    """One outcome a budget and target, and each budget's flips. `retrain` gives the logits under poisoning.

    Under evasion, a smaller budget's moves stand in for a larger one's that do less harm.
    """
    graph, labels = victim.graph, victim.graph.labels[targets]
    for lists, limit in zip(found.moves, allowed, strict=True):
        check_legal(Moves.of(lists, threat.paired), Joint(threat, targets), targets[:1], limit)
    proofs: list[list[bool | None]] = [[None] * len(targets)] * len(budgets)
    if not retrain:  # a proof about the fitted model says nothing about one trained on other links
        proofs = certify(victim, threat, targets, allowed.repeat(len(targets), 1), exhaustive=False)

    moves, logits, finder = np.empty((0, 2), np.int64), victim.logits[targets], None
    outcomes: list[Outcome] = []
    perturbations = []
    for step, [pairs] in enumerate(found.moves):
        links = threat.changed_links(pairs)
        if retrain:
            after = retrain(links)[targets]
        else:
            after = victim.model.verdict(graph.flipped(links).pattern, targets)
        if retrain or (after.argmax(1) == labels).sum() <= (logits.argmax(1) == labels).sum():
            moves, logits, [finder] = np.array(pairs, np.int64), after, found.found_by[step]
        perturbations.append(named_links(threat, moves))
        at_node = _by_end(perturbations[-1])
        efforts = [
            Effort(int(allowed[step, 0]), len(moves), at_node[graph.node_name(target)], finder)
            for target in targets
        ]
        outcomes += judge(victim, targets, budgets[step], logits, proofs[step], efforts)
    return outcomes, perturbations


def _require_a_legal_move(problem: GlobalProblem) -> None:
    if (sources := problem.threat.sources()) is None:
        return
    nodes = np.arange(problem.graph.num_nodes)
    if not any(problem.allows(np.full_like(nodes, source), nodes).any() for source in sources):
        raise Unsupported("no move is legal against all the targets: each owned node is one of them")


def _by_end(flips: Flips) -> defaultdict[Name, Flips]:
    at_node: defaultdict[Name, Flips] = defaultdict(list)
    for link in flips:
        for end in link:
            at_node[end].append(link)
    return at_node
