"""Hansen's (1994) skewed t, with mean 0 and variance 1. Arguments broadcast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import poch, stdtr, stdtrit

from tailcast.numerics.arrays import Floats

NORMAL_DEGREES = 1e9
"""So many that, with no skew, it is the normal distribution to nine digits."""


@dataclass(frozen=True)
class SkewedT:
    """b z + a is Student's t with unit variance, stretched by 1 - skew below 0, 1 + skew above."""

    degrees: Floats
    skew: Floats

    @cached_property
    def _unit(self) -> Floats:
        return np.sqrt(1 - 2 / self.degrees)

    def _mean_beyond(self, t: Floats | float) -> Floats:
        """The integral of x times the density of the unit-variance t, from `t` deviations out."""
        nu = self.degrees
        peak = poch(nu / 2, 0.5) / np.sqrt(np.pi * nu)
        decay = np.exp(-(nu - 1) / 2 * np.log1p(t**2 / nu))
        integral: Floats = self._unit * peak * decay * nu / (nu - 1)
        return integral

    @cached_property
    def _a_b(self) -> tuple[Floats, Floats]:
        a = 4 * self.skew * self._mean_beyond(0.0)
        return a, np.sqrt(1 + 3 * self.skew**2 - a**2)

    def _side_and_t(self, level: Floats) -> tuple[Floats, Floats]:
        """-1 below the mode and 1 above it; and Student's quantile as far out."""
        side = np.where(level < (1 - self.skew) / 2, -1.0, 1.0)
        return side, -side * stdtrit(
            self.degrees, ((1 + side) / 2 - side * level) / (1 + side * self.skew)
        )

    def quantile(self, level: Floats) -> Floats:
        """The value with that chance of falling below it."""
        (a, b), (side, t) = self._a_b, self._side_and_t(level)
        return ((1 + side * self.skew) * self._unit * t - a) / b

    def shortfall(self, level: Floats) -> Floats:
        """The mean below that quantile."""
        (a, b), (side, t) = self._a_b, self._side_and_t(level)
        below = a * (side > 0) - (1 + side * self.skew) ** 2 * self._mean_beyond(t)
        return (below / level - a) / b

    def chance_below(self, z: Floats) -> Floats:
        """The distribution function."""
        a, b = self._a_b
        side = np.where(b * z + a < 0, -1.0, 1.0)
        stretch = 1 + side * self.skew
        beyond = stretch * stdtr(self.degrees, -np.abs(b * z + a) / stretch / self._unit)
        chance: Floats = (1 + side) / 2 - side * beyond
        return chance
