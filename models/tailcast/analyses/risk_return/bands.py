"""Pointwise 90% bands, which allow for sampling noise and for the trees' flattening of a curve."""

import numpy as np

from tailcast.analyses.risk_return.boosting import bin_columns
from tailcast.analyses.risk_return.spec import RiskReturnSpec
from tailcast.analyses.risk_return.system import RELATIONS, Model, Observations
from tailcast.numerics.arrays import Floats

_QUANTILES = (0.05, 0.95)
# Residuals show only part of a bias: their window rounds off a peak, and other terms take some up.
_BIAS_PER_RESIDUAL = 2


def flattening(
    observations: Observations, model: Model, term: str, points: Floats, spec: RiskReturnSpec
) -> Floats:
    """How far the truth may lie above a term's curve at each point, or below it if negative.

    Refits flatten as the first fit did, so they cannot show this. The realised outcomes can: their
    residuals are averaged, as the loss does it, over the n^(2/3) rows on either side of the point.
    Without bootstraps there is no band, and this is NaN.
    """
    if not spec.bootstraps:
        return np.full(len(points), np.nan)
    moment = "mean" if model.data.model in RELATIONS else model.data.model
    residuals = (observations.moments[moment].outcome - model.fitted)[model.rows]
    (codes,), (cuts,) = bin_columns(model.data.regressors[:, [model.data.terms.index(term)]])
    order = np.argsort(codes, kind="stable")
    codes, residuals, bins = codes[order], residuals[order], np.searchsorted(cuts, points)
    middles = (np.searchsorted(codes, bins) + np.searchsorted(codes, bins, "right")) // 2
    side = round(len(codes) ** (2 / 3))
    # A window takes whole bins, so that the order of tied rows does not matter.
    starts = np.searchsorted(codes, codes.take(middles - side, mode="clip"))
    stops = np.searchsorted(codes, codes.take(middles + side, mode="clip"), "right")
    average = np.median if spec.boosting.loss == "absolute" else np.mean
    windows = (residuals[start:stop] for start, stop in zip(starts, stops, strict=True))
    return _BIAS_PER_RESIDUAL * np.array([average(window) for window in windows])


def band(estimate: Floats, draws: Floats | None, bias: Floats) -> Floats:
    """The estimate less and plus the farther of its draws' two quantiles, stretched on one side by
    `bias`; NaN without draws. The quantiles themselves would lean away from the truth."""
    if draws is None:
        return np.full((2, len(estimate)), np.nan)
    reach = np.abs(np.quantile(draws, _QUANTILES, axis=0) - estimate).max(axis=0)
    return np.array([estimate + bias.clip(max=0) - reach, estimate + bias.clip(min=0) + reach])
