"""What a fit must satisfy to be reported.

The likelihood of a mixture is unbounded: a regime can shrink onto a few rows. So the answer is the
best maximum that is sound, not the best.
"""

from enum import Enum

import numpy as np
import pandas as pd

from tailcast.analyses.regime.model import LEAST_SCALE, Layout
from tailcast.data.calendars import label
from tailcast.numerics.arrays import Bools, Floats, Ints

LEAST_SHARE = 0.05
STALE_RUN = 3
_EXTREME = 12
DISTINCT_RATIO = 1.2
"""Volatilities closer than this can trade places, and so names, from one refit to the next."""


class Flaw(Enum):
    """Why a maximum is passed over. The values complete an error message."""

    COLLAPSED = "a regime's volatility collapsed to under 5% of the target's"
    STALE = "a regime was built on identical values"
    RARE = "the most volatile regime held too few rows"
    THIN = "a calmer regime held too few rows"


def least_occupancy(layout: Layout, rows: int) -> float:
    """The expected number of rows that every regime must hold."""
    return max(LEAST_SHARE * rows, 2.0 * layout.per_regime)


def _run_lengths(values: Floats) -> Ints:
    run = np.cumsum(np.diff(values, prepend=np.nan) != 0)
    lengths: Ints = np.bincount(run)[run]
    return lengths


def stale_rows(values: Floats) -> Bools:
    """Rows in a run of identical values, as when a price feed has stopped, or at the commonest."""
    distinct, counts = np.unique(values, return_counts=True)
    commonest = (values == distinct[counts.argmax()]) & (counts.max() >= STALE_RUN)
    stale: Bools = commonest | (_run_lengths(values) >= STALE_RUN)
    return stale


def describe_oddities(values: Floats, periods: pd.PeriodIndex) -> list[str]:
    """Stale runs and extreme returns, which bend a fit or prevent one."""
    oddities = []
    lengths = _run_lengths(values)
    if lengths.max() >= 2 * STALE_RUN:
        first = int(lengths.argmax())
        oddities.append(
            f"The return is {values[first]:.4g} for {lengths[first]} periods running, "
            f"{label(periods[first])} to {label(periods[first + lengths[first] - 1])}, which looks "
            "like stale data and understates volatility. Correct it or move the sample past it."
        )
    distances = np.abs(values - np.median(values))
    worst, deviation = int(distances.argmax()), 1.4826 * np.median(distances)
    if distances[worst] > _EXTREME * deviation > 0:
        oddities.append(
            f"The return of {values[worst]:.4g} in {label(periods[worst])} is "
            f"{distances[worst] / deviation:.0f} times the usual deviation. Check it; if it is "
            'real, "errors": "t" keeps it from shaping a regime.'
        )
    return oddities


def find_flaw(layout: Layout, theta: Floats, smoothed: Floats, stale: Bools) -> Flaw | None:
    """Why a point of a standardised problem is unsound, if it is."""
    log_scales = layout.split(theta).log_scales
    if not log_scales.min() >= np.log(LEAST_SCALE):
        return Flaw.COLLAPSED
    occupancy = smoothed.sum(axis=1)
    if (smoothed @ stale > occupancy / 2).any():
        return Flaw.STALE
    thin = ~(occupancy >= least_occupancy(layout, len(stale)))
    if not thin.any():
        return None
    return Flaw.RARE if thin[log_scales[:, 0].argmax()] and thin.sum() == 1 else Flaw.THIN
