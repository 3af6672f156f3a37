"""Is one forecast's loss lower than another's?

The textbook p-values reject too often when forecasts differ persistently, as those built on
valuation ratios do. These come from flipping the sign of whole blocks of the loss difference,
which keeps its runs and its volatile spells.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from tailcast.evaluation.breaches import has_few_breaches
from tailcast.evaluation.draws import Draws
from tailcast.forecasting.measures import Output
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.bootstrap import Tested, default_block_length, upper_tail_p
from tailcast.numerics.regression import autocorrelation, long_run_variance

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


def _widening(gap: Floats, outcomes: Floats, level: float | None, blocks: int) -> float:
    """How much wider the total's spread is than its blocks show, since neighbours are related.

    A loss difference is noise plus a part that lasts as the gap does. If the two forecasts' errors
    are unrelated, that part has about `share` of the long-run variance. The fourth root is from
    simulation: a smaller power lets the size pass 8%.
    """
    n, efficiency = len(gap), 1.0
    # Means of three periods, so that quick changes do not hide a slow one.
    slow = gap[n % 3 :].reshape(-1, 3).mean(axis=1)
    memory = 3 / (1 - autocorrelation(slow))
    if level is not None:
        # Against a mean, for normal returns: a wrong quantile shows less in its loss.
        efficiency = np.exp(-(ndtri(level) ** 2)) / (2 * np.pi * level * (1 - level))
    lasting = efficiency * slow.var() * memory
    share = lasting / (lasting + 4 * outcomes.var()) if lasting else 0.0
    return float((1 + share * (min(memory / n, 0.5) * blocks) ** 2) ** 0.25)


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
    blocks = block_numbers(n, min(memory_length(gap, outcomes, horizon), n / FEWEST_BLOCKS))
    sums = np.bincount(blocks, gains)
    if are_identical(gap, outcomes) or not sums.any():
        return Comparison()
    totals = np.abs(np.append(sums.sum(), sums @ draws.signs(len(sums))))
    # As t-ratios of the blocks, which have no ceiling, a clear lead survives any widening.
    ratios = totals / np.sqrt(len(sums) * (sums @ sums) * (1 + 1e-6) - totals**2)
    widening = _widening(gap, outcomes, output.level, len(sums))
    p_value = upper_tail_p(ratios[0] * TIE / widening, ratios[1:])
    statistic = corrected_t_ratio(gains, horizon)
    return Comparison(statistic, p_value, float(2 * stdtr(n - 1, -abs(statistic))))
