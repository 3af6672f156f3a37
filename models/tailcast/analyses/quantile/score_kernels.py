"""Rank scores for one regressor, and their standard normal equivalents."""

import numpy as np

from tailcast.analyses.quantile.path_kernels import filter_columns
from tailcast.numerics.arrays import Floats
from tailcast.numerics.quantiles.kernels import standard_window, standardise
from tailcast.numerics.quantiles.vertex_kernels import add_multiple, dot, inner_kernel, outer_kernel

# Rows within this many root mean squares of weight are many and alike, so their sum is normal.
_HEAVY = 2.5


@outer_kernel
def rank_scores(source: Floats, duals: Floats, grid: Floats) -> tuple[Floats, Floats, Floats]:
    """The duals' product with what is new in the last column, filtered at each u, of length 1.

    Also returns the correlation of each such score with the one before, and those new parts.
    """
    p, n = source.shape
    columns, _ = standard_window(source, np.bool_(True), np.int64(0), n)
    previous, weights = np.zeros(n), np.empty((len(grid), n))
    scores, correlations = np.empty(len(grid)), np.empty(len(grid))
    for g in range(len(grid)):
        filtered = filter_columns(columns, np.tanh(grid[g]))
        for j in range(p):
            before = dot(filtered[j], filtered[j])
            for k in range(j):
                add_multiple(filtered[j], -dot(filtered[j], filtered[k]) / n, filtered[k])
            if dot(filtered[j], filtered[j]) < 1e-20 * before:
                filtered[j] = 0.0
            standardise(filtered[j], np.bool_(False), filtered[j])
        new, own, last = filtered[p - 1], duals[g], duals[max(g - 1, 0)]
        scores[g] = dot(own, new) / np.sqrt(n)
        correlations[g] = (
            dot(previous, new) / n * dot(own, last) / np.sqrt(dot(own, own) * dot(last, last))
        )
        for t in range(n):
            weights[g, t] = new[t] / np.sqrt(n)
        previous = new
    return scores, correlations, weights


@inner_kernel
def _cumulants(tilt: float, heavy: Floats, rest: float, level: float) -> tuple[float, float, float]:
    """A score's cumulant generating function and two derivatives; `rest` is a normal variance."""
    value, slope, curvature = rest * tilt**2 / 2, rest * tilt, rest
    for weight in heavy:
        log_odds = np.log(level / (1 - level)) - tilt * weight
        hit = 1 / (1 + np.exp(-log_odds))
        value += tilt * weight * level + np.log1p(-level) + np.logaddexp(0.0, log_odds)
        slope += weight * (level - hit)
        curvature += weight**2 * hit * (1 - hit)
    return value, slope, curvature


@inner_kernel
def _saddlepoint(score: float, heavy: Floats, level: float) -> float:
    """Barndorff-Nielsen's (1986) r*, held between 0 and the signed root that it adjusts."""
    variance = level * (1 - level)
    rest = variance * max(1 - dot(heavy, heavy), 1e-6)
    low, high, size = 0.0, abs(score) / rest, abs(score) / variance
    sign, value, curvature = np.sign(score), 0.0, variance
    for _ in range(200):
        value, slope, curvature = _cumulants(sign * size, heavy, rest, level)
        short = abs(score) - sign * slope
        if abs(short) < 1e-12 * abs(score):
            break
        low, high = (size, high) if short > 0 else (low, size)
        size += short / curvature
        if not low < size < high:
            size = (low + high) / 2
    root = np.sqrt(2 * (size * abs(score) - value))
    adjustment = np.log(size * np.sqrt(curvature) / root) / root
    return float(sign * min(max(root + adjustment, 0.0), root))


@outer_kernel
def normal_scores(scores: Floats, weights: Floats, level: float) -> Floats:
    """The standard normal values as extreme as `weights @ (level - hits)`, for independent hits.

    Where a few rows carry much of the weight, as crashes do in a realised variance, one hit would
    pass for overwhelming evidence if the score were taken as normal.
    """
    n = weights.shape[1]
    normal, heavy = np.empty(len(scores)), np.empty(n)
    for g in range(len(scores)):
        count = 0
        for weight in weights[g]:
            heavy[count] = weight
            count += n * weight**2 > _HEAVY**2
        normal[g] = scores[g] / np.sqrt(level * (1 - level))
        # The saddlepoint is singular at the mean, where nothing is significant anyway.
        if abs(normal[g]) > 0.01:
            normal[g] = _saddlepoint(scores[g], heavy[:count], level)
    return normal
