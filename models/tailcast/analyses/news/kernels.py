"""The exact four-state filter for many parameter draws at once, and mixture quantiles."""

import math

import numpy as np

from tailcast.numerics.arrays import Floats
from tailcast.numerics.compiled import kernel, kernel_with

BLOCK = 64
# Rows of the inputs, then of the outputs. Those marked 2 or 4 have one row per state.
MEAN = 0  # 2
PRECISION = 2  # 2: one over sigma
LOG_SIGMA = 4  # 2
LOG_NEWS = 6  # 4: log P(news | state)
RECESSION_NEXT = 10  # 4
SURVEY_MEAN = 14  # 4
SURVEY_PRECISION = 18
LOG_SIGMA_Z = 19
INPUTS = 20
AHEAD = 20
LOG_LIKELIHOOD = 21
FILTERED = 22  # 4
PRODUCT = 26
GAP = 27  # 3: differences of log densities
ODDS = 30  # 3: exp(-|gap|)
ROWS = 33

LOG2_E = math.log2(math.e)
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
# Each quarter's scaled likelihood is between 1e-13 and 2, so a product that is inside these bounds
# can take this many more before it needs a logarithm.
QUARTERS_PER_CHECK, SMALLEST_PRODUCT, LARGEST_PRODUCT = 16, 1e-90, 1e90

# Adding this rounds to a whole number, and leaves that number in the low bits.
_ROUNDER = 1.5 * 2.0**52
_POWER_OF_TWO: tuple[float, ...] = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp2, 10, [-0.5, 0.5])
    .convert(kind=np.polynomial.Polynomial)
    .coef.astype(np.float64)
)


@kernel_with(fastmath={"contract"})
def exp_of_negative(x: float) -> float:
    """exp(x) for -300 <= x <= 0, to 1e-13. Unlike a call to libm it lets a loop use SIMD."""
    twos = (x if x > -300.0 else -300.0) * LOG2_E
    shifted = twos + _ROUNDER
    rest = twos - (shifted - _ROUNDER)
    c = _POWER_OF_TWO
    high = ((((c[10] * rest + c[9]) * rest + c[8]) * rest + c[7]) * rest + c[6]) * rest + c[5]
    series = ((((high * rest + c[4]) * rest + c[3]) * rest + c[2]) * rest + c[1]) * rest + c[0]
    bits = np.float64(series).view(np.int64) + (np.float64(shifted).view(np.int64) << 52)
    return float(np.int64(bits).view(np.float64))


@kernel_with(fastmath={"contract"})
def _update(w: Floats, y: float, has_y: float, z: float, has_z: float) -> None:
    """One quarter for one block.

    A single array with fixed offsets is what lets LLVM vectorise, and three short loops keep the
    processor busier than one long chain of dependent steps.
    """
    for p in range(BLOCK):
        y1 = (y - w[MEAN * BLOCK + p]) * w[PRECISION * BLOCK + p]
        y2 = (y - w[(MEAN + 1) * BLOCK + p]) * w[(PRECISION + 1) * BLOCK + p]
        fit1 = has_y * (0.5 * y1 * y1 + w[LOG_SIGMA * BLOCK + p])
        fit2 = has_y * (0.5 * y2 * y2 + w[(LOG_SIGMA + 1) * BLOCK + p])
        precision = has_z * w[SURVEY_PRECISION * BLOCK + p]
        z0 = (z - w[SURVEY_MEAN * BLOCK + p]) * precision
        z1 = (z - w[(SURVEY_MEAN + 1) * BLOCK + p]) * precision
        z2 = (z - w[(SURVEY_MEAN + 2) * BLOCK + p]) * precision
        z3 = (z - w[(SURVEY_MEAN + 3) * BLOCK + p]) * precision
        e0 = w[LOG_NEWS * BLOCK + p] - fit1 - 0.5 * z0 * z0
        e1 = w[(LOG_NEWS + 1) * BLOCK + p] - fit1 - 0.5 * z1 * z1
        e2 = w[(LOG_NEWS + 2) * BLOCK + p] - fit2 - 0.5 * z2 * z2
        e3 = w[(LOG_NEWS + 3) * BLOCK + p] - fit2 - 0.5 * z3 * z3
        top01 = e0 if e0 > e1 else e1
        top23 = e2 if e2 > e3 else e3
        top = top01 if top01 > top23 else top23
        w[LOG_LIKELIHOOD * BLOCK + p] += (
            top - has_z * w[LOG_SIGMA_Z * BLOCK + p] - (has_y + has_z) * LOG_ROOT_TWO_PI
        )
        # Relative to the larger of each pair, three exponentials serve for four.
        w[GAP * BLOCK + p] = e0 - e1
        w[(GAP + 1) * BLOCK + p] = e2 - e3
        w[(GAP + 2) * BLOCK + p] = top01 - top23
    for p in range(3 * BLOCK):
        w[ODDS * BLOCK + p] = exp_of_negative(-abs(w[GAP * BLOCK + p]))
    for p in range(BLOCK):
        recession, odds = w[AHEAD * BLOCK + p], w[(ODDS + 2) * BLOCK + p]
        expansion_leads = w[(GAP + 2) * BLOCK + p] > 0
        best01 = (1 - recession) * (1.0 if expansion_leads else odds)
        best23 = recession * (odds if expansion_leads else 1.0)
        other01, other23 = best01 * w[ODDS * BLOCK + p], best23 * w[(ODDS + 1) * BLOCK + p]
        f0, f1 = (best01, other01) if w[GAP * BLOCK + p] > 0 else (other01, best01)
        f2, f3 = (best23, other23) if w[(GAP + 1) * BLOCK + p] > 0 else (other23, best23)
        total = (f0 + f1) + (f2 + f3)
        scale = 1 / total
        w[FILTERED * BLOCK + p] = f0 * scale
        w[(FILTERED + 1) * BLOCK + p] = f1 * scale
        w[(FILTERED + 2) * BLOCK + p] = f2 * scale
        w[(FILTERED + 3) * BLOCK + p] = f3 * scale
        w[AHEAD * BLOCK + p] = scale * (
            f0 * w[RECESSION_NEXT * BLOCK + p]
            + f1 * w[(RECESSION_NEXT + 1) * BLOCK + p]
            + f2 * w[(RECESSION_NEXT + 2) * BLOCK + p]
            + f3 * w[(RECESSION_NEXT + 3) * BLOCK + p]
        )
        w[PRODUCT * BLOCK + p] *= total


@kernel
def filter_draws(
    inputs: Floats,
    ahead: Floats,
    growth: Floats,
    probits: Floats,
    first: int,
    stop: int,
    out: Floats,
) -> None:
    """Filter draws `first:stop` through the quarters, skipping NaN observations.

    The past matters only through `ahead`, the probability that the first quarter is a recession.
    `out` gets that probability after the last quarter, the log-likelihood and the last quarter's
    four state probabilities.
    """
    # Rows that start on a cache line are a fifth faster.
    room = np.zeros(ROWS * BLOCK + 8)
    w = room[8 - np.int64(room.ctypes.data % 64) // 8 :]
    for start in range(first, stop, BLOCK):
        width = min(BLOCK, stop - start)
        for row in range(INPUTS):
            source = inputs[row, start:]
            for p in range(width):
                w[row * BLOCK + p] = source[p]
        for p in range(width):
            w[AHEAD * BLOCK + p] = ahead[start + p]
            w[LOG_LIKELIHOOD * BLOCK + p] = 0.0
            w[PRODUCT * BLOCK + p] = 1.0
        for t in range(len(growth)):
            y, has_y = (0.0, 0.0) if math.isnan(growth[t]) else (growth[t], 1.0)
            z, has_z = (0.0, 0.0) if math.isnan(probits[t]) else (probits[t], 1.0)
            _update(w, y, has_y, z, has_z)
            is_last = t + 1 == len(growth)
            if is_last or (t + 1) % QUARTERS_PER_CHECK == 0:
                for p in range(width):
                    product = w[PRODUCT * BLOCK + p]
                    if is_last or not SMALLEST_PRODUCT < product < LARGEST_PRODUCT:
                        w[LOG_LIKELIHOOD * BLOCK + p] += math.log(product)
                        w[PRODUCT * BLOCK + p] = 1.0
        for row in range(PRODUCT - AHEAD):
            target = out[row, start:]
            for p in range(width):
                target[p] = w[(AHEAD + row) * BLOCK + p]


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
