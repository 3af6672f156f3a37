"""The objective, BFGS from many starts, and second derivatives. All in standardised units."""

import math

import numpy as np

from tailcast.analyses.regime.filter_kernels import log_likelihood
from tailcast.analyses.regime.function_kernels import loop_kernel, offsets, sum_kernel
from tailcast.analyses.regime.model import LOGIT_PER_PROBIT, Problem
from tailcast.analyses.regime.workspace import Workspace
from tailcast.numerics.arrays import Floats
from tailcast.numerics.compiled import kernel

# A move that never happens has its best index at minus infinity. This penalty on the moves and the
# tail gives every search an optimum to find, and shifts an ordinary estimate by about 1e-7.
RIDGE = 1e-6
_ROWS_PER_MOVE_PARAMETER = 100
_FREE_SLOPE = 2.0
_SHORTFALL_WEIGHT = 20.0
_TILT = 1e-3
_DIFFERENCE = 1e-4
_SMALLEST_GAIN = 1e-5
_MOST_ITERATIONS = 400


@loop_kernel
def steepness_penalty(problem: Problem, theta: Floats, gradient: Floats) -> float:
    """Half the squared excess of each driver's slope over `_FREE_SLOPE` logits a deviation.

    A short sample holds few moves, which a step function of a driver can often sort perfectly. That
    maximum is the highest and forecasts the worst. The penalty's gradient is taken off `gradient`.
    """
    _, _, moves, tail = offsets(problem)
    if len(problem.states) >= _ROWS_PER_MOVE_PARAMETER * (tail - moves):
        return 0.0
    logits = LOGIT_PER_PROBIT if problem.probit else 1.0
    penalty = 0.0
    for i in range(moves, tail):
        excess = logits * abs(theta[i]) - _FREE_SLOPE
        if excess > 0 and (i - moves) % len(problem.drivers):
            penalty += 0.5 * excess * excess
            gradient[i] -= math.copysign(logits * excess, theta[i])
    return penalty


@loop_kernel
def objective(
    problem: Problem, theta: Floats, floor: float, work: Workspace, gradient: Floats
) -> float:
    """The log-likelihood less penalties: the ridge, steepness, occupancies under `floor` rows."""
    value = log_likelihood(problem, theta, work, gradient)
    value -= steepness_penalty(problem, theta, gradient)
    for i in range(offsets(problem)[2], len(theta)):
        value -= 0.5 * RIDGE * theta[i] * theta[i]
        gradient[i] -= RIDGE * theta[i]
    occupancy, tilt = work.occupancy, work.tilt
    length = 0.0
    for k in range(problem.regimes):
        tilt[k] = floor - occupancy[k] if occupancy[k] < floor else 0.0
        length += tilt[k] * tilt[k]
    if length == 0:
        return value
    value -= 0.5 * _SHORTFALL_WEIGHT * length
    length = math.sqrt(length)
    # Occupancy is the derivative in the tilt, so its gradient is a difference of tilted gradients.
    tilted = work.tilted_gradient
    for side in (1.0, -1.0):
        for k in range(problem.regimes):
            tilt[k] *= _TILT / length if side > 0 else -1.0
        log_likelihood(problem, theta, work, tilted)
        for i in range(len(theta)):
            gradient[i] += side * _SHORTFALL_WEIGHT * length * tilted[i] / (2 * _TILT)
    for k in range(problem.regimes):
        tilt[k] = 0.0
    return value


@sum_kernel
def _multiply(H: Floats, vector: Floats, out: Floats) -> float:
    """Write H times `vector` to `out`, and return the quadratic form."""
    form = 0.0
    for i in range(len(vector)):
        total = 0.0
        for j in range(len(vector)):
            total += H[i, j] * vector[j]
        out[i] = total
        form += total * vector[i]
    return form


@loop_kernel
def _update_inverse(H: Floats, step: Floats, change: Floats, scratch: Floats) -> None:
    """The BFGS update of the inverse of minus the Hessian."""
    d = len(step)
    curvature, bend = 0.0, _multiply(H, change, scratch)
    for i in range(d):
        curvature += step[i] * change[i]
    if curvature <= 1e-10 * bend:
        return
    for i in range(d):
        scratch[i] = (0.5 * (1 + bend / curvature) * step[i] - scratch[i]) / curvature
    for i in range(d):
        for j in range(d):
            H[i, j] += step[i] * scratch[j] + scratch[i] * step[j]


@kernel
def _climb(
    problem: Problem, theta: Floats, H: Floats, floor: float, collapse: float, work: Workspace
) -> float:
    d = len(theta)
    scales, loadings, moves, _ = offsets(problem)
    gradient, trial_gradient, trial = np.empty(d), np.empty(d), np.empty(d)
    step, change = np.empty(d), np.empty(d)
    value = objective(problem, theta, floor, work, gradient)
    for _ in range(_MOST_ITERATIONS):
        gain, reach = _multiply(H, gradient, step), 1.0
        for i in range(d):
            # Long steps would jump out of the basin that this start is meant to explore.
            reach = max(reach, abs(step[i]) / (1 + abs(theta[i]) if i >= moves else 0.5))
        if not gain > _SMALLEST_GAIN:
            break
        length = 1 / reach
        while True:
            for i in range(d):
                trial[i] = theta[i] + length * step[i]
            rise = objective(problem, trial, floor, work, trial_gradient) - value
            if rise >= 1e-4 * length * gain:
                break
            parabola = 0.5 * length * gain / (length * gain - rise)
            length *= parabola if parabola > 0.1 else 0.1
            if length * gain < 1e-3 * _SMALLEST_GAIN:
                return value
        value += rise
        for i in range(d):
            step[i] *= length
            change[i] = gradient[i] - trial_gradient[i]
            theta[i], gradient[i] = trial[i], trial_gradient[i]
        for i in range(scales, loadings):
            if theta[i] < collapse:
                return value
        _update_inverse(H, step, change, trial)
    return value


@kernel
def climb_all(
    problem: Problem,
    points: Floats,
    variances: Floats,
    projection: Floats,
    floor: float,
    collapse: float,
    work: Workspace,
) -> Floats:
    """Move each row of `points` to a local maximum, and return the objective there.

    BFGS never leaves the span of its first inverse Hessian, so projecting that imposes linear
    restrictions. A climb stops once a log scale is under `collapse`: there is no maximum that way.
    """
    count, d = points.shape
    values, H = np.empty(count), np.empty((d, d))
    for start in range(count):
        for i in range(d):
            for j in range(d):
                H[i, j] = 0.0
            for k in range(d):
                weight = projection[i, k] * variances[start, k]
                if weight != 0:
                    for j in range(d):
                        H[i, j] += weight * projection[k, j]
        values[start] = _climb(problem, points[start], H, floor, collapse, work)
    return values


@kernel
def differentiate(
    problem: Problem, theta: Floats, floor: float, work: Workspace, hessian: Floats, scores: Floats
) -> None:
    """Central differences of the exact gradient and, if `scores` has columns, of each row's fit."""
    d = len(theta)
    moved, gradient, peak, shrink = theta.copy(), np.empty(d), work.peak, work.shrink
    for i in range(d):
        for side in (1.0, -1.0):
            moved[i] = theta[i] + side * _DIFFERENCE
            objective(problem, moved, floor, work, gradient)
            for j in range(d):
                hessian[i, j] += side * gradient[j] / (4 * _DIFFERENCE)
                hessian[j, i] += side * gradient[j] / (4 * _DIFFERENCE)
            if floor > 0 and scores.shape[1]:
                objective(problem, moved, 0.0, work, gradient)
            for t in range(scores.shape[1]):
                scores[i, t] += side * (peak[t] - math.log(shrink[t])) / (2 * _DIFFERENCE)
        moved[i] = theta[i]
