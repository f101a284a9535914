import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from robench.report.statistics import holm, interval, paired_p_value, std_over_splits


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(-3, 3), max_size=9))
def test_paired_test_equals_enumerating_every_sign(differences):
    sums = [abs(np.dot(signs, differences)) for signs in itertools.product((-1, 1), repeat=len(differences))]
    expected = np.mean(np.array(sums) >= abs(sum(differences)))
    assert paired_p_value(np.array(differences, int)) == pytest.approx(expected)


@pytest.mark.parametrize(("wins", "losses"), [(12, 3), (0, 7), (5100, 4900)])
def test_paired_test_is_mcnemars_on_one_budget(wins, losses):
    differences = np.repeat([1, -1, 0], [wins, losses, 50])
    assert paired_p_value(differences) == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)


def test_holm_scales_by_rank_and_never_decreases():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert holm([]) == []


def test_interval_agrees_with_resampling_splits_then_targets_one_by_one():
    generator = np.random.default_rng(1)
    splits = [generator.random(20) < rate for rate in np.linspace(0.2, 0.9, 10)]
    means = [
        np.mean([generator.choice(splits[split], 20) for split in generator.integers(10, size=10)])
        for _ in range(2000)
    ]
    values = np.concatenate(splits)
    assert interval(values, [20] * 10) == pytest.approx(np.quantile(means, [0.025, 0.975]), abs=0.015)
    assert interval(values, [20] * 10) == interval(values, [20] * 10)


def test_one_split_has_no_std_but_still_an_interval():
    values = np.arange(40) < 20
    low, high = interval(values, [40])
    assert std_over_splits(values, [40]) == 0
    assert std_over_splits(values, [20, 20]) == 0.5
    assert 0.3 < low < 0.4 and 0.6 < high < 0.7
