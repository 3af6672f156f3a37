"""What the backtest's mean forecasts were worth: their errors, and a rule that trades on them.

The rule holds the portfolio when its forecast excess return is positive.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.regime.cycle import phases, recession_flags
from tailcast.arrays import Floats
from tailcast.data.calendars import PERIODS_PER_YEAR, frequency_of
from tailcast.numerics.forecaster import Output
from tailcast.numerics.mean_scores import diebold_mariano, pair_means
from tailcast.numerics.tracks import Track
from tailcast.tables import from_rows


class MeanScoreRow(NamedTuple):
    series: str
    method: str
    horizon: int
    n: int
    mse: float
    r2_oos: float
    clark_west: float
    clark_west_p: float


class TradingRow(NamedTuple):
    series: str
    strategy: str
    state: str
    cost_bp: float
    n: int
    mean: float
    volatility: float | None
    sharpe: float | None
    """Annualised; `mean` and `volatility` are per period."""
    exposure: float
    trades: int
    gain: float
    """The mean return over buy-and-hold's."""
    gain_p: float | None


def mean_scores_table(tracks: Sequence[Track]) -> pd.DataFrame:
    rows = [(pair.series, pair.method, pair.horizon, *pair.score()) for pair in pair_means(tracks)]
    return from_rows(MeanScoreRow, rows)


def _forecasts(track: Track, measure: str) -> Floats:
    return track.values[:, track.outputs.index(Output(measure))]


def trading_rows(
    track: Track,
    naive: Track,
    regimes: Sequence[str],
    costs: dict[float, float],
    recessions: pd.Series | None,
) -> Iterator[TradingRow]:
    """`costs` maps basis points to the price of one trade in the returns' unit.

    Out of the market the excess return is zero. Every strategy starts there, and so pays to enter.
    """
    track = track.where(track.origins.isin(naive.origins))
    naive = naive.where(naive.origins.isin(track.origins))
    returns = track.realized[:, track.outputs.index(Output("mean"))]
    positions = {
        "buy_and_hold": np.ones(len(returns)),
        "switching": 1.0 * (_forecasts(track, "mean") > 0),
        "prevailing": 1.0 * (_forecasts(naive, "mean") > 0),
    }
    trades = {name: np.abs(np.diff(held, prepend=0)) for name, held in positions.items()}
    chances = np.array([_forecasts(track, f"p_{name}") for name in regimes])
    states = phases(regimes, chances, recession_flags(recessions, track.periods()))
    root_year = np.sqrt(PERIODS_PER_YEAR[frequency_of(track.origins)])
    for cost_bp, price in costs.items():
        net = {name: held * returns - price * trades[name] for name, held in positions.items()}
        for state, rows in states.items():
            for strategy, held in positions.items():
                earned, gains = net[strategy][rows], (net[strategy] - net["buy_and_hold"])[rows]
                volatility = float(earned.std(ddof=1)) if len(earned) > 1 else None
                yield TradingRow(
                    series=track.series,
                    strategy=strategy,
                    state=state,
                    cost_bp=cost_bp,
                    n=len(earned),
                    mean=float(earned.mean()),
                    volatility=volatility,
                    sharpe=root_year * earned.mean() / volatility if volatility else None,
                    exposure=float(held[rows].mean()),
                    trades=int(trades[strategy][rows].sum()),
                    gain=float(gains.mean()),
                    gain_p=diebold_mariano(gains).p_value,
                )
