"""Starting points for the search, in standardised units."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tailcast.analyses.regime.model import LOGIT_PER_PROBIT, Problem
from tailcast.numerics.arrays import Floats


class Starts(NamedTuple):
    """One row for each climb."""

    points: Floats
    variances: Floats
    """Each parameter's rough sampling variance, which scales the first steps."""


def draw_starts(problem: Problem, count: int, random: np.random.Generator) -> Starts:
    """Regimes around the linear fit that differ in volatility, share, persistence and slopes."""
    layout, regimes, rows = problem.layout, problem.regimes, problem.rows
    starts = Starts(np.zeros((count, layout.size)), np.ones((count, layout.size)))
    point, variance = layout.split(starts.points), layout.split(starts.variances)

    def spread_over(low: float, high: float) -> Floats:
        """One value a start, stratified in logs, so that a few starts cover the range."""
        places = (random.permutation(count) + random.random(count)) / count
        return np.asarray(low * (high / low) ** places)[:, None]

    linear = problem.targets @ problem.regressors.T / rows
    residuals = problem.targets - linear @ problem.regressors
    if layout.equations == 2:
        slope = residuals[0] @ residuals[1] / (residuals[0] @ residuals[0])
        residuals[1] -= slope * residuals[0]
    # The mean absolute residual is less swayed by one extreme row than the standard deviation.
    typical = np.maximum(1.25 * np.abs(residuals).mean(axis=1), 1e-6)
    if layout.equations == 2:
        point.loadings[:] = slope * typical[0] / typical[1]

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


def scatter_around(point: Floats, starts: Starts, random: np.random.Generator) -> Starts:
    """Half as many starts again, about five standard errors from `point` in each parameter."""
    variances = starts.variances[: len(starts.variances) // 2]
    return Starts(
        point + 5 * np.sqrt(variances) * random.standard_normal(variances.shape), variances
    )
