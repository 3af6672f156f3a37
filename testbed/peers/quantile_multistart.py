"""Engle and Manganelli's search for a dynamic quantile model, with its loss compiled.

It draws 10,000 random parameter vectors and polishes the best ten by SciPy's Nelder-Mead. It gets
standardised data and starts of the right size, so that units do not handicap it.
"""

import numba
import numpy as np
from scipy.optimize import minimize

STARTS, POLISHED = 10_000, 10


@numba.njit(fastmath=True)
def mean_loss(parameters, regressors, target, level, initial):
    """`parameters` are the constant, one slope per column of `regressors`, and the persistence."""
    quantile, total = initial, 0.0
    for t in range(len(target)):
        drive = parameters[0]
        for j in range(regressors.shape[1]):
            drive += parameters[1 + j] * regressors[t, j]
        quantile = drive + parameters[-1] * quantile
        error = target[t] - quantile
        total += max(level * error, (level - 1) * error)
    return total / len(target)


@numba.njit
def _losses(candidates, regressors, target, level, initial):
    return np.array([mean_loss(row, regressors, target, level, initial) for row in candidates])


def multistart_loss(regressors, target, level, initial, seed=0):
    """The least mean tick loss found, in the target's units."""
    rng, scale, slopes = np.random.default_rng(seed), target.std(), regressors.shape[1]
    standardised = np.ascontiguousarray((regressors - regressors.mean(0)) / regressors.std(0))
    problem = (standardised, target / scale, level, initial / scale)
    candidates = rng.uniform(-0.5, 0.5, (STARTS, slopes + 2))
    candidates[:, -1] = rng.uniform(0, 0.999, STARTS)
    candidates[:, 0] = (candidates[:, 0] + initial / scale) * (1 - candidates[:, -1])
    best = candidates[np.argsort(_losses(candidates, *problem))[:POLISHED]]
    bounds = [(None, None)] * (slopes + 1) + [(0, 0.999)]
    options = {"xatol": 1e-8, "fatol": 1e-10, "maxfev": 2000}
    polished = [
        minimize(mean_loss, start, problem, "Nelder-Mead", bounds=bounds, options=options)
        for start in best
    ]
    return scale * min(result.fun for result in polished)
