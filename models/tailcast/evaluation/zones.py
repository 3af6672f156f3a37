"""The traffic light on a forecast of risk. It is one-sided: too much caution is no failure."""

from typing import Literal

from scipy.special import bdtrc

from tailcast.evaluation.breaches import SIZE
from tailcast.evaluation.pairing import Paired

Zone = Literal["green", "amber", "red", "cannot_tell"]

RED = 1e-4
"""With `SIZE`, the Basel Committee's two thresholds."""


def zone_of(p_value: float, forecasts: Paired) -> Zone:
    """With few breaches expected, forecasts can fail but not pass."""
    if p_value <= SIZE:
        return "red" if p_value <= RED else "amber"
    return "green" if p_value > SIZE and not forecasts.has_few_breaches else "cannot_tell"


def quantile_zone(quantile: Paired) -> Zone:
    """From the chance of so many breaches or more, among forecasts that do not overlap."""
    apart, level = quantile.apart(), quantile.output.level
    assert level is not None
    return zone_of(bdtrc(apart.breached.sum() - 1, len(apart), min(level, 1 - level)), quantile)
