"""The `fits` and `selection` tables: likelihoods and information criteria."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tailcast.analyses.regime.estimation import estimate
from tailcast.analyses.regime.fitted import Fitted
from tailcast.analyses.regime.forecaster import RegimeMixture, RegimeModel
from tailcast.analyses.regime.probabilities import probabilities_at
from tailcast.errors import FitError


class FitRow(NamedTuple):
    """How the search for one series' whole-sample fit ended."""

    series: str
    n: int
    log_likelihood: float | None
    converged: bool
    parameters: int
    aic: float | None
    hqic: float | None
    bic: float | None
    held_at_floor: bool
    slopes_shrunk: bool
    """The sample is too short for so steep a driver, so the likelihood was penalised."""
    agreeing_climbs: int
    """How many of the search's climbs ended at this maximum."""
    detail: str | None


class SelectionRow(NamedTuple):
    """The information criteria for one number of regimes. Lower is better."""

    series: str
    regimes: int
    log_likelihood: float
    parameters: int
    aic: float
    hqic: float
    bic: float


def _criteria(model: RegimeModel, rows: int, value: float) -> tuple[int, float, float, float]:
    """The number of free parameters, and Akaike's, Hannan and Quinn's and Schwarz's criteria."""
    from statsmodels.tools.eval_measures import aic, bic, hqic

    free = model.layout.size - len(model.contrasts())
    return free, aic(value, rows, free), hqic(value, rows, free), bic(value, rows, free)


def fit_row(fitted: Fitted) -> FitRow:
    """With the fit's caveat as its `detail`."""
    rows, value = len(fitted.periods), fitted.probabilities.log_likelihood
    criteria = _criteria(fitted.forecaster.model, rows, value)
    search = fitted.held, fitted.slopes_shrunk, fitted.agreeing_climbs, fitted.fit.caveat
    return FitRow(fitted.series, rows, value, fitted.converged, *criteria, *search)


def failed_fit_row(forecaster: RegimeMixture, error: FitError) -> FitRow:
    """With no likelihood, and the error as its `detail`."""
    rows = len(forecaster.design)
    criteria = _criteria(forecaster.model, rows, math.nan)
    return FitRow(forecaster.series.name, rows, None, False, *criteria, False, False, 0, str(error))


def selection_rows(fitted: Fitted) -> Iterator[SelectionRow]:
    """The model beside those with fewer regimes. Observed states leave nothing to choose."""
    forecaster, rows = fitted.forecaster, len(fitted.periods)
    model = forecaster.model
    for regimes in () if forecaster.observed else range(1, model.regimes):
        smaller, starts = replace(model, regimes=regimes, shared_intercept=False), model.starts
        problem = fitted.problem._replace(regimes=regimes)
        with suppress(FitError):
            random = forecaster.random(fitted.window)
            found = estimate(problem, smaller.contrasts(), starts if regimes > 1 else 1, random)
            value = probabilities_at(problem, found.parameters.vector()).log_likelihood
            yield SelectionRow(fitted.series, regimes, value, *_criteria(smaller, rows, value))
    value = fitted.probabilities.log_likelihood
    yield SelectionRow(fitted.series, model.regimes, value, *_criteria(model, rows, value))
