"""Hamilton's filter, its backward pass, and the likelihood's exact gradient.

Time is the last axis and the innermost loop, so all but the two recursions vectorise. K counts the
regimes, m the equations, p the regressors, q the drivers and n the rows.
"""

import math

import numpy as np

from tailcast.analyses.regime.function_kernels import bounded_exp, digamma, normal_tail_and_density
from tailcast.analyses.regime.model import (
    LEAST_DEGREES,
    MOST_DEGREES,
    UNKNOWN,
    Problem,
    Workspace,
)
from tailcast.arrays import Floats
from tailcast.numerics.compiled import kernel_with

loop_kernel = kernel_with(fastmath={"contract"})
sum_kernel = kernel_with(fastmath={"contract", "reassoc"})


@loop_kernel
def offsets(problem: Problem) -> tuple[int, int, int, int]:
    """Where the log scales, loadings, moves and tail start in the parameter vector."""
    K, m = problem.regimes, len(problem.targets)
    scales = K * m * len(problem.regressors)
    moves = scales + K * (2 * m - 1)
    return scales, scales + K * m, moves, moves + K * (K - 1) * len(problem.drivers)


@loop_kernel
def _degrees(tail: float) -> float:
    return LEAST_DEGREES + (MOST_DEGREES - LEAST_DEGREES) / (1 + math.exp(-tail))


@loop_kernel
def fill_transitions(problem: Problem, theta: Floats, work: Workspace) -> None:
    K, z, P, slope = problem.regimes, problem.drivers, work.transitions, work.move_density
    q, n = z.shape
    at = offsets(problem)[2]
    for i in range(K):
        for t in range(n):
            P[i, i, t] = 1.0
        for j in range(K):
            if j == i:
                continue
            constant = theta[at]
            for t in range(n):
                P[i, j, t] = constant
            for c in range(1, q):
                weight = theta[at + c]
                for t in range(n):
                    P[i, j, t] += weight * z[c, t]
            at += q
            if problem.probit:
                for t in range(n):
                    index = P[i, j, t]
                    tail, slope[i, t] = normal_tail_and_density(index)
                    P[i, j, t] = tail if index < 0 else 1 - tail
                    P[i, i, t] = 1 - tail if index < 0 else tail
            else:
                for t in range(n):
                    P[i, j, t] = bounded_exp(P[i, j, t])
                    P[i, i, t] += P[i, j, t]
        if not problem.probit:
            for t in range(n):
                P[i, i, t] = 1 / P[i, i, t]
            for j in range(K):
                if j != i:
                    for t in range(n):
                        P[i, j, t] *= P[i, i, t]


@loop_kernel
def _fill_densities(problem: Problem, theta: Floats, work: Workspace) -> None:
    """Each regime's density over the row's largest, whose log goes to `peak`."""
    K, y, x, states = problem.regimes, problem.targets, problem.regressors, problem.states
    e, distance, density, peak, tilt = (
        work.errors,
        work.distance,
        work.density,
        work.peak,
        work.tilt,
    )
    m, (p, n) = len(y), x.shape
    scales, loadings, _, tail = offsets(problem)
    nu, constant = 0.0, -0.5 * m * math.log(2 * math.pi)
    if problem.student:
        nu = _degrees(theta[tail])
        constant = math.lgamma((nu + m) / 2) - math.lgamma(nu / 2) - m / 2 * math.log(nu * math.pi)
    for k in range(K):
        level = constant + tilt[k]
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
            density[k, t] = bounded_exp(density[k, t] - peak[t])


@loop_kernel
def _start_stationary(K: int, work: Workspace) -> None:
    """The first matrix's stationary distribution, by Grassmann-Taksar-Heyman state reduction.

    It never subtracts, so it stays exact when a regime is nearly absorbing.
    """
    P, A, f = work.transitions, work.reduced, work.filtered
    for i in range(K):
        for j in range(K):
            A[i, j] = P[i, j, 0]
    for k in range(K - 1, 0, -1):
        A[k, k] = 0.0
        for j in range(k):
            A[k, k] += A[k, j]
        for i in range(k):
            A[i, k] /= A[k, k]
            for j in range(k):
                A[i, j] += A[i, k] * A[k, j]
    f[0, 0] = total = 1.0
    for k in range(1, K):
        f[k, 0] = 0.0
        for i in range(k):
            f[k, 0] += f[i, 0] * A[i, k]
        total += f[k, 0]
    for k in range(K):
        f[k, 0] /= total


@loop_kernel
def _pull_through_start(K: int, work: Workspace) -> None:
    """Turn the first row's `pull` on the stationary distribution into one on its matrix."""
    P, A, u, ahead = work.transitions, work.reduced, work.pull, work.ahead
    for k in range(K):
        u[k, 0] -= 1.0
    for k in range(K - 1, 0, -1):
        for i in range(k):
            u[i, 0] += A[i, k] * u[k, 0]
    u[0, 0] = 0.0
    for k in range(1, K):
        for j in range(k):
            u[k, 0] += A[k, j] * u[j, 0]
        u[k, 0] /= A[k, k]
    for i in range(K):
        ahead[i, 0] = 0.0
        for j in range(K):
            ahead[i, 0] += P[i, j, 0] * u[j, 0]


@kernel_with(fastmath={"contract"}, forceinline=True)
def _recursions(K: int, work: Workspace) -> None:
    P, density, f, predicted = work.transitions, work.density, work.filtered, work.predicted
    shrink, pull, ahead = work.shrink, work.pull, work.ahead
    n = len(shrink)
    for t in range(n):
        total = 0.0
        for j in range(K):
            chance = f[0, t] * P[0, j, t]
            for i in range(1, K):
                chance += f[i, t] * P[i, j, t]
            predicted[j, t] = chance
            total += chance * density[j, t]
        shrink[t] = inverse = 1 / total
        for j in range(K):
            f[j, t + 1] = predicted[j, t] * density[j, t] * inverse
    for j in range(K):
        ahead[j, n] = 1.0
    for back in range(n):
        t = np.uint64(n - 1 - back)
        for j in range(K):
            pull[j, t] = density[j, t] * shrink[t] * ahead[j, t + np.uint64(1)]
        for i in range(K):
            total = P[i, 0, t] * pull[0, t]
            for j in range(1, K):
                total += P[i, j, t] * pull[j, t]
            ahead[i, t] = total


@sum_kernel
def _mean_gradient(problem: Problem, theta: Floats, work: Workspace, gradient: Floats) -> None:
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
                closeness = bounded_exp(-distance[k, t])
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


@sum_kernel
def _move_gradient(problem: Problem, work: Workspace, gradient: Floats) -> None:
    K, z, P, f, force = (
        problem.regimes,
        problem.drivers,
        work.transitions,
        work.filtered,
        work.force,
    )
    pull, ahead, slope = work.pull, work.ahead, work.move_density
    q, n = z.shape
    at = offsets(problem)[2]
    for i in range(K):
        for j in range(K):
            if j == i:
                continue
            if problem.probit:
                for t in range(n):
                    force[t] = f[i, t] * slope[i, t] * (pull[j, t] - pull[i, t])
            else:
                for t in range(n):
                    force[t] = f[i, t] * P[i, j, t] * (pull[j, t] - ahead[i, t])
            for c in range(q):
                total = 0.0
                for t in range(n):
                    total += force[t] * z[c, t]
                gradient[at + c] = total
            at += q


@loop_kernel
def run_filter(problem: Problem, theta: Floats, work: Workspace) -> float:
    """Fill the probabilities in `work`, and return the log-likelihood."""
    K, peak, shrink = problem.regimes, work.peak, work.shrink
    fill_transitions(problem, theta, work)
    _fill_densities(problem, theta, work)
    _start_stationary(K, work)
    # A constant count lets the compiler unroll the usual case.
    if K == 2:
        _recursions(np.int64(2), work)
    else:
        _recursions(K, work)
    total, product = 0.0, 1.0
    for t in range(len(peak)):
        total += peak[t]
        product *= shrink[t]
        if product > 1e100:
            total -= math.log(product)
            product = 1.0
    return total - math.log(product)


@loop_kernel
def log_likelihood(problem: Problem, theta: Floats, work: Workspace, gradient: Floats) -> float:
    """The log-likelihood, with its gradient written to `gradient`."""
    value = run_filter(problem, theta, work)
    _mean_gradient(problem, theta, work, gradient)
    _pull_through_start(problem.regimes, work)
    _move_gradient(problem, work, gradient)
    return value
