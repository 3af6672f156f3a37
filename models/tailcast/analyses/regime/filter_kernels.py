"""Hamilton's filter, its backward pass, and the likelihood's exact gradient.

Time is the last axis and the innermost loop, so all but the two recursions vectorise. In this
package's kernels, K counts regimes, m equations, p regressors, q drivers and n rows.
"""

import math

import numpy as np

from tailcast.analyses.regime.density_kernels import density_gradient, fill_densities
from tailcast.analyses.regime.function_kernels import (
    inline_kernel,
    loop_kernel,
)
from tailcast.analyses.regime.model import Problem
from tailcast.analyses.regime.transition_kernels import (
    fill_transitions,
    move_gradient,
    start_stationary,
)
from tailcast.analyses.regime.workspace import Workspace
from tailcast.arrays import Floats


@inline_kernel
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
        # An unsigned index spares each access the check for a negative one.
        row = np.uint64(n - 1 - back)
        for j in range(K):
            pull[j, row] = density[j, row] * shrink[row] * ahead[j, row + np.uint64(1)]
        for i in range(K):
            total = P[i, 0, row] * pull[0, row]
            for j in range(1, K):
                total += P[i, j, row] * pull[j, row]
            ahead[i, row] = total


@loop_kernel
def run_filter(problem: Problem, theta: Floats, work: Workspace) -> float:
    """Fill the probabilities in `work`, and return the log-likelihood."""
    K, peak, shrink = problem.regimes, work.peak, work.shrink
    fill_transitions(problem, theta, work)
    fill_densities(problem, theta, work)
    start_stationary(K, work)
    # A constant count lets the compiler unroll the usual case.
    if K == 2:
        _recursions(np.int64(2), work)  # type: ignore[arg-type]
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
    density_gradient(problem, theta, work, gradient)
    move_gradient(problem, work, gradient)
    return value
