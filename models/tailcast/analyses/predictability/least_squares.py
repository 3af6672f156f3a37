"""The conventional predictive regression, with Ferson, Sarkissian and Simin's lag rule."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.predictability.ivx import window_sums
from tailcast.data.alignment import values_at
from tailcast.data.calendars import ordinals
from tailcast.errors import FitError
from tailcast.forecasting.design import Design
from tailcast.numerics.arrays import Floats
from tailcast.numerics.regression import autocorrelation, regress


class Conventional(NamedTuple):
    """What a textbook regression reports; the defaults mean that there was no fit."""

    n: int = 0
    slope: float = np.nan
    t_ols: float = np.nan
    t_newey_west: float = np.nan
    lags: int = 0
    r2: float = np.nan
    autocorrelation: float = np.nan


def automatic_lags(residuals: Floats) -> int:
    """The last of 12 autocorrelations beyond two standard errors, 2 / sqrt(rows)."""
    cutoff = 2 / np.sqrt(len(residuals)) * (residuals @ residuals)
    beyond = (lag for lag in range(12, 0, -1) if abs(residuals[lag:] @ residuals[:-lag]) > cutoff)
    return next(beyond, 0)


def overlap_lags(horizon: int) -> int | None:
    """Sums that overlap get a lag for each period in them; single periods get the rule."""
    return horizon if horizon > 1 else None


def conventional(target: Floats, predictor: Floats, horizon: int) -> Conventional:
    """Regress the sum of the next `horizon` returns on the predictor."""
    summed = window_sums(target, horizon)
    fit = regress(summed, predictor[: len(summed)])
    lags = overlap_lags(horizon) or automatic_lags(fit.residuals)
    return Conventional(
        n=len(summed),
        slope=fit.coefficients[1],
        t_ols=fit.t_statistics()[1],
        t_newey_west=fit.t_statistics("newey_west", lags)[1],
        lags=lags,
        r2=fit.r2,
        autocorrelation=autocorrelation(predictor),
    )


def detrended(design: Design, series: pd.Series, window: int, horizon: int) -> Conventional:
    """The same on the predictor less the mean of its previous `window` values.

    Those may precede the sample. The result is empty if too little is left to fit.
    """
    if design.frequency == "daily":
        series = series.dropna()
    values = series.to_numpy(np.float64)
    trailing = window_sums(np.append(np.full(window, np.nan), values[:-1]), window) / window
    gaps = values_at(ordinals(series.index), values - trailing, ordinals(design.origins)[:-1])
    known = ~np.isnan(gaps)
    if known.sum() < horizon + 20 or np.ptp(gaps[known]) <= 1e-12 * np.nanmax(
        np.abs(design.regressors)
    ):
        return Conventional()
    try:
        return conventional(design.target[known], gaps[known], horizon)
    except FitError:
        return Conventional()
