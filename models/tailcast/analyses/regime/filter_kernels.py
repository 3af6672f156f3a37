"""Hamilton's filter, its backward pass, and the likelihood's exact gradient.

Time is the last axis and the innermost loop, so all but the two recursions vectorise. In this
package's kernels, K counts regimes, m equations, p regressors, q drivers and n rows.
"""

import math

import numpy as np

from tailcast.analyses.regime.density_kernels import density_gradient, fill_densities
from tailcast.analyses.regime.function_kernels import loop_kernel, sum_kernel
from tailcast.analyses.regime.model import Problem
from tailcast.analyses.regime.transition_kernels import (
    fill_transitions,
    move_gradient,
    start_stationary,
)
from tailcast.analyses.regime.workspace import Workspace
from tailcast.numerics.arrays import Floats

# One row can shrink a probability by 1e-260 more, which must not underflow.
_RESCALE_BELOW = 1e-40


@sum_kernel
def _total(values: Floats) -> float:
    total = 0.0
    for t in range(len(values)):
        total += values[t]
    return total


@loop_kernel
def _recursions(K: int, work: Workspace) -> float:
    """Filter forward and pull back. Returns the log-likelihood less the rows' peaks."""
    P, density, f, predicted = work.transitions, work.density, work.filtered, work.predicted
    shrink, pull, ahead = work.shrink, work.pull, work.ahead
    n, log_scale, product = len(shrink), 0.0, 1.0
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
        product *= total
        if product < _RESCALE_BELOW:
            log_scale, product = log_scale + math.log(product), 1.0
    for j in range(K):
        ahead[j, n] = 1.0
    for back in range(n):
        # An unsigned index spares each access the check for a negative one.
        row = np.uint64(n - 1 - back)
        for j in range(K):
            pull[j, row] = density[j, row] * shrink[row] * ahead[j, row + np.uint64(1)]
        for i in range(K):
            total = P[i, 0, row] * pull[0, row]
            for j in range(1, K):
                total += P[i, j, row] * pull[j, row]
            ahead[i, row] = total
    return log_scale + math.log(product)


@loop_kernel
def _two_regime_sweeps(work: Workspace) -> float:
    """`filtered` and `ahead`, each up to a factor a row, and what `_recursions` returns.

    A recursion's speed is set by how long each row waits for the last. Here the state stays in
    registers, no row waits for a division, and the two directions run side by side.
    """
    P, density, f, ahead = work.transitions, work.density, work.filtered, work.ahead
    n, log_scale = len(work.peak), 0.0
    f0, f1, a0, a1 = f[0, 0], f[1, 0], 1.0, 1.0
    ahead[0, n] = ahead[1, n] = 1.0
    for t in range(n):
        d0, d1 = density[0, t], density[1, t]
        f0, f1 = (
            f0 * (P[0, 0, t] * d0) + f1 * (P[1, 0, t] * d0),
            f0 * (P[0, 1, t] * d1) + f1 * (P[1, 1, t] * d1),
        )
        row = np.uint64(n - 1 - t)
        d0, d1 = density[0, row], density[1, row]
        a0, a1 = (
            a0 * (P[0, 0, row] * d0) + a1 * (P[0, 1, row] * d1),
            a0 * (P[1, 0, row] * d0) + a1 * (P[1, 1, row] * d1),
        )
        if min(f0 + f1, a0 + a1) < _RESCALE_BELOW:
            log_scale += math.log(f0 + f1)
            f0, f1, a0, a1 = f0 / (f0 + f1), f1 / (f0 + f1), a0 / (a0 + a1), a1 / (a0 + a1)
        f[0, t + 1], f[1, t + 1], ahead[0, row], ahead[1, row] = f0, f1, a0, a1
    return log_scale + math.log(f0 + f1)


@loop_kernel
def _two_regime_recursions(work: Workspace) -> float:
    """`_recursions` for the usual case, with the scaling left to loops that vectorise."""
    P, density, f, predicted = work.transitions, work.density, work.filtered, work.predicted
    shrink, pull, ahead = work.shrink, work.pull, work.ahead
    n, value = len(shrink), _two_regime_sweeps(work)
    for t in range(n + 1):
        inverse = 1 / (f[0, t] + f[1, t])
        f0, f1 = f[0, t] * inverse, f[1, t] * inverse
        inverse = 1 / (f0 * ahead[0, t] + f1 * ahead[1, t])
        f[0, t], f[1, t] = f0, f1
        ahead[0, t] *= inverse
        ahead[1, t] *= inverse
    for j in range(2):
        for t in range(n):
            predicted[j, t] = f[0, t] * P[0, j, t] + f[1, t] * P[1, j, t]
    for t in range(n):
        shrink[t] = 1 / (predicted[0, t] * density[0, t] + predicted[1, t] * density[1, t])
    for j in range(2):
        for t in range(n):
            pull[j, t] = density[j, t] * shrink[t] * ahead[j, t + 1]
    return value


@loop_kernel
def run_filter(problem: Problem, theta: Floats, work: Workspace) -> float:
    """Fill the probabilities in `work`, and return the log-likelihood."""
    K = problem.regimes
    fill_transitions(problem, theta, work)
    fill_densities(problem, theta, work)
    start_stationary(K, work)
    return _total(work.peak) + (_two_regime_recursions(work) if K == 2 else _recursions(K, work))


@loop_kernel
def log_likelihood(problem: Problem, theta: Floats, work: Workspace, gradient: Floats) -> float:
    """The log-likelihood, with its gradient written to `gradient`."""
    value = run_filter(problem, theta, work)
    density_gradient(problem, theta, work, gradient)
    move_gradient(problem, work, gradient)
    return value
