"""The exact four-state filter for many parameter draws at once, and mixture quantiles.

A block of draws lives in one array with fixed offsets, which is what lets LLVM vectorise.
"""

import math

import numpy as np

from tailcast.numerics.arrays import Floats
from tailcast.numerics.compiled import kernel, kernel_with
from tailcast.numerics.vector_kernels import (
    LOG_TWO,
    floored_exp,
    inline_kernel,
    loop_kernel,
    split_exp,
)

BLOCK = 64
# The block's rows. Where there are two or four, each is for one state.
PRECISION = 0  # 2: one over sigma root 2
CENTRE = 2  # 2: the mean, times that
LOG_SIGMA_RATIO = 4
SURVEY_PRECISION = 5
SURVEY_CENTRE = 6  # 4
TO_EXPANSION = 10  # 4: P(news, and an expansion next | state)
TO_RECESSION = 14  # 4
DENSITY = 18  # 4: of the quarter's data, up to a factor
AHEAD = 22  # 2: the probabilities of the next quarter's state, up to a factor
COST = 24  # Minus the log of the factors that were left out
ROWS = 25

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
# A quarter can shrink `AHEAD` by no more than 1e-18.
QUARTERS_PER_RESCALING = 8


@inline_kernel
def _lesser(a: float, b: float) -> float:
    """One instruction, where `min` spends more on NaN."""
    return a if a < b else b


@inline_kernel
def _distance(w: Floats, p: int, value: float, precision: int, centre: int) -> float:
    gap: float = value * w[precision * BLOCK + p] - w[centre * BLOCK + p]
    return gap * gap


@inline_kernel
def _fill_log_densities(w: Floats, y: float, has_y: bool, z: float, has_z: bool) -> None:
    """All but the first state's, whose density is made a power of two to spare an exponential."""
    for p in range(BLOCK):
        c0 = c2 = 0.0
        if has_y:
            c0 = _distance(w, p, y, PRECISION, CENTRE)
            c2 = _distance(w, p, y, PRECISION + 1, CENTRE + 1) + w[LOG_SIGMA_RATIO * BLOCK + p]
        c1, c3 = c0, c2
        if has_z:
            c0 += _distance(w, p, z, SURVEY_PRECISION, SURVEY_CENTRE)
            c1 += _distance(w, p, z, SURVEY_PRECISION, SURVEY_CENTRE + 1)
            c2 += _distance(w, p, z, SURVEY_PRECISION, SURVEY_CENTRE + 2)
            c3 += _distance(w, p, z, SURVEY_PRECISION, SURVEY_CENTRE + 3)
        least = _lesser(_lesser(c0, c1), _lesser(c2, c3))
        w[DENSITY * BLOCK + p], rest = split_exp(least - c0)
        cost = least - rest
        w[COST * BLOCK + p] += cost
        w[(DENSITY + 1) * BLOCK + p] = cost - c1
        w[(DENSITY + 2) * BLOCK + p] = cost - c2
        w[(DENSITY + 3) * BLOCK + p] = cost - c3


@loop_kernel
def _fill_densities(w: Floats, y: float, z: float) -> None:
    has_y, has_z = not math.isnan(y), not math.isnan(z)
    # Given constants, the compiler drops the tests from the loop.
    if has_y and has_z:
        _fill_log_densities(w, y, True, z, True)
    else:
        _fill_log_densities(w, y, has_y, z, has_z)
    for p in range((DENSITY + 1) * BLOCK, (DENSITY + 4) * BLOCK):
        w[p] = floored_exp(w[p])


@inline_kernel
def _flow(w: Floats, p: int, state: int, to: int) -> float:
    """From an expansion (0) or a recession (1), over both kinds of news."""
    good, bad = 2 * state * BLOCK + p, (2 * state + 1) * BLOCK + p
    flow: float = w[DENSITY * BLOCK + good] * w[to * BLOCK + good]
    flow += w[DENSITY * BLOCK + bad] * w[to * BLOCK + bad]
    return float(flow * w[(AHEAD + state) * BLOCK + p])


@loop_kernel
def _advance(w: Floats) -> None:
    for p in range(BLOCK):
        expansion = _flow(w, p, 0, TO_EXPANSION) + _flow(w, p, 1, TO_EXPANSION)
        recession = _flow(w, p, 0, TO_RECESSION) + _flow(w, p, 1, TO_RECESSION)
        w[AHEAD * BLOCK + p], w[(AHEAD + 1) * BLOCK + p] = expansion, recession


@loop_kernel
def _rescale(w: Floats) -> None:
    """By a power of two, which is exact and needs no logarithm."""
    for p in range(BLOCK):
        total = w[AHEAD * BLOCK + p] + w[(AHEAD + 1) * BLOCK + p]
        doublings = 1023 - (np.float64(total).view(np.int64) >> 52)
        factor = np.int64((1023 + doublings) << 52).view(np.float64)
        w[AHEAD * BLOCK + p] *= factor
        w[(AHEAD + 1) * BLOCK + p] *= factor
        w[COST * BLOCK + p] += np.int32(doublings) * LOG_TWO


@inline_kernel
def _put(w: Floats, row: int, values: Floats, factors: Floats) -> None:
    for p in range(len(values)):
        w[row * BLOCK + p] = values[p] * factors[p]


@kernel_with(fastmath={"contract"})
def filter_draws(
    means: Floats,
    precisions: Floats,
    log_sigmas: Floats,
    survey_means: Floats,
    news: Floats,
    moves: Floats,
    ahead: Floats,
    growth: Floats,
    probits: Floats,
    first: int,
    stop: int,
    out: Floats,
) -> None:
    """Filter draws `first:stop` through the quarters, skipping NaN observations.

    `precisions` and `log_sigmas` are of growth in each state, and of the survey. The past matters
    only through `ahead`, the probability that the first quarter is a recession. `out` gets that
    probability after the last quarter, the log-likelihood and the last four state probabilities.
    """
    # Rows that start on a cache line are a fifth faster.
    room = np.zeros(ROWS * BLOCK + 8)
    w = room[8 - np.int64(room.ctypes.data % 64) // 8 :]
    growths, surveys = np.sum(~np.isnan(growth)), np.sum(~np.isnan(probits))
    for start in range(first, stop, BLOCK):
        width = min(BLOCK, stop - start)
        own = slice(start, start + width)
        for state in range(2):
            _put(w, CENTRE + state, means[state, own], precisions[state, own])
        for state in range(4):
            _put(w, SURVEY_CENTRE + state, survey_means[state, own], precisions[2, own])
            _put(w, TO_EXPANSION + state, news[state, own], moves[state, 0, own])
            _put(w, TO_RECESSION + state, news[state, own], moves[state, 1, own])
        for p in range(width):
            at = np.uint64(start + p)
            w[PRECISION * BLOCK + p] = precisions[0, at]
            w[(PRECISION + 1) * BLOCK + p] = precisions[1, at]
            w[SURVEY_PRECISION * BLOCK + p] = precisions[2, at]
            w[LOG_SIGMA_RATIO * BLOCK + p] = log_sigmas[1, at] - log_sigmas[0, at]
            w[AHEAD * BLOCK + p], w[(AHEAD + 1) * BLOCK + p] = 1 - ahead[at], ahead[at]
            w[COST * BLOCK + p] = growths * log_sigmas[0, at] + surveys * log_sigmas[2, at]
        for t in range(len(growth)):
            _fill_densities(w, growth[t], probits[t])
            if t + 1 == len(growth):
                for state in range(4):
                    chances, of_news = out[2 + state, own], news[state, own]
                    for p in range(width):
                        before = w[(AHEAD + state // 2) * BLOCK + p] * of_news[p]
                        chances[p] = before * w[(DENSITY + state) * BLOCK + p]
            _advance(w)
            if (t + 1) % QUARTERS_PER_RESCALING == 0 and t + 1 < len(growth):
                _rescale(w)
        for p in range(width):
            at = np.uint64(start + p)
            total = w[AHEAD * BLOCK + p] + w[(AHEAD + 1) * BLOCK + p]
            scale = 1 / total
            out[0, at] = w[(AHEAD + 1) * BLOCK + p] * scale
            out[1, at] = math.log(total) - w[COST * BLOCK + p]
            out[1, at] -= (growths + surveys) * LOG_ROOT_TWO_PI
            for state in range(4):
                out[2 + state, at] *= scale


@kernel
def mixture_quantile(
    weights: Floats, means: Floats, sigmas: Floats, level: float, guess: float
) -> float:
    """A quantile of a normal mixture, by Halley's method inside a shrinking bracket."""
    low, high, x = math.inf, -math.inf, guess
    for k in range(len(weights)):
        low, high = min(low, means[k] - 40 * sigmas[k]), max(high, means[k] + 40 * sigmas[k])
    for _ in range(200):
        gap, density, slope = -level, 0.0, 0.0
        for k in range(len(weights)):
            precision = 1 / sigmas[k]
            u = (x - means[k]) * precision
            height = weights[k] * precision * math.exp(-0.5 * u * u - LOG_ROOT_TWO_PI)
            gap += 0.5 * weights[k] * math.erfc(-u * math.sqrt(0.5))
            density += height
            slope -= height * u * precision
        low, high = (x, high) if gap < 0 else (low, x)
        following = x - gap / (density - 0.5 * gap * slope / density)
        if not low <= following <= high:
            following = 0.5 * (low + high)
        elif abs(gap) < 1e-4 * min(level, 1 - level):
            # Convergence is cubic, so this last step leaves about 1e-12.
            return following
        x = following
    return x
