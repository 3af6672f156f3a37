"""The `fits` and `selection` tables: likelihoods and information criteria."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tailcast.analyses.regime.estimation import estimate
from tailcast.analyses.regime.fitted import Fitted
from tailcast.analyses.regime.forecaster import RegimeMixture, RegimeModel
from tailcast.analyses.regime.scaling import standardise
from tailcast.analyses.regime.starts import linear_fit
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
    """The prior moves some slope by more than its standard error."""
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
    free = model.layout.size - len(model.contrasts())
    aic, hqic, bic = (
        cost * free - 2 * value for cost in (2, 2 * math.log(math.log(rows)), math.log(rows))
    )
    return free, aic, hqic, bic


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


def _log_likelihood(fitted: Fitted, regimes: int) -> float:
    """At the best fit with fewer regimes. A single one needs no prior."""
    forecaster, problem = fitted.forecaster, fitted.standardised.problem
    if regimes == 1 and not problem.student:
        errors = problem.targets - linear_fit(problem).coefficients @ problem.regressors
        _, log_volume = np.linalg.slogdet(2 * np.pi * np.e * errors @ errors.T / problem.rows)
        return float(-problem.rows / 2 * log_volume - fitted.standardised.log_jacobian)
    smaller = fitted.problem._replace(regimes=regimes, has_prior=problem.has_prior and regimes > 1)
    starts, random = forecaster.model.starts if regimes > 1 else 1, forecaster.random(fitted.window)
    unrestricted = np.empty((0, smaller.layout.size))
    return estimate(standardise(smaller), unrestricted, starts, random).log_likelihood


def selection_rows(fitted: Fitted) -> Iterator[SelectionRow]:
    """The model beside those with fewer regimes. Observed states leave nothing to choose."""
    model, rows = fitted.forecaster.model, len(fitted.periods)
    for regimes in () if fitted.forecaster.observed else range(1, model.regimes):
        smaller = replace(model, regimes=regimes, shared_intercept=False)
        with suppress(FitError):
            value = _log_likelihood(fitted, regimes)
            yield SelectionRow(fitted.series, regimes, value, *_criteria(smaller, rows, value))
    value = fitted.probabilities.log_likelihood
    yield SelectionRow(fitted.series, model.regimes, value, *_criteria(model, rows, value))
