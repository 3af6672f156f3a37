"""What the backtest's mean forecasts were worth: their errors, and a rule that trades on them.

The rule holds the portfolio when its forecast excess return is positive.
"""

from collections.abc import Iterator
from itertools import chain, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.regime.cycle import phases, recession_flags
from tailcast.analyses.regime.model import regime_names
from tailcast.analyses.regime.spec import SPREAD, RegimeSpec
from tailcast.core.inputs import Inputs
from tailcast.core.specs import BENCHMARK
from tailcast.core.tables import from_rows
from tailcast.data.alignment import values_at
from tailcast.evaluation.loss_tests import diebold_mariano
from tailcast.evaluation.pairing import Forecasts
from tailcast.evaluation.scorebook import Scorebook
from tailcast.evaluation.scores import point_scores
from tailcast.evaluation.trading import sharpe_ratio, trade
from tailcast.forecasting.measures import Output
from tailcast.forecasting.series import read_series
from tailcast.numerics.arrays import Bools, Floats


class TradingRow(NamedTuple):
    """What one strategy earned in one state, net of one cost."""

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


def mean_scores(spec: RegimeSpec, inputs: Inputs, book: Scorebook) -> pd.DataFrame:
    """The mean forecasts' squared errors."""
    return point_scores(book.scored("mean"))


def _states(
    spec: RegimeSpec, inputs: Inputs, book: Scorebook, means: Forecasts
) -> dict[str, Bools]:
    regimes = regime_names(spec.regimes)
    forecasts = [book.find(means.series, means.method, Output(f"p_{name}")) for name in regimes]
    chances = [values_at(p.origins, p.forecast, means.origins) for p in forecasts if p is not None]
    flags = recession_flags(inputs.series.get("recessions"), means.dates())
    return phases(regimes, np.array(chances), flags)


def _trading_rows(
    spec: RegimeSpec, inputs: Inputs, book: Scorebook, means: Forecasts
) -> Iterator[TradingRow]:
    """Out of the market the excess return is zero. Every strategy starts there."""
    series, legs = read_series(spec, means.series, inputs.series), 1 + (means.series == SPREAD)
    # A cost is a share of the capital traded, which an amount does not show.
    scale, costs = (1, (0.0,)) if series.unit == "amount" else (series.scale, spec.trading_costs_bp)
    positions: dict[str, Floats] = {
        "buy_and_hold": np.ones(len(means)),
        "switching": np.where(means.forecast > 0, 1.0, 0.0),
        BENCHMARK: np.where(means.benchmark > 0, 1.0, 0.0),
    }
    traded = {name: trade(held, means.outcomes / scale) for name, held in positions.items()}
    states = _states(spec, inputs, book, means)
    for cost_bp in costs:
        net = {name: scale * each.net(legs * cost_bp / 1e4) for name, each in traded.items()}
        for (state, rows), (strategy, held) in product(states.items(), positions.items()):
            earned, gains = net[strategy][rows], (net[strategy] - net["buy_and_hold"])[rows]
            # A position's gap from buy-and-hold's stands in for that between two forecasts.
            gap = (held[rows] - 1) * means.outcomes.std()
            test = diebold_mariano(gains, gap, means.outcomes[rows], means.output, book.draws)
            yield TradingRow(
                series=means.series,
                strategy=strategy,
                state=state,
                cost_bp=cost_bp,
                n=len(earned),
                mean=float(earned.mean()),
                volatility=float(earned.std(ddof=1)) if len(earned) > 1 else None,
                sharpe=sharpe_ratio(earned, means.frequency),
                exposure=float(held[rows].mean()),
                trades=round(traded[strategy].turnover[rows].sum()),
                gain=float(gains.mean()),
                gain_p=test.p_value,
            )


def trading(spec: RegimeSpec, inputs: Inputs, book: Scorebook) -> pd.DataFrame:
    """Each strategy by state and cost, for the one-period forecasts of each series."""
    means = [each.shared() for each in book.scored("mean") if each.method != BENCHMARK]
    traded = [each for each in means if each.output.horizon == 1 and len(each)]
    return from_rows(TradingRow, chain(*(_trading_rows(spec, inputs, book, m) for m in traded)))
