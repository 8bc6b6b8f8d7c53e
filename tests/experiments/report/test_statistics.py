import itertools
import math

import numpy as np
import pytest
from scipy import stats

from isaaclab_sapg.experiments.report.figures import nearest_policies
from isaaclab_sapg.experiments.report.statistics import iqm_estimate, mean_estimate, p_value


def test_mean_interval_by_hand():
    margin = 4.302653 * math.sqrt(7 / 3)  # t at 97.5% with 2 degrees of freedom, and the variance over 3.
    assert mean_estimate([1, 2, 6]) == pytest.approx((3, 3 - margin, 3 + margin))


def test_interquartile_mean_by_hand_and_its_interval_by_enumeration():
    assert iqm_estimate([1000, 1, 2, 3, 4, 9, -50, 10]).value == 4.5
    samples = [0.0, 1.0, 3.0, 7.0, 20.0]
    every = [np.mean(sorted(draw)[1:4]) for draw in itertools.product(samples, repeat=5)]
    _, low, high = iqm_estimate(samples)
    assert np.quantile(every, 0.015) <= low <= np.quantile(every, 0.035)
    assert np.quantile(every, 0.965) <= high <= np.quantile(every, 0.985)
    assert iqm_estimate(samples[::-1]) == iqm_estimate(samples)


def test_p_values_are_scipys():
    rng = np.random.default_rng(0)
    for sizes in ((2, 2), (3, 5), (10, 4)):
        first, second = rng.normal(0, 1, sizes[0]), rng.normal(1, 3, sizes[1])
        assert p_value(first, second) == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)


def test_too_few_samples_and_constant_ones():
    assert all(map(math.isnan, (p_value([1], [2, 3]), mean_estimate([1]).low, iqm_estimate([1]).high)))
    assert (p_value([0, 0], [0, 0]), p_value([0, 0], [1, 1])) == (1, 0)
    assert iqm_estimate([2, 2, 2]) == mean_estimate([2, 2, 2]) == (2, 2, 2)


def test_nearest_policies_are_read_along_rows():
    assert nearest_policies(np.array([[0, 1, 9], [5, 0, 2], [1, 3, 0]])).tolist() == [2, 0]
