"""Hamilton's filter, its backward pass, and the likelihood's exact gradient.

Time is the last axis and the innermost loop, so all but the two recursions vectorise. In this
package's kernels, K counts regimes, m equations, p regressors, q drivers and n rows.
"""

import math

import numpy as np

from tailcast.analyses.regime.density_kernels import density_gradient, fill_densities
from tailcast.analyses.regime.model import Problem
from tailcast.analyses.regime.transition_kernels import (
    fill_transitions,
    move_gradient,
    start_stationary,
)
from tailcast.analyses.regime.workspace import Workspace
from tailcast.numerics.arrays import Floats
from tailcast.numerics.vector_kernels import inline_kernel, loop_kernel, sum_kernel

# One row can shrink a probability by 1e-260 more, which must not underflow.
_RESCALE_BELOW = 1e-40

Four = tuple[float, float, float, float]
"""A number for each regime. After the first row, those past the K-th are zero."""


@sum_kernel
def _total(values: Floats) -> float:
    total = 0.0
    for t in range(len(values)):
        total += values[t]
    return total


@inline_kernel
def _forward(K: int, f: Four, P: Floats, density: Floats, j: int, t: int) -> float:
    if j >= K:
        return 0.0
    total: float = f[0] * P[0, j, t]
    total = total + f[1] * P[1, j, t] if K > 1 else total
    total = total + f[2] * P[2, j, t] if K > 2 else total
    total = total + f[3] * P[3, j, t] if K > 3 else total
    return float(total * density[j, t])


@inline_kernel
def _backward(K: int, a: Four, P: Floats, density: Floats, i: int, t: np.uint64) -> float:
    if i >= K:
        return 0.0
    total: float = a[0] * density[0, t] * P[i, 0, t]
    total = total + a[1] * density[1, t] * P[i, 1, t] if K > 1 else total
    total = total + a[2] * density[2, t] * P[i, 2, t] if K > 2 else total
    return float(total + a[3] * density[3, t] * P[i, 3, t] if K > 3 else total)


@inline_kernel
def _sum(K: int, values: Four) -> float:
    return values[0] + values[1] + (values[2] + values[3] if K > 2 else -0.0)


@inline_kernel
def _divided(values: Four, by: float) -> Four:
    return values[0] / by, values[1] / by, values[2] / by, values[3] / by


@inline_kernel
def _sweeps(K: int, work: Workspace) -> float:
    """`filtered` and `ahead`, each up to a factor a row. Returns the log-likelihood less peaks.

    A recursion's speed is set by how long each row waits for the last. Here the state stays in
    registers, no row waits for a division, and the two directions run side by side.
    """
    P, density, filtered, ahead = work.transitions, work.density, work.filtered, work.ahead
    n, log_scale = len(work.peak), 0.0
    f = filtered[0, 0], filtered[1 % K, 0], filtered[2 % K, 0], filtered[3 % K, 0]
    a = 1.0, 1.0, 1.0, 1.0
    for k in range(K):
        ahead[k, n] = 1.0
    for t in range(n):
        # An unsigned index spares each access the check for a negative one.
        row = np.uint64(n - 1 - t)
        f = (
            _forward(K, f, P, density, 0, t),
            _forward(K, f, P, density, 1, t),
            _forward(K, f, P, density, 2, t),
            _forward(K, f, P, density, 3, t),
        )
        a = (
            _backward(K, a, P, density, 0, row),
            _backward(K, a, P, density, 1, row),
            _backward(K, a, P, density, 2, row),
            _backward(K, a, P, density, 3, row),
        )
        if min(_sum(K, f), _sum(K, a)) < _RESCALE_BELOW:
            log_scale += math.log(_sum(K, f))
            f, a = _divided(f, _sum(K, f)), _divided(a, _sum(K, a))
        for k in range(4):
            if k < K:
                filtered[k, t + 1], ahead[k, row] = f[k], a[k]
    return log_scale + math.log(_sum(K, f))


@loop_kernel
def _inverse_overlap(left: Floats, right: Floats, out: Floats) -> None:
    """One over each column's sum of products."""
    K, n = left.shape
    for t in range(n):
        out[t] = left[0, t] * right[0, t]
    for k in range(1, K):
        for t in range(n):
            out[t] += left[k, t] * right[k, t]
    for t in range(n):
        out[t] = 1 / out[t]


@loop_kernel
def _rescale(values: Floats, factors: Floats) -> None:
    for k in range(len(values)):
        for t in range(values.shape[1]):
            values[k, t] *= factors[t]


@loop_kernel
def _normalise(work: Workspace) -> None:
    """From the sweeps to probabilities and derivatives, in loops that vectorise."""
    P, density, f, predicted = work.transitions, work.density, work.filtered, work.predicted
    shrink, pull, ahead, factors = work.shrink, work.pull, work.ahead, work.weight
    K, n = density.shape
    for t in range(n + 1):
        factors[t] = f[0, t]
    for k in range(1, K):
        for t in range(n + 1):
            factors[t] += f[k, t]
    for t in range(n + 1):
        factors[t] = 1 / factors[t]
    _rescale(f, factors)
    _inverse_overlap(f, ahead, factors)
    _rescale(ahead, factors)
    for j in range(K):
        for t in range(n):
            predicted[j, t] = f[0, t] * P[0, j, t]
        for i in range(1, K):
            for t in range(n):
                predicted[j, t] += f[i, t] * P[i, j, t]
    _inverse_overlap(predicted, density, shrink)
    for j in range(K):
        for t in range(n):
            pull[j, t] = density[j, t] * shrink[t] * ahead[j, t + 1]


@loop_kernel
def run_filter(problem: Problem, theta: Floats, work: Workspace) -> float:
    """Fill the probabilities in `work`, and return the log-likelihood."""
    K = problem.regimes
    fill_transitions(problem, theta, work)
    fill_densities(problem, theta, work)
    start_stationary(K, work)
    # Given a constant, the compiler drops every test of the number of regimes.
    if K == 2:
        value = _sweeps(2, work)
    elif K == 3:
        value = _sweeps(3, work)
    else:
        value = _sweeps(K, work)
    _normalise(work)
    return _total(work.peak) + value


@loop_kernel
def log_likelihood(problem: Problem, theta: Floats, work: Workspace, gradient: Floats) -> float:
    """The log-likelihood, with its gradient written to `gradient`."""
    value = run_filter(problem, theta, work)
    density_gradient(problem, theta, work, gradient)
    move_gradient(problem, work, gradient)
    return value
