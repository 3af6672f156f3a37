"""The compiled loops: the smoothed GMM search and the fluctuation test's simulated paths."""

import numpy as np

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel, kernel_with


@kernel
def smoothed_hits(
    outcomes: Floats,
    columns: Floats,
    weights: Floats,
    level: float,
    scale: float,
    hits: Floats,
    slopes: Floats,
) -> None:
    """Fills hits = level - (1 - exp(e / scale)) 1{e < 0}, and their derivative in e."""
    for t in range(len(outcomes)):
        e = outcomes[t]
        for j in range(len(weights)):
            e -= columns[j, t] * weights[j]
        if e < 0:
            decay = np.exp(e / scale)
            hits[t] = level - 1 + decay
            slopes[t] = decay / scale
        else:
            hits[t] = level
            slopes[t] = 0.0


@kernel_with(fastmath={"reassoc"})
def _moments(instruments: Floats, hits: Floats, moments: Floats) -> float:
    total = 0.0
    for i in range(len(moments)):
        moment = 0.0
        for t in range(len(hits)):
            moment += instruments[i, t] * hits[t]
        moments[i] = moment
        total += moment * moment
    return total


@kernel_with(fastmath={"reassoc"})
def _gauss_newton_step(
    columns: Floats, instruments: Floats, slopes: Floats, moments: Floats, step: Floats
) -> None:
    k = len(step)
    system = np.zeros((k, k + 1))
    row = np.empty(k)
    for i in range(len(moments)):
        for j in range(k):
            total = 0.0
            for t in range(len(slopes)):
                total += instruments[i, t] * slopes[t] * columns[j, t]
            row[j] = total
        for j in range(k):
            for m in range(k):
                system[j, m] += row[j] * row[m]
            system[j, k] += row[j] * moments[i]
    for j in range(k):
        for i in range(k):
            if i != j:
                factor = system[i, j] / system[j, j]
                for m in range(k + 1):
                    system[i, m] -= factor * system[j, m]
    for j in range(k):
        step[j] = system[j, k] / system[j, j]


@kernel
def minimise_moments(
    outcomes: Floats,
    columns: Floats,
    instruments: Floats,
    weights: Floats,
    level: float,
    scale: float,
) -> float:
    """Moves `weights` downhill on |instruments @ hits|^2 and returns that sum.

    The moments have kinks, so each Gauss-Newton step is halved until it gains.
    """
    n, k = len(outcomes), len(weights)
    hits, slopes, moments = np.empty(n), np.empty(n), np.empty(len(instruments))
    step, trial = np.empty(k), np.empty(k)
    smoothed_hits(outcomes, columns, weights, level, scale, hits, slopes)
    best = _moments(instruments, hits, moments)
    for _ in range(50):
        _gauss_newton_step(columns, instruments, slopes, moments, step)
        length, value = 1.0, np.inf
        while length > 1e-3:
            for j in range(k):
                trial[j] = weights[j] + length * step[j]
            smoothed_hits(outcomes, columns, trial, level, scale, hits, slopes)
            value = _moments(instruments, hits, moments) if np.isfinite(trial[0]) else np.inf
            if value < best:
                break
            length /= 2
        if not value < best:
            break
        gain, best = best - value, value
        for j in range(k):
            weights[j] = trial[j]
        if gain < 1e-7:
            break
    return best


@kernel_with(fastmath=True)
def largest_window_sums(gains: Floats, blocks: Ints, signs: Floats, window: int) -> Floats:
    """Per draw, the largest absolute rolling sum of the gains times their block's sign."""
    draws = signs.shape[1]
    sums, largest = np.zeros(draws), np.zeros(draws)
    for t in range(len(gains)):
        left = max(t - window, 0)
        entering, leaving = gains[t], gains[left] if t >= window else 0.0
        new, old = signs[blocks[t]], signs[blocks[left]]
        counted = 1.0 if t >= window - 1 else 0.0
        for draw in range(draws):
            sums[draw] += entering * new[draw] - leaving * old[draw]
            largest[draw] = max(largest[draw], counted * abs(sums[draw]))
    return largest
