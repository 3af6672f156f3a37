"""How the backtest's forecasts fared against the prevailing mean, in fit and in utility."""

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


def _timing(investor: Investor, pair: Forecasts, variances: pd.Series, scale: float) -> TimingRow:
    """The investor holds forecast / (risk aversion x trailing variance) in the asset."""
    if len(pair) < 2:
        return TimingRow()
    year, risk = PERIODS_PER_YEAR[pair.frequency], aligned(variances, pair.origins)

    def follow(forecast: Floats) -> Traded:
        wanted = forecast / scale / investor.risk_aversion / risk
        return trade(
            np.clip(wanted, investor.min_weight, investor.max_weight), pair.outcomes / scale
        )

    def utility(returns: Floats) -> float:
        return float(year * (returns.mean() - investor.risk_aversion / 2 * returns.var(ddof=1)))

    own, naive = follow(pair.forecast), follow(pair.benchmark)
    return TimingRow(
        utility(own.net(investor.cost)) - utility(naive.net(investor.cost)),
        utility(own.gross) - utility(naive.gross),
        sharpe_ratio(own.net(investor.cost), pair.frequency),
        year * own.turnover.mean(),
    )


def scores(spec: PredictabilitySpec, inputs: Inputs, book: Scorebook) -> pd.DataFrame:
    """The usual scores of a mean, and what timing the market by it was worth."""
    means = book.scored("mean")
    timings = [TimingRow()] * len(means)
    series = read_series(spec, means[0].series, inputs.series) if means else None
    if (investor := spec.investor) and series and series.unit != "amount":
        variances = _trailing_variances(spec, investor, series)
        timings = [_timing(investor, each.shared(), variances, series.scale) for each in means]
    return pd.concat([point_scores(means), from_rows(TimingRow, timings)], axis=1)
