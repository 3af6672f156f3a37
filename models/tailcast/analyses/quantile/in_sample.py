"""Fits to the whole sample, and the tables that are read from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.quantile.inference import CoefficientRow, coefficient_rows, level_fits
from tailcast.analyses.quantile.model import QuantileModel
from tailcast.core.results import State
from tailcast.core.tables import from_columns
from tailcast.errors import FitError
from tailcast.forecasting.forecaster import Forecaster, Steps, Window
from tailcast.forecasting.garch import Garch
from tailcast.forecasting.measures import at_levels
from tailcast.forecasting.tracks import Track, empty_track, make_track
from tailcast.forecasting.walk import Walk
from tailcast.numerics.arrays import Floats
from tailcast.numerics.quantiles.regression import tick_loss

_MOMENT_LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
_NORMAL_TAIL_RATIO = 2.91
_SCENARIOS = {"low": -2, "mean": 0, "high": 2}


class FitRow(NamedTuple):
    """One method's whole-sample fit at one level."""

    method: str
    level: float
    start: pd.Period
    end: pd.Period
    n: int
    loss: float
    initial_quantile: float | None
    crossings: int
    """Periods in which this level's fitted quantile lies below the next lower level's."""


class MomentRow(NamedTuple):
    """The centre, width and shape of one period's fitted distribution."""

    method: str
    period: pd.Period
    median: float
    interquartile_range: float
    skewness: float | None
    kurtosis: float | None


class ScenarioRow(NamedTuple):
    """One quantile when a predictor is low, at its mean or high."""

    method: str
    predictor: str
    scenario: str
    predictor_value: float
    level: float
    value: float


@dataclass(frozen=True, eq=False)
class InSample:
    """What one method's fit to its whole design gives. A failed fit gives only a warning."""

    warnings: Sequence[str]
    track: Track
    fits: Sequence[FitRow] = ()
    coefficients: Sequence[CoefficientRow] = ()
    scenarios: Sequence[ScenarioRow] = ()
    moments: Sequence[pd.DataFrame] = ()


def _in_sample(forecaster: Forecaster, rows: int) -> Steps:
    return Steps.within(Window(0, len(forecaster.design)), np.arange(rows))


def _fitted_values(forecaster: Forecaster, state: State) -> Floats:
    n = len(forecaster.design)
    if isinstance(forecaster, QuantileModel):
        return forecaster.path(state, 0, np.arange(n))
    if isinstance(forecaster, Garch):
        return forecaster.fitted_values(state)
    return np.tile(forecaster.predict(state, Window(0, n), n), (n, 1))


def _fit_rows(forecaster: Forecaster, state: State, fitted: Floats) -> Iterator[FitRow]:
    design = forecaster.design
    dynamic = isinstance(forecaster, QuantileModel) and forecaster.dynamic
    # Two levels that pass through the same return differ there by rounding alone.
    crossed = np.diff(fitted, axis=1, prepend=-np.inf) < -1e-9 * design.target.std()
    span = design.periods[0], design.periods[-1], len(design)
    for a, (_, level, _) in enumerate(forecaster.outputs):
        assert level is not None
        loss = float(tick_loss(design.target - fitted[:, a], level).mean())
        initial = state["initial"][a] if dynamic else None
        yield FitRow(forecaster.method, level, *span, loss, initial, int(crossed[:, a].sum()))


def _moments(model: QuantileModel) -> pd.DataFrame:
    """Bowley's skewness and Crow and Siddiqui's excess kurtosis, from five levels of their own."""
    model, n = replace(model, outputs=at_levels("quantile", _MOMENT_LEVELS)), len(model.design)
    quantiles = _fitted_values(model, model.fit(Window(0, n)).state)
    lowest, lower, median, upper, highest = model.served(quantiles, _in_sample(model, n)).T
    spread = upper - lower
    divisor = np.where(spread > 1e-9 * model.design.target.std(), spread, np.nan)
    return from_columns(
        MomentRow,
        method=model.method,
        period=model.design.periods,
        median=median,
        interquartile_range=spread,
        skewness=(upper + lower - 2 * median) / divisor,
        kurtosis=(highest - lowest) / divisor - _NORMAL_TAIL_RATIO,
    )


def _scenarios(
    model: QuantileModel, state: State, fitted: Floats, predictors: Sequence[str]
) -> Iterator[ScenarioRow]:
    """Next period's quantiles as one predictor moves and every other term stays at its mean."""
    typical = fitted.mean(axis=0)
    for column, name in enumerate(model.design.names):
        if name not in predictors:
            continue
        known = model.design.regressors[:-1, column]
        for scenario, deviations in _SCENARIOS.items():
            shift = deviations * known.std(ddof=1)
            raw = typical + shift * state["coefficients"][:, 1 + column]
            [values] = model.served(raw[None], _in_sample(model, 1))
            for level, value in zip(model.levels, values, strict=True):
                yield ScenarioRow(model.method, name, scenario, known.mean() + shift, level, value)


def fit_in_sample(forecaster: Forecaster, walk: Walk, predictors: Sequence[str]) -> InSample:
    """Only quantile models get coefficients, moments and scenarios."""
    who = f"The method {forecaster.method}, on the whole sample"
    try:
        state, caveat = walk.whole_sample_fit(forecaster)
        moments = [_moments(forecaster)] if isinstance(forecaster, QuantileModel) else []
    except FitError as error:
        warning = f"{who}, has no fit and is left out of the in-sample tables. {error}"
        return InSample([warning], empty_track(forecaster))
    fitted = _fitted_values(forecaster, state)
    found = InSample(
        warnings=[f"{who}: {caveat}"] if caveat else [],
        track=make_track(forecaster, _in_sample(forecaster, len(fitted)), fitted),
        fits=list(_fit_rows(forecaster, state, fitted)),
        moments=moments,
    )
    if not isinstance(forecaster, QuantileModel):
        return found
    estimated = zip(state["coefficients"], level_fits(forecaster, state), strict=True)
    return replace(
        found,
        coefficients=[row for pair in estimated for row in coefficient_rows(forecaster, *pair)],
        scenarios=list(_scenarios(forecaster, state, fitted, predictors)),
    )
