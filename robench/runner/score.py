"""The Score job: what the unmodified defense says about each attacked graph."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from robench.arrays import Ints
from robench.core.margins import margins
from robench.core.records import Name, Outcome
from robench.core.threats import Threat
from robench.core.victim import Victim
from robench.errors import MethodError
from robench.graph.moves import Moves
from robench.runner.certificates import certify
from robench.runner.legality import check_legal
from robench.runner.search import Found


def score(
    victim: Victim,
    threat: Threat,
    targets: Ints,
    budgets: Sequence[float],
    allowed: Ints,
    found: Found,
    exhaustive: bool = False,
) -> list[Outcome]:
    """One outcome a budget and target. A target that is wrong stays wrong, with the moves that broke it."""
    graph, labels = victim.graph, victim.graph.labels[targets]
    answers = [Moves.of(lists, threat.paired) for lists in found.moves]
    for answer, limits in zip(answers, allowed, strict=True):
        check_legal(answer, threat, targets, limits)
    victim.confirm_fields(targets, answers[-1])
    proofs = certify(victim, threat, targets, allowed, exhaustive)

    names, classes = [graph.node_name(target) for target in targets], graph.class_names
    moves, logits = Moves.none(len(targets), threat.paired), victim.logits[targets]
    finders, outcomes = np.full(len(targets), None), []
    for step, answer in enumerate(answers):
        live = np.flatnonzero(logits.argmax(1) == labels)
        logits[live] = victim.exact_logits(targets[live], answer.take(live))
        moves, finders[live] = moves.replaced(live, answer.take(live)), np.array(found.found_by[step])[live]
        predictions, margin = logits.argmax(1).tolist(), margins(logits, labels).tolist()
        for i, target in enumerate(targets.tolist()):
            held, proof = predictions[i] == labels[i], proofs[step][i]
            if proof and not held:
                raise MethodError(f"the defense certified node {names[i]}, yet the attack broke it")
            outcome = Outcome(
                budget=budgets[step],
                target=names[i],
                label=classes[labels[i]],
                degree=int(graph.degrees[target]),
                allowed=int(allowed[step, i]),
                spent=int(moves.counts[i]),
                flips=named_links(threat, moves[i]),
                clean_prediction=classes[victim.predictions[target]],
                prediction=classes[predictions[i]],
                margin=margin[i],
                broken_by=None if held else finders[i],
                certified=proof,
            )
            outcomes.append(outcome)
    return outcomes


def margins_after_each(victim: Victim, threat: Threat, target: int, moves: ArrayLike) -> list[float]:
    """The target's margin after the first move, after the first two, and so on."""
    pairs = np.asarray(moves, np.int64).reshape(-1, 2)
    prefixes = Moves.of([pairs[: count + 1] for count in range(len(pairs))], threat.paired)
    targets = np.full(len(pairs), target)
    return margins(victim.exact_logits(targets, prefixes), victim.graph.labels[targets]).tolist()


def named_links(threat: Threat, moves: Ints) -> list[list[Name]]:
    links, names = threat.changed_links(moves).tolist(), threat.graph.node_names
    return links if names is None else [[names[u], names[v]] for u, v in links]
