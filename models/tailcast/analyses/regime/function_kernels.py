"""What the other kernels share: chiefly special functions in plain arithmetic.

A loop that calls the C library's `erfc` handles one row at a time, which would be most of a fit.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from tailcast.analyses.regime.model import Problem
from tailcast.numerics.arrays import Floats
from tailcast.numerics.compiled import kernel
from tailcast.numerics.vector_kernels import floored_exp, inline_kernel, loop_kernel

_TAIL_PIVOT = 4.0


def _scaled_normal_tail(position: Floats) -> Floats:
    """(x + pivot) exp(x^2 / 2) P(Z > x), which is smooth in (x - pivot) / (x + pivot)."""
    x = _TAIL_PIVOT * (1 + position) / (1 - position)
    scaled: Floats = (x + _TAIL_PIVOT) * erfcx(x / math.sqrt(2)) / 2
    return scaled


_TAIL_SERIES = np.array(
    Chebyshev.interpolate(_scaled_normal_tail, 20).convert(kind=Polynomial).coef, np.float64
)


@inline_kernel
def _seven_terms(c: Floats, at: int, x: float, higher: float) -> float:
    """Seven steps of Horner's rule, written out because a loop here would not vectorise."""
    total = ((higher * x + c[at + 6]) * x + c[at + 5]) * x + c[at + 4]
    return float((((total * x + c[at + 3]) * x + c[at + 2]) * x + c[at + 1]) * x + c[at])


@inline_kernel
def normal_tail_and_density(x: float) -> tuple[float, float]:
    """P(Z > |x|) and the density at x."""
    bell = floored_exp(-0.5 * x * x)
    shrink = 1 / (abs(x) + _TAIL_PIVOT)
    position = (abs(x) - _TAIL_PIVOT) * shrink
    total = _seven_terms(_TAIL_SERIES, 14, position, 0.0)
    total = _seven_terms(_TAIL_SERIES, 7, position, total)
    total = _seven_terms(_TAIL_SERIES, 0, position, total)
    return bell * total * shrink, bell * (1 / math.sqrt(2 * math.pi))


@loop_kernel
def offsets(problem: Problem) -> tuple[int, int, int, int]:
    """Where the log scales, loadings, moves and tail start in the parameter vector."""
    K, m = problem.regimes, len(problem.targets)
    scales = K * m * len(problem.regressors)
    moves = scales + K * (2 * m - 1)
    return scales, scales + K * m, moves, moves + K * (K - 1) * len(problem.drivers)


@kernel
def digamma(x: float) -> float:
    """By recurrence up to 20 and the asymptotic series, for positive x."""
    shift = 0.0
    while x < 20:
        shift -= 1 / x
        x += 1
    r = 1 / (x * x)
    return shift + math.log(x) - 0.5 / x - r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r / 240)))
