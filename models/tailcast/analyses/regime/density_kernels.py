"""Each regime's density of each row, and the gradient in its parameters."""

import math

import numpy as np

from tailcast.analyses.regime.function_kernels import digamma, offsets
from tailcast.analyses.regime.model import LEAST_DEGREES, MOST_DEGREES, UNKNOWN, Problem
from tailcast.analyses.regime.workspace import Workspace
from tailcast.numerics.arrays import Floats
from tailcast.numerics.vector_kernels import floored_exp, loop_kernel, sum_kernel


@loop_kernel
def _degrees(tail: float) -> float:
    return LEAST_DEGREES + (MOST_DEGREES - LEAST_DEGREES) / (1 + math.exp(-tail))


@loop_kernel
def fill_densities(problem: Problem, theta: Floats, work: Workspace) -> None:
    """Each regime's density over the row's largest, whose log goes to `peak`."""
    K, y, x, states = problem.regimes, problem.targets, problem.regressors, problem.states
    e, distance, density, peak = work.errors, work.distance, work.density, work.peak
    m, (p, n) = len(y), x.shape
    scales, loadings, _, tail = offsets(problem)
    nu, constant = 0.0, -0.5 * m * math.log(2 * math.pi)
    if problem.student:
        nu = _degrees(theta[tail])
        constant = math.lgamma((nu + m) / 2) - math.lgamma(nu / 2) - m / 2 * math.log(nu * math.pi)
    for k in range(K):
        level = constant + work.tilt[k]
        for eq in range(m):
            at = (k * m + eq) * p
            level -= theta[scales + k * m + eq]
            precision, intercept = math.exp(-theta[scales + k * m + eq]), theta[at]
            for t in range(n):
                e[k, eq, t] = (y[eq, t] - intercept) * precision
            for c in range(1, p):
                weight = theta[at + c] * precision
                for t in range(n):
                    e[k, eq, t] -= weight * x[c, t]
        for t in range(n):
            distance[k, t] = e[k, 0, t] * e[k, 0, t]
        if m == 2:
            loading = theta[loadings + k]
            for t in range(n):
                e[k, 1, t] -= loading * e[k, 0, t]
                distance[k, t] += e[k, 1, t] * e[k, 1, t]
        decay = 0.5
        if problem.student:
            decay = (nu + m) / 2
            for t in range(n):
                distance[k, t] = math.log(1 + distance[k, t] / nu)
        for t in range(n):
            possible = (states[t] == UNKNOWN) | (states[t] == k)
            value = level - decay * distance[k, t] if possible else -np.inf
            density[k, t] = value
            peak[t] = value if (k == 0) | (value > peak[t]) else peak[t]
    for k in range(K):
        for t in range(n):
            density[k, t] = floored_exp(density[k, t] - peak[t])


@sum_kernel
def density_gradient(problem: Problem, theta: Floats, work: Workspace, gradient: Floats) -> None:
    """The scores of each regime's density, weighted by its smoothed probability."""
    K, x, e, distance = problem.regimes, problem.regressors, work.errors, work.distance
    predicted, pull, weight, force = work.predicted, work.pull, work.weight, work.force
    m, (p, n) = len(problem.targets), x.shape
    scales, loadings, _, tail = offsets(problem)
    nu = _degrees(theta[tail]) if problem.student else 0.0
    by_nu = 0.0
    for k in range(K):
        occupancy = 0.0
        for t in range(n):
            weight[t] = predicted[k, t] * pull[k, t]
            occupancy += weight[t]
        work.occupancy[k] = occupancy
        if problem.student:
            for t in range(n):
                closeness = floored_exp(-distance[k, t])
                by_nu += weight[t] * ((1 + m / nu) * (1 - closeness) - distance[k, t])
                weight[t] *= (1 + m / nu) * closeness
        loading = theta[loadings + k] if m == 2 else 0.0
        for eq in range(m):
            # The second error is net of the first, so each equation's scale moves both.
            on_other, of_other = (loading, 0.0) if eq == 0 else (0.0, loading)
            by_scale = by_loading = 0.0
            for t in range(n):
                force[t] = weight[t] * (e[k, eq, t] - on_other * e[k, m - 1, t])
                by_scale += force[t] * (e[k, eq, t] + of_other * e[k, 0, t])
                by_loading += force[t] * e[k, 0, t]
            gradient[scales + k * m + eq] = by_scale - occupancy
            if eq == 1:
                gradient[loadings + k] = by_loading
            precision = math.exp(-theta[scales + k * m + eq])
            for c in range(p):
                total = 0.0
                for t in range(n):
                    total += force[t] * x[c, t]
                gradient[(k * m + eq) * p + c] = total * precision
    if problem.student:
        by_nu += n * (digamma((nu + m) / 2) - digamma(nu / 2) - m / nu)
        stretch = (nu - LEAST_DEGREES) * (MOST_DEGREES - nu) / (MOST_DEGREES - LEAST_DEGREES)
        gradient[tail] = 0.5 * by_nu * stretch
