"""How the backtest's forecasts fared against the prevailing mean, in fit and in utility."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.predictability.spec import Investor, PredictabilitySpec
from tailcast.arrays import Floats, Ints
from tailcast.data.calendars import PERIODS_PER_YEAR, ordinals
from tailcast.numerics.checks import UNIT_SCALES
from tailcast.numerics.design import Design
from tailcast.numerics.mean_scores import Paired, pair_means
from tailcast.numerics.tracks import Track
from tailcast.specs import Sample


class ScoreRow(NamedTuple):
    method: str
    n: int
    mse: float
    r2_oos: float
    clark_west: float
    clark_west_p: float
    utility_gain: float = np.nan
    utility_gain_before_costs: float = np.nan
    sharpe_ratio: float = np.nan
    turnover: float = np.nan


@dataclass(frozen=True, eq=False)
class Timing:
    """The investor holds forecast / (risk aversion x trailing variance) in the asset."""

    investor: Investor
    scale: float
    periods_per_year: int
    calendar: Ints
    variances: Floats
    """Of decimal returns, through each period of the calendar."""

    def results(self, pair: Paired) -> tuple[float, float, float, float]:
        """Utility gain after and before costs, Sharpe ratio after costs, and turnover; a year."""
        investor, year = self.investor, self.periods_per_year
        returns = pair.realized / self.scale
        variances = self.variances[np.searchsorted(self.calendar, pair.periods) - 1]
        wanted = np.stack([pair.forecast, pair.benchmark]) / self.scale / investor.risk_aversion
        weights = np.clip(wanted / variances, investor.min_weight, investor.max_weight)
        gross = weights * returns
        # The asset's move changes its share of wealth, which only a wiped-out investor lacks.
        drifted = weights * (1 + returns) / np.where(gross > -1, 1 + gross, np.inf)
        trades = np.zeros_like(weights)
        trades[:, 1:] = np.abs(weights[:, 1:] - drifted[:, :-1])
        earned = np.stack([gross - investor.cost * trades, gross])
        means, risks = year * earned.mean(axis=2), year * earned.var(axis=2, ddof=1)
        utilities = means - investor.risk_aversion / 2 * risks
        net_gain, gross_gain = utilities[:, 0] - utilities[:, 1]
        sharpe_ratio = means[0, 0] / np.sqrt(risks[0, 0]) if risks[0, 0] > 0 else np.nan
        return net_gain, gross_gain, sharpe_ratio, year * trades[0].mean()


def market_timing(spec: PredictabilitySpec, benchmark: Design) -> Timing | None:
    if spec.investor is None:
        return None
    year, scale = PERIODS_PER_YEAR[benchmark.frequency], UNIT_SCALES[spec.unit]
    returns = pd.Series(benchmark.target / scale)
    trailing = returns.rolling(spec.investor.variance_window or 5 * year, min_periods=2).var()
    variances = np.maximum(trailing.to_numpy(), 1e-300)
    return Timing(spec.investor, scale, year, ordinals(benchmark.periods), variances)


def score_rows(
    tracks: Sequence[Track], timing: Timing | None, span: Sample | None = None
) -> list[ScoreRow]:
    return [
        ScoreRow(
            pair.method,
            *pair.score(),
            *(timing.results(pair) if timing and len(pair.periods) > 1 else ()),
        )
        for pair in pair_means(tracks, span=span)
    ]
