"""Between standardised errors and returns. Compounded returns are forecast as log growth."""

from typing import NamedTuple

import numpy as np

from tailcast.analyses.outlook.location import Sum
from tailcast.numerics.arrays import Floats

# A t tail has no mean once exponentiated, so growth is linear beyond this many deviations.
_LAST_COMPOUNDED_GAIN = 3
# The share of a total loss from which a single period's losses bend toward it.
_BEND = 0.75


class Growth(NamedTuple):
    """Forecasts of the return over one period, of a sum of amounts, or of log(1 + return)."""

    centre: Floats
    scale: Floats
    steady_scale: Floats
    """What the scale would be if no shock carried over."""
    unit: float
    in_logs: bool

    @classmethod
    def of(cls, moments: Sum, horizon: int, unit: float) -> "Growth":
        """`unit` is a return of 100%, and infinite for amounts."""
        mean, variance, noise = moments
        if horizon == 1 or np.isinf(unit):
            return cls(mean, np.sqrt(variance), np.sqrt(noise), unit, False)
        # Each period is lognormal, with the average mean and variance.
        growth = np.maximum(1 + mean / horizon / unit, 0.01)
        spread = horizon * np.log1p(noise / horizon / (unit * growth) ** 2)
        centre = horizon * np.log(growth) - spread / 2
        return cls(centre, np.sqrt(spread * variance / noise), np.sqrt(spread), unit, True)

    def errors(self, returns: Floats) -> Floats:
        """One for each forecast."""
        if self.in_logs:
            returns = np.log(np.maximum(1 + returns / self.unit, 1e-12))
        return (returns - self.centre) / self.scale

    def returns(self, errors: Floats, interest: Floats, spared: Floats, worst: Floats) -> Floats:
        """For a row of errors to each forecast.

        Interest that falls stops at zero, so for that share of a series only noise makes a loss,
        and only beyond `spared` deviations.
        Nothing loses more than everything, unless its `worst` return shows that it can.
        """
        centre, scale = self.centre[:, None], self.scale[:, None]
        of_losses = self.scale - interest * np.maximum(self.scale - self.steady_scale, 0)
        floor = np.minimum(centre + of_losses[:, None] * (errors + spared[:, None]), 0)
        values = np.maximum(centre + scale * errors, floor)
        if self.in_logs:
            compounded = np.minimum(values, centre + scale * _LAST_COMPOUNDED_GAIN)
            grown: Floats = (np.exp(compounded) * (1 + values - compounded) - 1) * self.unit
            return grown
        bent = (values < -_BEND * self.unit) & (worst >= -self.unit)[:, None]
        left = (1 - _BEND) * np.exp((values[bent] / self.unit + _BEND) / (1 - _BEND))
        values[bent] = (left - 1) * self.unit
        return values
