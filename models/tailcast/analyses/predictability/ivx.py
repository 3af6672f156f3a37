"""The IVX test of Kostakis, Magdalinos and Stamatogiannis (2015).

It instruments x with z(t) = (1 - n^-0.95) z(t-1) + dx(t), which is just less persistent than a
unit root, so that the Wald statistic is chi-squared however persistent x is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from tailcast.numerics.arrays import Floats
from tailcast.numerics.regression import long_run_covariance, regress


class IvxFit(NamedTuple):
    """The instrumented slopes at one horizon, with the Wald test that all are zero."""

    slopes: Floats
    """Per period: at horizon h, sums of h returns are regressed on sums of h predictor values."""
    std_errors: Floats
    wald: float
    p_value: float
    exogenous_share: float
    """The share of the return shock's variance that the predictors' shocks leave, long run."""


def instrument_decay(rows: int) -> float:
    """The instrument's autoregressive root, which nears 1 as the sample grows."""
    return float(1 - rows**-0.95)


def window_sums(values: Floats, width: int) -> Floats:
    """Sums of `width` consecutive rows, one for each first row."""
    if width == 1:
        return values
    sums: Floats = np.lib.stride_tricks.sliding_window_view(values, width, axis=0).sum(axis=-1)
    return sums


def _exogenous_share(residuals: Floats, levels: Floats) -> float:
    """1 - W_eu' W_uu^-1 W_eu / var(e), where u are residuals of AR(1) fits with no constant."""
    if np.isnan(levels[-1]).any():
        residuals, levels = residuals[:-1], levels[:-1]
    before, after = levels[:-1], levels[1:]
    shocks = after - before * (before * after).sum(axis=0) / (before * before).sum(axis=0)
    lags = int(len(shocks) ** (1 / 3))
    # Only earlier return shocks can be correlated with a predictor's shock.
    earlier = np.convolve(residuals, 1 - np.arange(lags + 1) / (lags + 1))[: len(residuals)]
    covariance = earlier @ shocks / len(shocks)
    weights = np.linalg.lstsq(long_run_covariance(shocks, lags), covariance)[0]
    return float(1 - covariance @ weights / np.mean(residuals**2))


def ivx(target: Floats, regressors: Floats, horizons: Sequence[int]) -> list[IvxFit]:
    """Test that all slopes are zero, at each horizon.

    `regressors` has one row more than `target`, as in a design; that last row may be missing.
    """
    from tailcast.analyses.predictability.kernels import instruments

    scales = regressors[:-1].std(axis=0)
    levels = np.ascontiguousarray(regressors / scales)
    residuals = regress(target, levels[:-1]).residuals
    variance, share = np.mean(residuals**2), _exogenous_share(residuals, levels)
    z = instruments(levels[:-1], instrument_decay(len(target)))
    fits = []
    for horizon in horizons:
        long_y, long_x, long_z = (window_sums(v, horizon) for v in (target, levels[:-1], z))
        rows, mean_z = len(long_y), long_z.mean(axis=0)
        moments = (long_y - long_y.mean()) @ z[:rows]
        spread = variance * (long_z.T @ long_z - share * rows * np.outer(mean_z, mean_z))
        inverse = np.linalg.pinv(z[:rows].T @ (long_x - long_x.mean(axis=0)))
        wald = float(moments @ np.linalg.lstsq(spread, moments)[0])
        errors = np.sqrt(np.diag(inverse @ spread @ inverse.T))
        p_value = float(chdtrc(len(scales), wald))
        fits.append(IvxFit(inverse @ moments / scales, errors / scales, wald, p_value, share))
    return fits
