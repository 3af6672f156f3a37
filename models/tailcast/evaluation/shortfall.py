"""Was expected shortfall too small? Acerbi and Szekely's (2017) minimally biased test.

For a quantile q at level a, a period's realised shortfall is q - max(q - outcome, 0) / a. Its mean
is the true shortfall if q is right, and worse if q is wrong, so an error in q cannot hide risk.

The forecasts state how often the quantile is breached and how deep a breach is on average, but not
how depths vary. The p-value takes them to be gamma with the spread of a fat tail, which gives their
total a closed form.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc

from tailcast.evaluation.breaches import SIZE, is_hit
from tailcast.evaluation.coverage import binomial_chances
from tailcast.evaluation.pairing import Paired
from tailcast.evaluation.zones import Zone, zone_of
from tailcast.numerics.arrays import Floats

# The variance of a breach's depth over its squared mean: 0.85 for a normal tail, about 1.5 for
# Student's t with five degrees of freedom.
_DEPTH_VARIANCE = 1.5


class ShortfallTest(NamedTuple):
    """NaN where there is nothing to test."""

    ratio: float = np.nan
    """Realised over forecast shortfall; NaN if the forecasts are mostly gains."""
    p_value: float = np.nan
    power: float = np.nan
    """The chance of amber or red, were the quantile breached twice as often as stated."""
    zone: Zone = "cannot_tell"


def _chance_of_total(total: Floats | float, periods: int, rate: float) -> Floats:
    """That the depths of all breaches, each with mean 1, add up to `total` or more."""
    chances = binomial_chances(periods, rate)[1:]
    counts = np.flatnonzero(chances > 1e-14) + 1
    beyond = gammaincc(counts / _DEPTH_VARIANCE, np.asarray(total)[..., None] / _DEPTH_VARIANCE)
    chance: Floats = (beyond * chances[counts - 1]).sum(axis=-1)
    return chance


@lru_cache(maxsize=4096)
def _power(periods: int, level: float) -> float:
    spread = np.sqrt(periods * level * (1 + _DEPTH_VARIANCE - level))
    totals = periods * level + spread * np.linspace(-min(periods * level / spread, 1), 3, 17)
    totals = np.maximum(totals, 0)
    null, doubled = (_chance_of_total(totals, periods, r) for r in (level, min(2 * level, 1)))
    return float(np.interp(-np.log(SIZE), -np.log(null), doubled))


def _in_own_units(shortfall: Paired, quantile: Paired) -> tuple[Floats, Floats, Floats]:
    """The shortfall, its distance below the quantile, and each breach's depth, over the size of the
    shortfall. Near zero its distance stands in for its size.
    """
    gaps = np.maximum(quantile.forecast - shortfall.forecast, 0)
    sizes = np.maximum(np.abs(shortfall.forecast), gaps)
    below = is_hit(quantile.outcomes, quantile.forecast)
    depths = np.where(below, quantile.forecast - quantile.outcomes, 0)
    sizes = np.where(sizes > 0, sizes, sizes.mean() or 1)
    return shortfall.forecast / sizes, gaps / sizes, depths / sizes


def shortfall_test(shortfall: Paired, quantile: Paired) -> ShortfallTest:
    """For a shortfall and the quantile at its level, on the same origins, all with outcomes.

    The ratio uses them all, and the test those that do not overlap.
    """
    level, horizon = shortfall.output.level, shortfall.output.horizon
    if level is None or not len(shortfall):
        return ShortfallTest()
    stated, gaps, depths = _in_own_units(shortfall, quantile)
    ratio = 1 + (gaps - depths / level).sum() / stated.sum() if stated.sum() < 0 else np.nan
    gaps, depth = gaps[::horizon], depths[::horizon].sum()
    # Periods with unequal gaps vary as much as fewer equal ones.
    periods = round(gaps.sum() ** 2 / (gaps**2).sum()) if gaps.any() else len(gaps)
    if depth == 0:
        p_value = 1.0
    else:
        # A shortfall that equals its quantile says that nothing lies beyond it.
        total = depth * periods / gaps.sum() if gaps.any() else np.inf
        p_value = float(_chance_of_total(total, periods, level))
    return ShortfallTest(ratio, p_value, _power(periods, level), zone_of(p_value, shortfall))
