"""Summaries of many sorted samples at once."""

import math

import numpy as np

from tailcast.numerics.arrays import Floats
from tailcast.numerics.compiled import kernel, kernel_with


@kernel_with(fastmath={"reassoc"})
def _sums_about(values: Floats, centre: float) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(len(values)):
        total += values[i] - centre
        squares += (values[i] - centre) ** 2
    return total, squares


@kernel
def _negatives(values: Floats) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] < 0
    return count


@kernel
def summarise_sorted(samples: Floats, levels: Floats) -> Floats:
    """For each ascending row, padded with NaN: its quantile at each level, the mean below each, and
    its mean, standard deviation and share of negatives. NaN for fewer than two values.

    A quantile is the smallest value that minimises the tick loss, as in `sample_quantiles`.
    """
    count = len(levels)
    found = np.full((len(samples), 2 * count + 3), np.nan)
    for row in range(len(samples)):
        n = samples.shape[1]
        while n and math.isnan(samples[row, n - 1]):
            n -= 1
        values = samples[row, :n]
        if n < 2:
            continue
        for column in range(count):
            rank = math.ceil(n * levels[column] * (1 - 1e-12))
            found[row, column] = quantile = values[rank - 1]
            beyond = _sums_about(values[:rank], quantile)[0]
            found[row, count + column] = quantile + beyond / (n * levels[column])
        mean = _sums_about(values, 0.0)[0] / n
        found[row, -3], found[row, -2] = mean, math.sqrt(_sums_about(values, mean)[1] / (n - 1))
        found[row, -1] = _negatives(values) / n
    return found
