"""The rules for an attack and for a threat."""

from functools import partial

import numpy as np

from robench.contract.defenses import briefly_fitted
from robench.contract.findings import Breach, Finding, NotApplicable, finding
from robench.core.attack import Unsupported
from robench.core.global_problem import GlobalProblem
from robench.core.registry import Method, names, resolve
from robench.core.threats import Threat
from robench.core.victim import Victim
from robench.data.splits import training_graph
from robench.graph.graph import Graph, Split
from robench.runner.global_scope import search_global
from robench.runner.search import search

_TARGETS = 4


def check_attack(method: Method, graph: Graph, split: Split) -> list[Finding]:
    """Under each built-in threat, or its own: legal moves, within budget, that follow the seed."""
    gcn = briefly_fitted(resolve("defense", "gcn"), graph, split)
    victim = Victim(gcn, graph, surrogate=lambda: Victim(gcn, graph))
    right = split.test[victim.predictions[split.test] == graph.labels[split.test]]
    targets = np.union1d(right[:_TARGETS], [graph.num_nodes - 1])  # the last is isolated
    allowed = np.array([[1], [3]]).repeat(len(targets), axis=1)
    known = training_graph(graph, split, targets[:0]).labels

    def answers(rules: Threat) -> list[object]:
        attack = method.without("threat").build()
        found = []
        if "targeted" in attack.games:
            found.append(search(victim, attack, rules, targets, allowed, known, seed=0))
        if "poisoning" in attack.games:
            problem = GlobalProblem.of(victim, rules, targets, known, split.train, 0, attack.poisons_only)
            found.append(search_global(attack, problem, allowed[:, 0]))
        return [answer.moves for answer in found]

    def under(threat: str) -> None:
        rules = resolve("threat", threat).build().bind(graph, 0)
        try:
            first, second = answers(rules), answers(rules)
        except Unsupported as reason:
            raise NotApplicable(str(reason)) from reason
        if first != second:
            raise Breach("Two searches from the same seed differ. Draw from problem.rng, and keep no state.")

    builtin = [name for name in names("threat") if resolve("threat", name).is_builtin]
    advice = "Return one list of (u, v) a target, within problem.budgets, that problem.threat.allows."
    threats = [method.params["threat"]] if "threat" in method.params else builtin
    return [
        finding(f"legal, repeatable moves under {name}", partial(under, name), advice) for name in threats
    ]


def check_threat(method: Method, graph: Graph, split: Split) -> list[Finding]:
    """Ask about every move against a few targets."""
    grid = np.meshgrid(split.test[:_TARGETS], *[np.arange(graph.num_nodes)] * 2, indexing="ij")
    moves = np.stack(grid).reshape(3, -1)
    moves = moves[:, moves[1] != moves[2]]
    target, u, v = moves

    def allows(*arrays: np.ndarray) -> np.ndarray:
        return method.build().bind(graph, 0).allows(*arrays)

    def answers() -> None:
        answer = allows(*moves)
        if not isinstance(answer, np.ndarray) or answer.dtype != bool or answer.shape != u.shape:
            raise Breach("allows(target, u, v) must return a NumPy array of booleans, one a move.")

    def repeats() -> None:
        if not np.array_equal(allows(*moves)[::-3], allows(*moves[:, ::-3])):
            raise Breach("An answer changes between calls. Let it depend on self.seed and the move alone.")

    def promises() -> None:
        threat, answer = method.build().bind(graph, 0), allows(*moves)
        affordable = ~threat.rationed(*moves) | (threat.ration(np.full(len(u), graph.num_nodes)) > 0)
        touches = (u == target) | (threat.paired & (v == target))
        if threat.locks_out_links and (answer & affordable & touches).any():
            raise Breach("It allows an out-link of the target. Forbid that, or set locks_out_links = False.")
        if threat.paired and not np.array_equal(answer, allows(target, v, u)):
            raise Breach("It is paired, so allows must give one answer for (u, v) and (v, u).")
        third = (u != target) & (v != target)
        verdicts = np.stack([u, v, answer, threat.rationed(*moves)], 1)[third]
        if threat.reads_ends and len(np.unique(verdicts, axis=0)) > len(np.unique(verdicts[:, :2], axis=0)):
            raise Breach(
                "Two targets that are not a move's ends get different answers. Set reads_ends = False."
            )
        if (sources := threat.sources()) is not None and not np.isin(u[answer], sources).all():
            raise Breach("It allows moves from nodes that sources() leaves out. List them, or return None.")

    first = finding("one answer a move", answers, "target, u and v are arrays of one length.")
    if first.status == "failed":
        return [first]
    return [first, finding("determinism", repeats), finding("declared promises", promises)]
