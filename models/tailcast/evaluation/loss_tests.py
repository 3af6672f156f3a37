"""Is one forecast's loss lower than another's?

The textbook p-values reject too often when forecasts differ persistently, as those built on
valuation ratios do. These come from flipping the sign of whole blocks of the loss difference,
which keeps its runs and its volatile spells.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr

from tailcast.evaluation.breaches import has_few_breaches
from tailcast.evaluation.draws import Draws
from tailcast.forecasting.measures import Output
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.bootstrap import Tested, default_block_length, upper_tail_p
from tailcast.numerics.regression import (
    autocorrelation,
    long_run_variance,
)

# With fewer blocks than this, flipping them has little power.
FEWEST_BLOCKS = 12
IDENTICAL = 1e-4
"""Forecasts that differ by less than this many standard deviations of the outcomes are one."""

TIE = 1 - 1e-9
"""The draw that flips nothing must count as equal to the data, whatever the rounding."""


class Comparison(NamedTuple):
    """The Diebold-Mariano test; NaN where it cannot be made."""

    statistic: float = np.nan
    """Positive where the forecast's loss is lower than the benchmark's."""
    p_value: float = np.nan
    asymptotic_p: float = np.nan
    """Harvey, Leybourne and Newbold's (1997), from Student's t."""


def are_identical(gap: Floats, outcomes: Floats) -> bool:
    """Whether the `gap` between two forecasts is mere rounding."""
    return bool(np.abs(gap).max() <= IDENTICAL * outcomes.std())


def memory_length(gap: Floats, outcomes: Floats, horizon: int, brevity: float = 1.0) -> float:
    """How many periods a loss difference stays related to itself.

    Noise hides that in the losses, but it shows in the `gap` between the two forecasts.
    `brevity` scales the length allowed for when it shows none.
    """
    persistence = autocorrelation(gap) if gap.std() > 1e-9 * outcomes.std() else 0.0
    return max(1.5 / (1 - persistence), brevity * max(default_block_length(len(gap)), 4 * horizon))


def block_numbers(periods: int, length: float) -> Ints:
    """Each period's block, for blocks as equal as possible and no shorter than `length`."""
    return np.arange(periods) * int(periods / max(length, 1) + 1e-9) // periods


def _studentised_mean(values: Floats, horizon: int) -> float:
    """The mean over its standard error, for values that overlap by `horizon` - 1 periods."""
    if len(values) <= 2 * horizon or not np.ptp(values) > 1e-9 * np.abs(values).max():
        return np.nan
    variance = long_run_variance(values, horizon - 1, "uniform")
    if variance <= 0:
        # Uniform weights are right for an overlap but can go negative; Bartlett's cannot.
        variance = long_run_variance(values, horizon - 1)
    return float(values.mean() / np.sqrt(variance / len(values)))


def corrected_t_ratio(values: Floats, horizon: int) -> float:
    """The studentised mean with Harvey, Leybourne and Newbold's (1997) small-sample factor."""
    n = len(values)
    factor = (n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n
    return _studentised_mean(values, horizon) * float(np.sqrt(factor))


def clark_west(outcomes: Floats, forecast: Floats, benchmark: Floats, horizon: int = 1) -> Tested:
    """Clark and West's (2007) one-sided test that a model improves on the benchmark it nests.

    Their adjusted loss difference equals 2 (outcome - benchmark) (forecast - benchmark).
    """
    statistic = _studentised_mean((outcomes - benchmark) * (forecast - benchmark), horizon)
    return Tested(statistic, float(ndtr(-statistic)))


def diebold_mariano(
    gains: Floats, gap: Floats, outcomes: Floats, output: Output, draws: Draws
) -> Comparison:
    """The two-sided test that the losses saved, `gains`, have a mean of zero.

    `gap` is the difference between the two forecasts. It takes twelve forecasts, ten that do not
    overlap, and for a quantile enough breaches.
    """
    n, horizon = len(gains), output.horizon
    if n < max(FEWEST_BLOCKS, 10 * horizon) or has_few_breaches(output.level, n, horizon):
        return Comparison()
    if are_identical(gap, outcomes) or not gains.any():
        return Comparison()
    blocks = block_numbers(n, min(memory_length(gap, outcomes, horizon), n / FEWEST_BLOCKS))
    sums = np.bincount(blocks, gains)
    p_value = upper_tail_p(abs(sums.sum()) * TIE, np.abs(sums @ draws.signs(len(sums))))
    statistic = corrected_t_ratio(gains, horizon)
    return Comparison(statistic, p_value, float(2 * stdtr(n - 1, -abs(statistic))))
