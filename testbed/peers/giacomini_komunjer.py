"""The encompassing procedure of Cenesizoglu and Timmermann, in plain NumPy and SciPy."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from tailcast.numerics.arrays import Floats


class Estimate(NamedTuple):
    weights: Floats
    covariance: Floats
    objective: float

    def p_value(self, slopes: tuple[float, float]) -> float:
        gap = self.weights[-2:] - slopes
        return stats.chi2.sf(gap @ np.linalg.solve(self.covariance[-2:, -2:], gap), 2)


def iterated_gmm(
    outcomes: Floats, terms: Floats, instruments: Floats, level: float, scale: float, start: Floats
) -> Estimate:
    """Levenberg-Marquardt with the exact Jacobian, from an identity weighting matrix."""
    n = len(outcomes)
    lags = int(4 * (n / 100) ** (2 / 9))

    def hits(weights: Floats) -> Floats:
        return level - 1 + np.exp(np.minimum(outcomes - terms @ weights, 0) / scale)

    def moments(weights: Floats, whitened: Floats) -> Floats:
        return hits(weights) @ whitened / n

    def jacobian(weights: Floats, whitened: Floats) -> Floats:
        errors = outcomes - terms @ weights
        slopes = np.exp(np.minimum(errors, 0) / scale) * (errors < 0) / scale
        return -(whitened.T * slopes) @ terms / n

    weights, whitened = start, instruments
    for _ in range(30):
        before = weights
        weights = optimize.leastsq(moments, before, (whitened,), jacobian, True, ftol=1e-6)[0]
        scores = instruments * hits(weights)[:, None]
        covariance = scores.T @ scores / n
        for lag in range(1, lags + 1):
            product = scores[lag:].T @ scores[:-lag] / n
            covariance += (1 - lag / (lags + 1)) * (product + product.T)
        whitened = instruments @ np.linalg.inv(np.linalg.cholesky(covariance)).T
        slope = jacobian(weights, whitened)
        if np.sqrt(n) * np.linalg.norm(slope @ (weights - before)) < 0.01:
            break
    objective = n * float(np.sum(moments(weights, whitened) ** 2))
    return Estimate(weights, np.linalg.pinv(slope.T @ slope) / n, objective)


def multi_start(
    outcomes: Floats,
    terms: Floats,
    instruments: Floats,
    level: float,
    scale: float,
    kept: int = 500,
) -> Estimate:
    """Iterate from the `kept` best of 5,000 uniform weights and keep the least objective."""
    starts = np.random.default_rng(0).uniform(-2, 2, (5000, terms.shape[1]))
    errors = outcomes - starts @ terms.T
    best = np.argsort((errors * (level - (errors < 0))).mean(axis=1))[:kept]
    # A far start leaves no outcome near the quantile, and so a singular Jacobian. It never wins.
    with np.errstate(all="ignore"):
        fits = [iterated_gmm(outcomes, terms, instruments, level, scale, starts[at]) for at in best]
    return min(fits, key=lambda fit: fit.objective)
