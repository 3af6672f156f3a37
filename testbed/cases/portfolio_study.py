"""A portfolio's forecasts and contributions at every origin, and the tests that they are put to."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import tailcast
from tailcast.analyses.portfolio import ANALYSIS
from tailcast.analyses.portfolio.forecasters import Portfolio
from tailcast.engine.running import prepare
from tailcast.forecasting.tracks import Track, make_track
from tailcast.numerics.execution import Execution


class Walked(NamedTuple):
    tracks: dict[str, Track]
    """The portfolio's, by method."""
    contributions: np.ndarray
    """Origins by holdings, one period ahead."""


def request(
    weights: pd.Series, returns: pd.DataFrame, daily: pd.DataFrame | None = None, **fields: Any
) -> tuple[dict[str, Any], Mapping[str, tailcast.Dataset]]:
    """A spec and its data."""
    spec = {"holdings": "funds.*", "weights": weights.to_dict(), "unit": "decimal"} | fields
    data = {"funds": tailcast.Dataset(returns)}
    if daily is not None:
        spec, data = spec | {"daily": "days.*"}, data | {"days": tailcast.Dataset(daily)}
    return spec, data


def walked(spec: Mapping[str, Any], data: Mapping[str, tailcast.Dataset], level: float) -> Walked:
    """With no report and no tests."""
    plan, tracks = prepare(ANALYSIS, ANALYSIS.spec.model_validate(spec), data).plan, {}
    for method, steps in plan.by_series["portfolio"].steps.items():
        values = method.walk(steps, Execution()).values
        tracks[method.method] = make_track(method, steps, values)
    [method] = plan.roster.of_kind(Portfolio)
    at = method.model.levels.index(level)
    risks = (method.walked[moment] for moment in method.moments(plan.steps[method]))
    return Walked(tracks, np.array([risk.contributions[0, at] for risk in risks]))


def historical_contributions(profits: np.ndarray, level: float) -> np.ndarray:
    """Each holding's mean profit in the portfolio's worst periods, as portfolio libraries give."""
    worst = np.argsort(profits.sum(axis=1))[: int(np.ceil(level * len(profits)))]
    return profits[worst].mean(axis=0)


def covariance_shares(profits: np.ndarray) -> np.ndarray:
    """From the sample covariances."""
    parts = np.cov(profits, rowvar=False).sum(axis=1)
    return parts / parts.sum()


def share_error(shares: np.ndarray, profits: np.ndarray) -> float:
    """The squared error of each holding's profit given the portfolio's, over its sum of squares."""
    shares = shares / shares.sum(axis=1, keepdims=True)
    return ((profits - shares * profits.sum(axis=1, keepdims=True)) ** 2).sum() / (profits**2).sum()
