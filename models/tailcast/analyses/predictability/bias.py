"""Small-sample bias in a predictor's autoregression, and in the slope that inherits it."""

from typing import NamedTuple

import numpy as np

from tailcast.errors import FitError
from tailcast.numerics.arrays import Floats
from tailcast.numerics.regression import regress


class Corrected(NamedTuple):
    """A slope freed of Stambaugh's bias; all NaN where there is no correction."""

    slope: float = np.nan
    t: float = np.nan
    innovation_correlation: float = np.nan
    """Between the return's shock and the predictor's; the bias is proportional to it."""


def corrected_root(root: float, rows: int) -> float:
    """Kendall's correction of an estimated AR(1) coefficient, to second order."""
    return root + (1 + 3 * root) * (1 / rows + 3 / rows**2)


def autoregression(levels: Floats) -> tuple[float, Floats]:
    """The bias-corrected AR(1) coefficient, and the centred innovations that it leaves."""
    before, after = levels[:-1] - levels[:-1].mean(), levels[1:] - levels[1:].mean()
    root = corrected_root(float(before @ after / (before @ before)), len(after))
    return root, after - root * before


def amihud_hurvich(target: Floats, levels: Floats) -> Corrected:
    """Amihud and Hurvich's (2004) slope, from adding the corrected innovation as a regressor.

    `levels` has one value more than `target`; if that one is missing, the last row is left out.
    """
    if np.isnan(levels[-1]):
        target, levels = target[:-1], levels[:-1]
    rows = len(target)
    try:
        own = regress(levels[1:], levels[:-1])
        augmented = regress(target, np.column_stack([levels[:-1], autoregression(levels)[1]]))
    except FitError:
        # A trend has no innovations.
        return Corrected()
    _, slope, loading = augmented.coefficients
    root_error = own.std_errors()[1] * (1 + 3 / rows + 9 / rows**2)
    error = np.hypot(loading * root_error, augmented.std_errors()[1])
    shared = loading * np.linalg.norm(own.residuals)
    correlation = shared / np.hypot(shared, np.linalg.norm(augmented.residuals))
    return Corrected(slope, slope / error, correlation)
