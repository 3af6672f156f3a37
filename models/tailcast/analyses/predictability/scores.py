"""How the backtest's forecasts fared against the prevailing mean, in fit and in utility."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.predictability.spec import Investor, PredictabilitySpec
from tailcast.core.inputs import Inputs
from tailcast.core.tables import from_rows
from tailcast.data.alignment import aligned
from tailcast.data.calendars import PERIODS_PER_YEAR, ordinals
from tailcast.evaluation.pairing import Forecasts
from tailcast.evaluation.scorebook import Scorebook
from tailcast.evaluation.scores import point_scores
from tailcast.evaluation.trading import Traded, sharpe_ratio, trade
from tailcast.forecasting.series import Series, read_series
from tailcast.numerics.arrays import Floats


class TimingRow(NamedTuple):
    """Yearly figures; the gains are over the same investor using the prevailing mean."""

    utility_gain: float = np.nan
    utility_gain_before_costs: float = np.nan
    sharpe_ratio: float = np.nan
    turnover: float = np.nan


def _trailing_variances(spec: PredictabilitySpec, investor: Investor, series: Series) -> pd.Series:
    """Of decimal returns, through each period."""
    target, frequency = series.returns, series.frequency
    returns = target[spec.history.holds(ordinals(target.index), frequency)] / series.scale
    window = investor.variance_window or 5 * PERIODS_PER_YEAR[frequency]
    return returns.rolling(window, min_periods=2).var().clip(lower=1e-300)


def _timings(
    investor: Investor, pairs: Iterable[Forecasts], variances: pd.Series, series: Series
) -> Iterator[TimingRow]:
    """The investor holds forecast / (risk aversion x trailing variance) in the asset."""
    year, scale = PERIODS_PER_YEAR[series.frequency], series.scale

    def follow(forecast: Floats, risk: Floats, outcomes: Floats) -> tuple[Traded, Floats]:
        """The trades, and their utility after and before costs."""
        wanted = forecast / scale / investor.risk_aversion / risk
        traded = trade(wanted.clip(investor.min_weight, investor.max_weight), outcomes / scale)
        returns = np.array([traded.net(investor.cost), traded.gross])
        penalties = investor.risk_aversion / 2 * returns.var(axis=1, ddof=1)
        return traded, year * (returns.mean(axis=1) - penalties)

    # Most methods share their origins, and with them the benchmark's trades.
    for _, group in groupby(pairs, lambda pair: pair.origins.tobytes()):
        alike = list(group)
        first = alike[0]
        if len(first) < 2:
            yield from [TimingRow()] * len(alike)
            continue
        risk = aligned(variances, first.origins)
        naive = follow(first.benchmark, risk, first.outcomes)[1]
        for pair in alike:
            own, utilities = follow(pair.forecast, risk, pair.outcomes)
            gain, gross_gain = utilities - naive
            ratio = sharpe_ratio(own.net(investor.cost), series.frequency)
            yield TimingRow(gain, gross_gain, ratio, year * own.turnover.mean())


def scores(spec: PredictabilitySpec, inputs: Inputs, book: Scorebook) -> pd.DataFrame:
    """The usual scores of a mean, and what timing the market by it was worth."""
    means = book.scored("mean")
    timings = [TimingRow()] * len(means)
    series = read_series(spec, means[0].series, inputs.series) if means else None
    if (investor := spec.investor) and series and series.unit != "amount":
        variances = _trailing_variances(spec, investor, series)
        timings = list(_timings(investor, map(Forecasts.shared, means), variances, series))
    return pd.concat([point_scores(means), from_rows(TimingRow, timings)], axis=1)
