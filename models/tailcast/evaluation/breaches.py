"""When an outcome breaches a quantile, and when breaches are too few to judge by."""

import numpy as np

from tailcast.numerics.arrays import Bools, Floats

SIZE = 0.05
"""The level of every verdict on a backtest."""
FEW_BREACHES = 5
LAGS = 4
"""How many earlier hits the DQ test regresses a hit on."""


def is_hit(outcomes: Floats, forecasts: Floats) -> Bools:
    """Whether each outcome is below its forecast by more than floating-point noise.

    With rounded returns a forecast often equals the outcome, and noise would decide by the units.
    """
    hits: Bools = outcomes < forecasts - 1e-10 * np.abs(outcomes).max(axis=0, initial=0)
    return hits


def is_breach(outcomes: Floats, forecasts: Floats, level: float) -> Bools:
    """Whether each outcome is beyond its quantile: below one up to the median, above the rest."""
    return is_hit(outcomes, forecasts) if level <= 0.5 else is_hit(-outcomes, -forecasts)


def expected_breaches(level: float, periods: float) -> float:
    """How many a right forecast of the quantile has."""
    return periods * min(level, 1 - level)


def has_few_breaches(level: float | None, periods: int, horizon: int = 1) -> bool:
    """Whether fewer than `FEW_BREACHES` are expected among forecasts that do not overlap.

    The bolder forecast then leads until its first breach, and a test of losses believes it. So no
    two forecasts are compared, and coverage can fail its exact tests but not pass them.
    """
    return level is not None and expected_breaches(level, periods) < FEW_BREACHES * horizon - 1e-9
