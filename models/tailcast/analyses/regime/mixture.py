"""The distribution of one period's return: a mixture of the regimes' distributions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, ndtr, ndtri, stdtr, stdtrit

from tailcast.numerics.arrays import Floats


@dataclass(frozen=True)
class Errors:
    """The standard normal distribution, or Student's t if `degrees` is finite."""

    degrees: float

    @property
    def variance(self) -> float:
        """Above one for Student's t, which is not rescaled."""
        return 1 / (1 - 2 / self.degrees)

    def below(self, z: Floats) -> Floats:
        """The distribution function."""
        return np.asarray(ndtr(z) if np.isinf(self.degrees) else stdtr(self.degrees, z), np.float64)

    def quantile(self, levels: Floats) -> Floats:
        """The inverse of `below`."""
        z = ndtri(levels) if np.isinf(self.degrees) else stdtrit(self.degrees, levels)
        return np.asarray(z, np.float64)

    def density(self, z: Floats) -> Floats:
        """The derivative of `below`."""
        nu = self.degrees
        if np.isinf(nu):
            return np.asarray(np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi))
        log_kernel = -(nu + 1) / 2 * np.log1p(z**2 / nu)
        return np.asarray(np.exp(log_kernel - betaln(0.5, nu / 2)) / np.sqrt(nu))

    def partial_mean(self, z: Floats) -> Floats:
        """E[Z 1{Z < z}]."""
        return -self.density(z) * (1 + z**2 / self.degrees) / (1 - 1 / self.degrees)


class Moments(NamedTuple):
    """Of one mixture, or of one in each period."""

    mean: Floats
    volatility: Floats


def mixture_moments(weights: Floats, means: Floats, variances: Floats) -> Moments:
    """The components lie along the first axis."""
    mean = (weights * means).sum(axis=0)
    return Moments(mean, np.sqrt((weights * (variances + (means - mean) ** 2)).sum(axis=0)))


@dataclass(frozen=True, eq=False)
class Mixture:
    """`mean + scale x error`, with the mean and scale of a regime drawn by `weights`."""

    weights: Floats
    means: Floats
    scales: Floats
    errors: Errors

    def moments(self) -> tuple[float, float]:
        """The mean and volatility."""
        variances = self.scales**2 * self.errors.variance
        mean, volatility = mixture_moments(self.weights, self.means, variances)
        return float(mean), float(volatility)

    def _standardised(self, returns: Floats) -> Floats:
        return (returns[:, None] - self.means) / self.scales

    def _average(self, by_regime: Floats) -> Floats:
        averages: Floats = (by_regime * self.weights).sum(axis=1)
        return averages

    def below(self, returns: Floats) -> Floats:
        """The probability of less than each return."""
        return self._average(self.errors.below(self._standardised(returns)))

    def quantiles(self, levels: Floats) -> Floats:
        """Newton's method, kept between the regimes' own quantiles, which bracket the mixture's."""
        own = self.means + self.scales * self.errors.quantile(levels)[:, None]
        low, high, guess = own.min(axis=1), own.max(axis=1), self._average(own)
        for _ in range(200):
            z = self._standardised(guess)
            excess = self._average(self.errors.below(z)) - levels
            slope = self._average(self.errors.density(z) / self.scales)
            low, high = np.where(excess < 0, guess, low), np.where(excess < 0, high, guess)
            newton = guess - excess / np.maximum(slope, 1e-200)
            previous = guess
            guess = np.where((newton >= low) & (newton <= high), newton, (low + high) / 2)
            if np.abs(guess - previous).max(initial=0) <= 1e-11 * self.scales.min():
                break
        return guess

    def partial_means(self, returns: Floats) -> Floats:
        """E[r 1{r < x}] for each x in `returns`."""
        z = self._standardised(returns)
        parts = self.means * self.errors.below(z) + self.scales * self.errors.partial_mean(z)
        return self._average(parts)
