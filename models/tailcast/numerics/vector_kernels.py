"""For loops that must compile to vector instructions, which a call to libm's `exp` prevents."""

import math

import numpy as np

from tailcast.numerics.compiled import kernel_with

# Without numba's runtime these cannot allocate, and so count no references to their arrays, which
# would cost as much as a short loop.
loop_kernel = kernel_with(fastmath={"contract"}, _nrt=False)
sum_kernel = kernel_with(fastmath={"contract", "reassoc"}, _nrt=False)
inline_kernel = kernel_with(fastmath={"contract"}, _nrt=False, forceinline=True)

EXPONENT_LIMIT = 300.0
LOG_TWO = math.log(2)
_LOG_TWO_HIGH, _LOG_TWO_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to a whole number, and leaves it in the low bits as a double's exponent.
_ROUNDER = 1.5 * 2.0**52 + 1023


@inline_kernel
def split_exp(x: float) -> tuple[float, float]:
    """The power of two nearest to `floored_exp(x)`, and the log of what is left."""
    x = -EXPONENT_LIMIT if x < -EXPONENT_LIMIT else x
    shifted = x * (1 / LOG_TWO) + _ROUNDER
    power = np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)
    doublings = shifted - _ROUNDER
    return float(power), x - doublings * _LOG_TWO_HIGH - doublings * _LOG_TWO_LOW


@inline_kernel
def floored_exp(x: float) -> float:
    """exp(x) for x below 700, but at least exp(-300), so that no probability is ever exactly 0."""
    power, rest = split_exp(x)
    # Pade's approximant of degree five takes half the steps of a series that is as exact.
    square = rest * rest
    even = (30 * square + 3360) * square + 30240
    odd = ((square + 420) * square + 15120) * rest
    return power * ((even + odd) / (even - odd))
