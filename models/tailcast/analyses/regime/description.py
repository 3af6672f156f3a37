"""Tables that describe the returns and the fitted regimes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from tailcast.analyses.regime.fitted import Fitted
from tailcast.core.tables import from_columns, from_rows, in_time_order, texts
from tailcast.data.calendars import frequency_of, ordinals
from tailcast.numerics.arrays import Floats
from tailcast.numerics.regression import autocorrelation


class MomentRow(NamedTuple):
    series: str
    n: int
    mean: float
    std_dev: float
    skewness: float
    excess_kurtosis: float
    autocorrelation: float
    autocorrelation_p: float
    squared_autocorrelation: float
    squared_autocorrelation_p: float


class RegimeRow(NamedTuple):
    series: str
    regime: str
    mean: float
    volatility: float
    share: float
    stay_probability: float
    duration: float
    observed_state: int | None


class ProbabilityRow(NamedTuple):
    series: str
    period: pd.Period
    regime: str
    predicted: float
    filtered: float
    smoothed: float
    stay_probability: float
    """Of being in the regime in this period, given that it held in the one before."""


class ExpectedRow(NamedTuple):
    series: str
    period: pd.Period
    mean: float
    volatility: float
    realized: float


def _first_order_test(values: Floats) -> tuple[float, float]:
    """The first autocorrelation and its Ljung-Box p-value."""
    rho, n = autocorrelation(values), len(values)
    return rho, float(chdtrc(1, n * (n + 2) * rho**2 / (n - 1)))


def moment_row(series: str, returns: Floats) -> MomentRow:
    z = (returns - returns.mean()) / returns.std()
    shape = float(np.mean(z * z * z)), float(np.mean(z * z * z * z) - 3)
    tests = *_first_order_test(returns), *_first_order_test(returns**2)
    size = float(returns.mean()), float(returns.std(ddof=1))
    return MomentRow(series, len(returns), *size, *shape, *tests)


def regime_rows(fitted: Fitted) -> Iterator[RegimeRow]:
    """Averages over the periods that each regime held, weighted by smoothed probabilities."""
    smoothed, transitions = fitted.probabilities.smoothed, fitted.probabilities.transitions
    for k, name in enumerate(fitted.regimes):
        leaving = np.delete(transitions[k], k, axis=0).sum(axis=0)
        leave = float(np.average(leaving[1:], weights=smoothed[k, :-1]))
        yield RegimeRow(
            series=fitted.series,
            regime=name,
            mean=float(np.average(fitted.regime_means[k], weights=smoothed[k])),
            volatility=float(fitted.parameters.volatilities[k]),
            share=float(smoothed[k].mean()),
            stay_probability=1 - leave,
            duration=1 / leave,
            observed_state=int(fitted.fit.state["order"][k])
            if fitted.forecaster.observed
            else None,
        )


def probabilities_table(fits: Sequence[Fitted]) -> pd.DataFrame:
    if not fits:
        return from_rows(ProbabilityRow, [])
    names, chances = fits[0].regimes, [fitted.probabilities for fitted in fits]
    order, periods, runs = in_time_order(
        [ordinals(fitted.periods) for fitted in fits for _ in names], frequency_of(fits[0].periods)
    )
    return from_columns(
        ProbabilityRow,
        series=texts([fitted.series for fitted in fits], runs // len(names)),
        period=periods,
        regime=texts(names, runs % len(names)),
        predicted=np.concatenate([each.predicted.ravel() for each in chances])[order],
        filtered=np.concatenate([each.filtered.ravel() for each in chances])[order],
        smoothed=np.concatenate([each.smoothed.ravel() for each in chances])[order],
        stay_probability=np.concatenate([c.transitions.diagonal().T.ravel() for c in chances])[
            order
        ],
    )


def expected_table(fits: Sequence[Fitted]) -> pd.DataFrame:
    if not fits:
        return from_rows(ExpectedRow, [])
    order, periods, runs = in_time_order(
        [ordinals(fitted.periods) for fitted in fits], frequency_of(fits[0].periods)
    )
    return from_columns(
        ExpectedRow,
        series=texts([fitted.series for fitted in fits], runs),
        period=periods,
        mean=np.concatenate([fitted.expected[0] for fitted in fits])[order],
        volatility=np.concatenate([fitted.expected[1] for fitted in fits])[order],
        realized=np.concatenate([fitted.forecaster.design.target for fitted in fits])[order],
    )
