"""The GARCH likelihood's maximum within arch's limits, by Newton's method from several starts."""

import math

import numpy as np

from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.compiled import kernel
from tailcast.numerics.garch.likelihood_kernels import (
    ALPHA,
    BETA,
    COUNT,
    GAMMA,
    MU,
    OMEGA,
    SKEW,
    TAIL,
    cost_at,
    slopes,
    work_array,
)

_LOWEST = np.array([-np.inf, 1e-8, 0, -1, 0, 1 / 300, -7])
_HIGHEST = np.array([np.inf, 10, 1, 2, 1, 1 / 2.05, 7])
# Each row times the parameters is at least its floor. The last two keep the reaction to a loss
# positive, and the persistence at most 1.
_LIMITS = np.vstack(
    (np.eye(COUNT), -np.eye(COUNT), [0, 0, 1, 1, 0, 0, 0], [0, 0, -1, -0.5, -1, 0, 0])
)
_FLOORS = np.concatenate((_LOWEST, -_HIGHEST, [0, -1]))
# Alpha, gamma and beta. The likelihood often has several peaks: clustering, a short echo of the
# last shock, and a variance that only drifts from its first value.
_STARTS = np.array([[0.08, 0.06, 0.82], [0.1, 0.1, 0.2], [0.01, 0.0, 0.985]])
# A Kronecker sequence in the unit cube, for a likelihood that has shown itself to be rough.
_SCATTER = np.outer(np.arange(1, 21), np.sqrt([2, 3, 5, 7, 11, 13])) % 1
_DRIFT, _SHORT_WINDOW = 2, 100
_MOST_STEPS = 150
# Standardised returns are rounded to this grid, so that the search sees the same bits in any units.
_GRID = 2.0**-30


@kernel
def _solve(system: Floats, step: Floats) -> bool:
    """Cholesky's method in place, on the lower triangle. False unless positive definite."""
    for i in range(COUNT):
        for j in range(i + 1):
            total = system[i, j]
            for k in range(j):
                total -= system[i, k] * system[j, k]
            if i == j and not total > 0:
                return False
            system[i, j] = 1 / math.sqrt(total) if i == j else total * system[j, j]
        for k in range(i):
            step[i] -= system[i, k] * step[k]
        step[i] *= system[i, i]
    for i in range(COUNT - 1, -1, -1):
        for k in range(i + 1, COUNT):
            step[i] -= system[k, i] * step[k]
        step[i] *= system[i, i]
    return True


@kernel
def _slack(limit: int, x: Floats) -> float:
    total = -_FLOORS[limit]
    for i in range(COUNT):
        total += _LIMITS[limit, i] * x[i]
    return float(total)


@kernel
def _newton_step(
    x: Floats,
    asymmetric: bool,
    gradient: Floats,
    hessian: Floats,
    damping: float,
    system: Floats,
    moved: Floats,
) -> bool:
    """Set `moved` to the minimum of the damped quadratic within the limits, if it has one.

    A limit is held by a stiff penalty for as long as the minimum would otherwise break it.
    """
    held = 0
    for limit in range(len(_FLOORS)):
        held |= (_slack(limit, x) < 1e-12) << limit
    for _ in range(10):
        for i in range(COUNT):
            moved[i] = -gradient[i]
            for j in range(i + 1):
                system[i, j] = hessian[i, j]
            system[i, i] += damping * (abs(hessian[i, i]) + 1)
        for limit in range(len(_FLOORS)):
            if held >> limit & 1:
                stiffness, slack = 0.0, _slack(limit, x)
                for i in range(COUNT):
                    stiffness += (
                        1e8 * (1 + damping) * _LIMITS[limit, i] ** 2 * (abs(hessian[i, i]) + 1)
                    )
                for i in range(COUNT):
                    moved[i] -= stiffness * slack * _LIMITS[limit, i]
                    for j in range(i + 1):
                        system[i, j] += stiffness * _LIMITS[limit, i] * _LIMITS[limit, j]
        if not asymmetric:
            moved[GAMMA], system[GAMMA, :], system[:, GAMMA] = 0, 0, 0
            system[GAMMA, GAMMA] = system[TAIL, TAIL] = system[SKEW, SKEW] = 1
        if not _solve(system, moved):
            return False
        for i in range(COUNT):
            moved[i] += x[i]
        broken = 0
        for limit in range(len(_FLOORS)):
            broken |= (_slack(limit, moved) <= 0) << limit
        if broken == held:
            break
        held = broken
    for i in range(COUNT):
        moved[i] = min(max(moved[i], _LOWEST[i]), _HIGHEST[i])
    moved[GAMMA] = min(max(moved[GAMMA], -moved[ALPHA]), 2 * (1 - moved[ALPHA]))
    moved[BETA] = max(min(moved[BETA], 1 - moved[ALPHA] - moved[GAMMA] / 2), 0)
    return True


@kernel
def _expected_gain(x: Floats, moved: Floats, gradient: Floats, hessian: Floats) -> float:
    gain = 0.0
    for i in range(COUNT):
        slope = gradient[i] + hessian[i, i] * (moved[i] - x[i]) / 2
        for j in range(i):
            slope += hessian[i, j] * (moved[j] - x[j])
        gain -= slope * (moved[i] - x[i])
    return gain


@kernel
def _climb(
    returns: Floats, backcast: float, x: Floats, asymmetric: bool, best: float, work: Floats
) -> tuple[float, bool]:
    """Move `x` to its peak, unless that will plainly not cost less than `best`. Gives the cost and
    whether the search ended by itself.
    """
    table, gradient, moved = np.empty((6, 6)), np.zeros(COUNT), np.empty(COUNT)
    hessian, system = np.zeros((COUNT, COUNT)), np.empty((COUNT, COUNT))
    cost, spread = cost_at(returns, backcast, x, asymmetric, table, work)
    damping = 0.01
    for _ in range(_MOST_STEPS):
        slopes(x, asymmetric, spread, table, work, gradient, hessian)
        while True:
            if _newton_step(x, asymmetric, gradient, hessian, damping, system, moved):
                gain = _expected_gain(x, moved, gradient, hessian)
                if damping < 1e-3 and 0 <= gain < 0.01 and cost - 3 * gain > best:
                    return cost, True
                if abs(gain) < 1e-9:
                    return cost, True
                if gain > 0:
                    trial, spread = cost_at(returns, backcast, moved, asymmetric, table, work)
                    if trial < cost:
                        break
            damping = max(4 * damping, 1e-4)
            if damping > 1e12:
                return cost, False
        agreement, cost = (cost - trial) / gain, trial
        x[:] = moved
        if gain < 1e-6 and damping < 1e-5:
            return cost, True
        damping *= 0.05 if agreement > 0.7 else 0.5 if agreement > 0.3 else 2
    return cost, False


@kernel
def _starting_point(start: int, best: Floats, asymmetric: bool) -> Floats:
    """The usual starts keep the best mean and shape so far; the scattered ones vary them too."""
    x = best.copy()
    if start < len(_STARTS):
        x[ALPHA], x[GAMMA], x[BETA] = _STARTS[start, 0], _STARTS[start, 1], _STARTS[start, 2]
    else:
        u = _SCATTER[start - len(_STARTS)]
        reaction, gains_share = 0.9 * u[0] ** 1.5, min(u[1], 0.5 / u[0])
        x[ALPHA], x[GAMMA] = 2 * reaction * gains_share, 2 * reaction * (1 - 2 * gains_share)
        x[BETA], x[TAIL] = (1 - reaction) * u[2] ** 0.5, 0.02 + 0.25 * u[4]
        if start % 2 and abs(best[SKEW]) > 1:
            # The density then ends at a cliff, and each return near the cliff makes a peak.
            x[ALPHA], x[GAMMA] = best[ALPHA] * u[0], best[GAMMA] * u[0]
            x[BETA] = best[BETA] + (1 - best[BETA] - x[ALPHA] - x[GAMMA] / 2) * u[2]
            x[SKEW] = np.sign(best[SKEW]) * (1.5 + 2 * u[5])
        else:
            x[MU], x[SKEW] = u[3] - 0.5, 2.4 * (u[5] - 0.5)
    if not asymmetric:
        x[ALPHA], x[GAMMA] = x[ALPHA] + x[GAMMA] / 2, 0
    x[OMEGA] = max(1 - x[ALPHA] - x[GAMMA] / 2 - x[BETA], 1e-3)
    return x


@kernel
def _is_rough(x: Floats, rows: int) -> bool:
    """Further peaks come with few rows, a lopsided shape, or a variance that leaps after shocks."""
    return bool(rows < _SHORT_WINDOW or abs(x[SKEW]) > 0.6 or x[ALPHA] + x[GAMMA] / 2 > 0.3)


@kernel
def _clusters(x: Floats, rows: int) -> bool:
    return bool(rows > 3 * _SHORT_WINDOW and x[ALPHA] + x[GAMMA] / 2 > 0.05 and x[BETA] > 0.6)


@kernel
def _fit(returns: Floats, asymmetric: bool) -> tuple[Floats, float, bool]:
    """For returns with mean 0 and variance 1: the parameters, the backcast, and convergence."""
    backcast, weights, weight = 0.0, 0.0, 1.0
    for t in range(min(len(returns), 75)):
        backcast, weights, weight = (
            backcast + weight * returns[t] ** 2,
            weights + weight,
            weight * 0.94,
        )
    backcast /= weights
    work = work_array(len(returns))
    best, lowest, converged = np.array([0, 0, 0, 0, 0, 0.125, 0]), np.inf, False
    is_rough = False
    for start in range(len(_STARTS) + len(_SCATTER)):
        is_rough = is_rough or _is_rough(best, len(returns))
        if start >= len(_STARTS) and not is_rough:
            break
        # A drift can be a hair more likely than plain clustering, and forecasts worse.
        if start == _DRIFT and not is_rough and _clusters(best, len(returns)):
            break
        x = _starting_point(start, best, asymmetric)
        cost, ended = _climb(returns, backcast, x, asymmetric, lowest, work)
        if cost < lowest - 1e-7:
            best, lowest, converged = x, cost, ended
    return best, backcast, converged


@kernel
def fit_windows(
    returns: Floats, starts: Ints, stops: Ints, asymmetric: bool
) -> tuple[Floats, Bools]:
    """Each window's mu, omega, alpha, gamma, beta, first variance, degrees of freedom and skew, or
    NaN if it is constant; and whether its search converged. No window's fit depends on another's.
    """
    fits, converged = np.full((len(starts), 8), np.nan), np.zeros(len(starts), np.bool_)
    for window in range(len(starts)):
        seen = returns[starts[window] : stops[window]]
        centre, scale = seen.mean(), seen.std()
        if scale > 1e-12 * np.abs(seen).max():
            standardised = np.rint((seen - centre) / scale / _GRID) * _GRID
            x, backcast, converged[window] = _fit(standardised, asymmetric)
            first = x[OMEGA] + (x[ALPHA] + x[GAMMA] / 2 + x[BETA]) * backcast
            fit = fits[window]
            fit[0], fit[1] = centre + scale * x[MU], scale**2 * x[OMEGA]
            fit[2], fit[3], fit[4], fit[5] = x[ALPHA], x[GAMMA], x[BETA], scale**2 * first
            fit[6], fit[7] = 1 / x[TAIL], math.tanh(x[SKEW])
    return fits, converged
