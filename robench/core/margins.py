"""The logit margin: the true class's logit less the largest other."""

import numpy as np

from robench.arrays import Floats, Ints


def _without_labels(logits: Floats, labels: Ints) -> Floats:
    others = logits.copy()
    others[np.arange(len(labels)), labels] = -np.inf
    return others


def best_rivals(logits: Floats, labels: Ints) -> Ints:
    return _without_labels(logits, labels).argmax(1)


def ranked_rivals(logits: Floats, labels: Ints, count: int) -> Ints:
    """Each row's strongest other classes, at most `count` of them."""
    return np.argsort(-_without_labels(logits, labels), axis=1, kind="stable")[
        :, : min(count, logits.shape[1] - 1)
    ]


def margins(logits: Floats, labels: Ints, rivals: Ints | None = None) -> Floats:
    """Against the given rival classes, or against each row's strongest."""
    rows = np.arange(len(labels))
    return logits[rows, labels] - logits[rows, best_rivals(logits, labels) if rivals is None else rivals]
