"""Intervals and tests on per-target results. The same results always give the same figures."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from robench.arrays import Bools, Floats, Ints

SIGNIFICANCE = 0.05
RESAMPLES = 2000


def std_over_splits(values: Floats | Bools, sizes: Sequence[int]) -> float:
    """The population standard deviation of the splits' means. `sizes` counts each split's values."""
    return float(np.std([part.mean() for part in _by_split(values, sizes)]))


def interval(values: Floats | Bools, sizes: Sequence[int]) -> tuple[float, float]:
    """A 95% percentile interval for the mean, by resampling splits and then the targets of each."""
    # Values take only a few levels, so resampling a split's targets is one multinomial draw.
    levels, codes = np.unique(values, return_inverse=True)
    counts = np.array([np.bincount(part, minlength=len(levels)) for part in _by_split(codes, sizes)])
    return _resampled(tuple(levels.tolist()), tuple(map(tuple, counts.tolist())))


@lru_cache(maxsize=4096)  # a board shows one interval in several places
def _resampled(levels: tuple[float, ...], by_split: tuple[tuple[int, ...], ...]) -> tuple[float, float]:
    counts = np.array(by_split)
    totals = counts.sum(axis=1)
    generator = np.random.default_rng(0)
    picked = generator.integers(len(counts), size=(RESAMPLES, len(counts)))
    drawn = generator.multinomial(totals[picked], (counts / totals[:, None])[picked]).sum(axis=1)
    low, high = np.quantile((drawn * levels).sum(axis=1) / drawn.sum(axis=1), [0.025, 0.975])
    return float(low), float(high)


def paired_p_value(differences: Ints) -> float:
    """The exact two-sided sign-flip test that whole-number differences have mean zero.

    On differences of -1, 0 and 1 it is McNemar's exact test.
    """
    chances = np.ones(1)
    for step, count in zip(
        *np.unique(np.abs(differences[differences != 0]), return_counts=True), strict=True
    ):
        heads = _fair_binomial(count)
        spaced = np.zeros((len(heads) - 1) * step + 1)
        spaced[::step] = heads
        chances = np.convolve(chances, spaced)
    sums = 2 * np.arange(len(chances)) - (len(chances) - 1)
    return min(1.0, float(chances[np.abs(sums) >= abs(differences.sum())].sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values for one family of tests, in the order given."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted.tolist()


def _by_split(values: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    return [part for part in np.split(values, np.cumsum(sizes)[:-1]) if len(part)]


@lru_cache(maxsize=4096)
def _fair_binomial(count: int) -> Floats:
    """The chance of each number of heads, less the two tails that are too small for a float."""
    heads = np.arange(1, count + 1)
    logs = np.concatenate([[0], np.cumsum(np.log(count + 1 - heads) - np.log(heads))])
    weights = np.exp(logs - logs.max())
    return (weights / weights.sum())[np.minimum(weights, weights[::-1]) > 0]
