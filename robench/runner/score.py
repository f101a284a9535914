"""The Score job: what the unmodified defense says about each attacked graph."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robench.arrays import Floats, Ints
from robench.core.margins import margins
from robench.core.records import Name, Outcome
from robench.core.threats import Threat
from robench.core.victim import Victim
from robench.errors import MethodError
from robench.graph.moves import Moves
from robench.runner.certificates import certify
from robench.runner.legality import check_legal
from robench.runner.search import Found


class Effort(NamedTuple):
    """What an attack could and did spend on one target, and the member that found those moves."""

    allowed: int
    spent: int
    flips: list[list[Name]]
    finder: str | None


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
    labels = victim.graph.labels[targets]
    answers = [Moves.of(lists, threat.paired) for lists in found.moves]
    for answer, limits in zip(answers, allowed, strict=True):
        check_legal(answer, threat, targets, limits)
    victim.confirm_fields(targets, answers[-1])
    proofs = certify(victim, threat, targets, allowed, exhaustive)

    moves, logits = Moves.none(len(targets), threat.paired), victim.logits[targets]
    finders = np.full(len(targets), None)
    outcomes: list[Outcome] = []
    for step, answer in enumerate(answers):
        live = np.flatnonzero(logits.argmax(1) == labels)
        logits[live] = victim.exact_logits(targets[live], answer.take(live))
        moves, finders[live] = moves.replaced(live, answer.take(live)), np.array(found.found_by[step])[live]
        efforts = [
            Effort(int(limit), int(moves.counts[i]), named_links(threat, moves[i]), finders[i])
            for i, limit in enumerate(allowed[step])
        ]
        outcomes += judge(victim, targets, budgets[step], logits, proofs[step], efforts)
    return outcomes


def judge(
    victim: Victim,
    targets: Ints,
    budget: float,
    logits: Floats,
    proofs: Sequence[bool | None],
    efforts: Sequence[Effort],
) -> Iterator[Outcome]:
    """Each target's outcome at one budget, from its logits under attack. A broken proof is an error."""
    graph, labels, classes = victim.graph, victim.graph.labels[targets], victim.graph.class_names
    predictions, margin = logits.argmax(1).tolist(), margins(logits, labels).tolist()
    for i, (target, proof, effort) in enumerate(zip(targets, proofs, efforts, strict=True)):
        name, held = graph.node_name(target), predictions[i] == labels[i]
        if proof and not held:
            raise MethodError(f"the defense certified node {name}, yet the attack broke it")
        yield Outcome(
            budget=budget,
            target=name,
            label=classes[labels[i]],
            degree=int(graph.degrees[target]),
            allowed=effort.allowed,
            spent=effort.spent,
            flips=effort.flips,
            clean_prediction=classes[victim.predictions[target]],
            prediction=classes[predictions[i]],
            margin=margin[i],
            broken_by=None if held else effort.finder,
            certified=proof,
        )


def margins_after_each(victim: Victim, threat: Threat, target: int, moves: ArrayLike) -> list[float]:
    """The target's margin after the first move, after the first two, and so on."""
    pairs = np.asarray(moves, np.int64).reshape(-1, 2)
    prefixes = Moves.of([pairs[: count + 1] for count in range(len(pairs))], threat.paired)
    targets = np.full(len(pairs), target)
    return margins(victim.exact_logits(targets, prefixes), victim.graph.labels[targets]).tolist()


def named_links(threat: Threat, moves: Ints) -> list[list[Name]]:
    links, names = threat.changed_links(moves).tolist(), threat.graph.node_names
    return links if names is None else [[names[u], names[v]] for u, v in links]
