"""Tables that describe the returns and the fitted regimes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from tailcast.analyses.regime.fitted import Fitted
from tailcast.core.tables import from_runs
from tailcast.numerics.arrays import Floats
from tailcast.numerics.regression import autocorrelation


class MomentRow(NamedTuple):
    """A series' sample moments, and first-order Ljung-Box tests of it and its square."""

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
    """What one regime was like over the sample. `duration` is in periods."""

    series: str
    regime: str
    mean: float
    volatility: float
    share: float
    stay_probability: float
    duration: float
    observed_state: int | None


class ProbabilityRow(NamedTuple):
    """A regime's probability given the returns before a period, through it, and all."""

    series: str
    period: pd.Period
    regime: str
    predicted: float
    filtered: float
    smoothed: float
    stay_probability: float
    """Of being in the regime in this period, given that it held in the one before."""


class ExpectedRow(NamedTuple):
    """The moments of a period's return, given the returns before it."""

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
    """From the returns alone, so a series whose fit failed still has one."""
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
    """Every regime of every series, in time order."""
    runs = [
        {
            "series": fitted.series,
            "period": fitted.periods,
            "regime": regime,
            "predicted": fitted.probabilities.predicted[k],
            "filtered": fitted.probabilities.filtered[k],
            "smoothed": fitted.probabilities.smoothed[k],
            "stay_probability": fitted.probabilities.staying[k],
        }
        for fitted in fits
        for k, regime in enumerate(fitted.regimes)
    ]
    return from_runs(ProbabilityRow, runs)


def expected_table(fits: Sequence[Fitted]) -> pd.DataFrame:
    """Every series' one-period moments, in time order."""
    runs = [
        {"series": fitted.series, "period": fitted.periods, "realized": fitted.realized}
        | fitted.expected._asdict()
        for fitted in fits
    ]
    return from_runs(ExpectedRow, runs)
