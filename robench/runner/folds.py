"""A protocol made concrete on a graph: each split's nodes, targets and budgets."""

import math
from fractions import Fraction

import numpy as np

from robench.arrays import Ints
from robench.core.records import Protocol
from robench.data.splits import choose_targets, make_split, moved_to_test, target_pool
from robench.graph.graph import Graph
from robench.runner.jobs import Batch, Described, Fold

BATCH_SIZE = 100


def make_fold(graph: Graph, protocol: Protocol, index: int, device: str) -> tuple[Fold, Ints]:
    """Split number `index`, and its targets."""
    seed = protocol.seed
    split = make_split(graph, protocol.split, seed, index)
    pool = target_pool(split, seed, index)
    count = protocol.targets if protocol.game == "targeted" else graph.num_nodes
    targets = choose_targets(graph, split, protocol.setting, seed, index, count, protocol.target_ids)
    if protocol.setting == "inductive":
        held_out, evaluated = np.union1d(pool, targets), pool
    else:
        held_out, evaluated = pool[:0], split.test
    if protocol.target_ids:
        split = moved_to_test(split, targets)
    return Fold(graph.digest, seed, index, split, held_out, evaluated, device), targets


def allowed_flips(degrees: Ints, protocol: Protocol) -> Ints:
    """Units of budget: one row a budget, one column a target."""
    if protocol.budget_kind == "flips":
        allowed = [[int(count)] * len(degrees) for count in protocol.budgets]
    else:  # in floating point, 0.28 of 25 links would round up to 8
        rates = [Fraction(str(rate)) for rate in protocol.budgets]
        allowed = [[math.ceil(rate * degree) for degree in degrees.tolist()] for rate in rates]
    return np.array(allowed, np.int64).clip(0, protocol.max_flips)


def make_batches(graph: Graph, protocol: Protocol, threat: Described, targets: Ints) -> list[Batch]:
    """Chunks of a fixed size, so that no result depends on the workers. A global attack has one batch."""
    if protocol.game != "targeted":
        links = len(np.unique(np.sort(graph.links), axis=0) if threat.paired else graph.links)
        return [Batch(threat, targets, allowed_flips(np.array([links]), protocol), protocol.game)]
    chunks = np.split(targets, range(BATCH_SIZE, len(targets), BATCH_SIZE))
    return [Batch(threat, chunk, allowed_flips(graph.degrees[chunk], protocol)) for chunk in chunks]
