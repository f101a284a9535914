"""What a check reports, and the small graph that checks run on."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import scipy.sparse as sp

from robench.core.attack import Unsupported
from robench.core.registry.sources import Source
from robench.errors import RobenchError, UsageError
from robench.graph.graph import Graph, Split

_NODES, _ISOLATED = 80, 2
_FRAMEWORK = Path(__file__).parents[1]


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""  # what to change, or why it was skipped


class Breach(RobenchError):
    """A broken rule. The message says what to change."""


class NotApplicable(RobenchError):
    """A rule that does not bind this method."""


def finding(title: str, check: Callable[[], object], advice: str = "") -> Finding:
    """Run one check. `advice` follows the description of an error that the method raises."""
    try:
        check()
    except NotApplicable as reason:
        return Finding(title, "skipped", str(reason))
    except (Breach, UsageError, Unsupported) as breach:
        return Finding(title, "failed", str(breach))
    except Exception as error:
        return Finding(title, "failed", f"{_describe(error).rstrip('.')}. {advice}".strip())
    return Finding(title, "passed")


def _describe(error: Exception) -> str:
    if isinstance(error, RobenchError):
        return str(error)[:1].upper() + str(error)[1:]
    paths = [(Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    own = [(p, n) for p, n in paths if Source(p.stem, p).is_local and not p.is_relative_to(_FRAMEWORK)]
    place = f" at {own[-1][0].name}, line {own[-1][1]}" if own else ""
    return f"{type(error).__name__}{place}: {error}"


def trial_graph(num_features: int = 24, num_classes: int = 3) -> tuple[Graph, Split]:
    """A long, thin, asymmetric graph, so that reach shows. Its last nodes are isolated."""
    rng = np.random.default_rng(0)
    nodes = max(_NODES, 6 * num_classes)
    linked = nodes - _ISOLATED
    near = np.array(
        [(u, u + step) for u in range(linked - 3) for step in (1, 2, 3)] + [(linked - 2, linked - 1)]
    )
    near = near[(near[:, 1] - near[:, 0] == 1) | (rng.random(len(near)) < 0.2)]
    direction = rng.choice(["forward", "backward", "both"], len(near), p=[0.45, 0.4, 0.15])
    links = np.unique(
        np.concatenate([near[direction != "backward"], near[direction != "forward", ::-1]]), axis=0
    )

    labels = np.arange(nodes) * num_classes // nodes
    topical = np.arange(num_features) % num_classes == labels[:, None]
    present = rng.random(topical.shape) < np.where(topical, 0.5, 0.15)
    present[np.arange(nodes), rng.integers(num_features, size=nodes)] = True
    features = sp.csr_array((present * rng.uniform(0.5, 1, present.shape)).astype(np.float32))
    graph = Graph(links, features, labels, class_names=range(num_classes))
    return graph, Split(*(np.arange(part, nodes, 3) for part in range(3)))
