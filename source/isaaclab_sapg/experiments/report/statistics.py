"""Estimates from independent samples, such as seeds or environments. What too few samples cannot tell is NaN."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

CONFIDENCE = 0.95
SIGNIFICANCE = 0.05


class Estimate(NamedTuple):
    """A value and its confidence interval."""

    value: float
    low: float = math.nan
    high: float = math.nan


def mean_estimate(samples: Sequence[float]) -> Estimate:
    """Return the mean with Student's t interval."""
    mean = float(np.mean(samples))
    margin = stats.t.ppf((1 + CONFIDENCE) / 2, len(samples) - 1) * deviation(samples) / math.sqrt(len(samples))
    return Estimate(mean, mean - float(margin), mean + float(margin))


def deviation(samples: Sequence[float]) -> float:
    """Return the sample standard deviation."""
    return float(np.std(samples, ddof=1)) if len(samples) > 1 else math.nan


def iqm_estimate(samples: Sequence[float]) -> Estimate:
    """Return the interquartile mean with a percentile bootstrap interval, which is the same at every call."""

    def iqm(values: np.ndarray, axis: int = 0) -> np.ndarray:
        return stats.trim_mean(values, 0.25, axis=axis)

    values = np.sort(samples)
    if len(values) < 2:
        return Estimate(float(values[0]))
    result = stats.bootstrap((values,), iqm, confidence_level=CONFIDENCE, method="percentile", rng=0)
    return Estimate(float(iqm(values)), *map(float, result.confidence_interval))


def p_value(first: Sequence[float], second: Sequence[float]) -> float:
    """Return Welch's two-sided p-value for equal means."""
    moments = [(np.mean(samples), deviation(samples), len(samples)) for samples in (first, second)]
    if moments[0][1] == moments[1][1] == 0:
        return float(moments[0][0] == moments[1][0])
    return float(stats.ttest_ind_from_stats(*moments[0], *moments[1], equal_var=False).pvalue)
