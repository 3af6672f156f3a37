"""Starting points for the search, in standardised units."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tailcast.analyses.regime.model import LOGIT_PER_PROBIT, Ends, Problem
from tailcast.numerics.arrays import Floats


class LinearFit(NamedTuple):
    """Least squares with a single regime."""

    coefficients: Floats
    loading: float
    usual_errors: Floats
    """Each equation's scale, from absolute residuals, which one extreme row sways little."""


def linear_fit(problem: Problem) -> LinearFit:
    """Standardised regressors are orthogonal, so there is nothing to solve."""
    coefficients = problem.targets @ problem.regressors.T / problem.rows
    residuals = problem.targets - coefficients @ problem.regressors
    slope = 0.0
    if len(residuals) == 2:
        slope = residuals[0] @ residuals[1] / (residuals[0] @ residuals[0])
        residuals[1] -= slope * residuals[0]
    usual = np.maximum(1.25 * np.abs(residuals).mean(axis=1), 1e-6)
    return LinearFit(coefficients, slope * usual[0] / usual[-1], usual)


def unclimbed(points: Floats, variances: Floats) -> Ends:
    """Climbs that are yet to be made."""
    return Ends(points, variances, np.zeros(len(points)), np.arange(len(points)))


def draw_starts(problem: Problem, count: int, random: np.random.Generator) -> Ends:
    """Regimes around the linear fit that differ in volatility, share, persistence and slopes."""
    layout, regimes, rows = problem.layout, problem.regimes, problem.rows
    starts = unclimbed(np.zeros((count, layout.size)), np.ones((count, layout.size)))
    point, variance = layout.split(starts.points), layout.split(starts.variances)

    def spread_over(low: float, high: float) -> Floats:
        """One value a start, stratified in logs, so that a few starts cover the range."""
        places = (random.permutation(count) + random.random(count)) / count
        return np.asarray(low * (high / low) ** places)[:, None]

    linear, loading, typical = linear_fit(problem)
    point.loadings[:] = loading
    rank = np.linspace(0, 1, regimes)
    shares = spread_over(0.1, 2.5) ** rank
    shares /= shares.sum(axis=1, keepdims=True)
    ratios = spread_over(1.1, 2.0 + regimes / 2) ** rank
    scales = (ratios / (shares * ratios).sum(axis=1, keepdims=True))[:, :, None] * typical
    noise = spread_over(0.4, 2.5)[:, :, None, None] / np.sqrt(layout.regressors)
    shifts = noise * scales[..., None] * random.standard_normal(point.coefficients.shape)
    point.coefficients[:] = linear + shifts
    point.log_scales[:] = np.log(scales)
    point.tail[:] = np.log(spread_over(0.01, 0.1))

    # Each period the regime is drawn afresh from the shares with probability `churn`.
    churn = spread_over(0.02, 1.0)
    others = np.array([np.delete(np.arange(regimes), own) for own in range(regimes)], int)
    leave = churn[:, :, None] * shares[:, others]
    stay = 1 - leave.sum(axis=2, keepdims=True)
    unit = 1 / LOGIT_PER_PROBIT if problem.probit else 1.0
    steepness = unit * spread_over(0.3, 4.0)[:, :, None, None] / np.sqrt(layout.drivers)
    point.moves[:] = steepness * random.standard_normal(point.moves.shape)
    point.moves[..., 0] = ndtri(leave) if problem.probit else np.log(leave / stay)

    occupancy = rows * shares[:, :, None]
    variance.coefficients[:] = (scales**2 / occupancy)[..., None]
    variance.log_scales[:] = 1 / occupancy
    variance.loadings[:] = 2 / occupancy
    variance.moves[:] = np.minimum(3 * unit**2 / (occupancy * leave * stay), 1)[..., None]
    variance.tail[:] = 0.1
    return starts


def more_starts(
    problem: Problem, ends: Ends, best: int, count: int, random: np.random.Generator
) -> Ends:
    """`ends` and `count` new starts. Half lie around the best end, where better maxima cluster."""
    starts, half = draw_starts(problem, count, random), count // 2
    deviations = np.sqrt(starts.variances[:half])
    starts.points[:half] = ends.points[best] + 5 * deviations * random.standard_normal(
        deviations.shape
    )
    starts.summits[:] += len(ends.points)
    return Ends._make(map(np.concatenate, zip(ends, starts, strict=True)))
