"""The objective, BFGS from many starts, and second derivatives. All in standardised units."""

import math

import numpy as np

from tailcast.analyses.regime.filter_kernels import log_likelihood, run_filter
from tailcast.analyses.regime.function_kernels import offsets
from tailcast.analyses.regime.model import LEAST_SCALE, Ends, Penalty, Problem
from tailcast.analyses.regime.workspace import Workspace
from tailcast.numerics.arrays import Floats
from tailcast.numerics.compiled import kernel
from tailcast.numerics.vector_kernels import loop_kernel, sum_kernel

_SHORTFALL_WEIGHT = 20.0
_TILT = 1e-3
_DIFFERENCE = 1e-4
_SMALLEST_GAIN = 1e-4
_MOST_ITERATIONS = 400
_NEAR = 2.0
"""A squared distance, in standard errors."""
_COLLAPSE = math.log(LEAST_SCALE / 2)


@sum_kernel
def _prior_cost(penalty: Penalty, theta: Floats, scales: int, gradient: Floats) -> float:
    """Minus the prior's log density, whose gradient is taken off `gradient`."""
    centre, precision, cost = penalty.centre, penalty.precision, 0.0
    for i in range(len(theta)):
        pull = 0.0
        for j in range(len(theta)):
            pull += precision[i, j] * (theta[j] - centre[j])
        gradient[i] -= pull
        cost += 0.5 * pull * (theta[i] - centre[i])
    for i in range(len(penalty.squares)):
        excess = penalty.squares[i] * math.exp(-2 * theta[scales + i])
        gradient[scales + i] += excess
        cost += 0.5 * excess
    return cost


@loop_kernel
def objective(
    problem: Problem, theta: Floats, penalty: Penalty, work: Workspace, gradient: Floats
) -> float:
    """The log-likelihood less the penalty, with its gradient written to `gradient`."""
    value = log_likelihood(problem, theta, work, gradient)
    value -= _prior_cost(penalty, theta, offsets(problem)[0], gradient)
    occupancy, tilt, floor = work.occupancy, work.tilt, penalty.floor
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


@sum_kernel
def _joins_earlier(ends: Ends, at: int, value: float) -> bool:
    """Whether climb `at` has got to just below an earlier one's end, which becomes its summit."""
    points, variances, values = ends.points, ends.variances, ends.values
    for earlier in range(at):
        if ends.summits[earlier] == earlier and 0 < values[earlier] - value < _NEAR / 4:
            distance = 0.0
            for i in range(points.shape[1]):
                distance += (points[at, i] - points[earlier, i]) ** 2 / variances[earlier, i]
            if distance < _NEAR:
                ends.summits[at] = earlier
                return True
    return False


@kernel
def _climb(
    problem: Problem, ends: Ends, at: int, H: Floats, penalty: Penalty, work: Workspace
) -> float:
    theta = ends.points[at]
    d = len(theta)
    scales, loadings, moves, _ = offsets(problem)
    gradient, trial_gradient, trial = np.empty(d), np.empty(d), np.empty(d)
    step, change = np.empty(d), np.empty(d)
    value = objective(problem, theta, penalty, work, gradient)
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
            rise = objective(problem, trial, penalty, work, trial_gradient) - value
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
            if theta[i] < _COLLAPSE:
                return value
        if _joins_earlier(ends, at, value):
            return value
        _update_inverse(H, step, change, trial)
    return value


@kernel
def climb_from(
    problem: Problem, ends: Ends, first: int, projection: Floats, penalty: Penalty, work: Workspace
) -> None:
    """Move each point from row `first` on to a local maximum, or until it nears an earlier one.

    BFGS never leaves the span of its first inverse Hessian, so projecting that imposes linear
    restrictions. A climb stops once a scale has collapsed: there is no maximum that way.
    """
    (count, d), variances = ends.points.shape, ends.variances
    H = np.empty((d, d))
    for start in range(first, count):
        for i in range(d):
            for j in range(d):
                H[i, j] = 0.0
            for k in range(d):
                weight = projection[i, k] * variances[start, k]
                if weight != 0:
                    for j in range(d):
                        H[i, j] += weight * projection[k, j]
        ends.values[start] = _climb(problem, ends, start, H, penalty, work)


@kernel
def differentiate(
    problem: Problem,
    theta: Floats,
    penalty: Penalty,
    work: Workspace,
    hessian: Floats,
    scores: Floats,
) -> None:
    """Central differences of the exact gradient and, if `scores` has columns, of each row's fit."""
    d = len(theta)
    moved, gradient, peak, shrink = theta.copy(), np.empty(d), work.peak, work.shrink
    for i in range(d):
        for side in (1.0, -1.0):
            moved[i] = theta[i] + side * _DIFFERENCE
            objective(problem, moved, penalty, work, gradient)
            for j in range(d):
                hessian[i, j] += side * gradient[j] / (4 * _DIFFERENCE)
                hessian[j, i] += side * gradient[j] / (4 * _DIFFERENCE)
            if penalty.floor > 0 and scores.shape[1]:
                run_filter(problem, moved, work)
            for t in range(scores.shape[1]):
                scores[i, t] += side * (peak[t] - math.log(shrink[t])) / (2 * _DIFFERENCE)
        moved[i] = theta[i]
