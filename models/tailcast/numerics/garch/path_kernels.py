"""What follows from a GARCH fit, given as a row of `fit_windows`."""

import math

import numpy as np

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel, kernel_with
from tailcast.numerics.garch.likelihood_kernels import shape_terms

# Korobov's lattice: path k draws the quantiles ranked 593^k, 593^(k + 1), ... modulo a prime. Each
# period so uses every quantile once, and 8,190 paths are more exact than 20,000 shuffled ones.
PATHS = 8190
_RANKS = np.array([pow(593, k, PATHS + 1) - 1 for k in range(PATHS)], dtype=np.uint16)
# Its errors add up over many periods, so later ones draw from a shuffle, at irregular lags.
_LATTICE_PERIODS = 12
_SHUFFLED = np.random.default_rng(0).permutation(_RANKS)
_NODES = np.sinh(np.linspace(0, 7, 281)) / 2
"""Distances from the mode, between which the density is integrated."""


@kernel
def variances_after(returns: Floats, fit: Floats) -> Floats:
    """The variance of each return, and of the next."""
    variances = np.empty(len(returns) + 1)
    mu, omega, alpha, gamma, beta, variances[0] = fit[0], fit[1], fit[2], fit[3], fit[4], fit[5]
    for t in range(len(returns)):
        error = returns[t] - mu
        variances[t + 1] = omega + (alpha + gamma * (error < 0)) * error**2 + beta * variances[t]
    return variances


@kernel
def variances_at(returns: Floats, fits: Floats, starts: Ints, rows: Ints) -> Floats:
    """For each fit, the variance of its row, filtered from its window's start."""
    found = np.empty(len(rows))
    for step in range(len(rows)):
        found[step] = variances_after(returns[starts[step] : rows[step]], fits[step])[-1]
    return found


@kernel
def spaced_quantiles(degrees: float, skew: float, quantiles: Floats) -> None:
    """Fill `quantiles` with those of the standardised skewed t at evenly spaced chances."""
    p_left, q_left, p_right, q_right, m, _ = shape_terms(1 / degrees, math.atanh(skew))
    nodes = _NODES / math.sqrt(degrees)
    # `beyond[j]` is six times one side's mass beyond node j: a power law, then Simpson's rule.
    beyond, outer = np.empty(len(nodes)), (1 + nodes[-1] ** 2) ** -m
    beyond[-1] = 6 * outer * nodes[-1] / (2 * m - 1)
    for j in range(len(nodes) - 2, -1, -1):
        middle, inner = (1 + (nodes[j] + nodes[j + 1]) ** 2 / 4) ** -m, (1 + nodes[j] ** 2) ** -m
        beyond[j] = beyond[j + 1] + (nodes[j + 1] - nodes[j]) * (inner + 4 * middle + outer)
        outer = inner
    count = len(quantiles)
    for sign, p, q in ((-1.0, p_left, q_left), (1.0, p_right, q_right)):
        ranks, rank = beyond * (count * (1 + sign * skew) / 2 / beyond[0]) - 0.5, 0
        for j in range(len(nodes) - 2, -1, -1):
            slope = sign * (nodes[j] - nodes[j + 1]) / (ranks[j] - ranks[j + 1]) / p
            base = (sign * nodes[j] - q) / p
            while rank <= ranks[j] + 1e-9 and rank < count:
                at = rank if sign < 0 else count - 1 - rank
                quantiles[np.uint64(at)] = base + slope * (rank - ranks[j])
                rank += 1


@kernel_with(fastmath={"contract"})
def _advance(
    fit: Floats, per_unit: float, draws: Floats, variances: Floats, totals: Floats
) -> None:
    mu, omega, alpha, gamma, beta = fit[0], fit[1], fit[2], fit[3], fit[4]
    floor = -1 / per_unit
    for path in range(len(totals)):
        error = math.sqrt(variances[path]) * draws[path]
        reaction = alpha + gamma if error < 0 else alpha
        variances[path] = omega + reaction * error * error + beta * variances[path]
        change = mu + error if mu + error > floor else floor
        totals[path] += change * (1 + per_unit * totals[path])


@kernel
def simulate(fits: Floats, variances: Floats, horizons: Ints, per_unit: float) -> Floats:
    """Returns over each of the ascending horizons: horizons by fits by paths.

    `per_unit` is 1 for decimals, 0.01 for percent, and 0 for amounts, which add up.
    """
    totals = np.empty((len(horizons), len(fits), PATHS))
    quantiles, draws = np.empty(PATHS), np.empty(2 * PATHS)
    own_variances, own_totals = np.empty(PATHS), np.empty(PATHS)
    for step in range(len(fits)):
        spaced_quantiles(fits[step, 6], fits[step, 7], quantiles)
        for path in range(PATHS):
            draws[path], own_variances[path] = quantiles[_RANKS[path]], variances[step]
            draws[PATHS + path], own_totals[path] = draws[path], 0
        reached = 0
        for period in range(horizons[-1]):
            if period == _LATTICE_PERIODS:
                for path in range(2 * PATHS):
                    draws[path] = quantiles[_SHUFFLED[path % PATHS]]
            lag = period if period < _LATTICE_PERIODS else np.int64(_SHUFFLED[period % PATHS])
            _advance(fits[step], per_unit, draws[lag:], own_variances, own_totals)
            if period + 1 == horizons[reached]:
                kept = totals[reached, step]
                for path in range(PATHS):
                    kept[path] = own_totals[path]
                reached += 1
    return totals
