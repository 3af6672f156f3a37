"""What a position earns once its trades are paid for."""

from typing import NamedTuple

import numpy as np

from tailcast.data.calendars import PERIODS_PER_YEAR, Frequency
from tailcast.numerics.arrays import Floats


class Traded(NamedTuple):
    """Period by period, as decimals."""

    gross: Floats
    turnover: Floats
    """The share of wealth traded at the period's start."""

    def net(self, cost: float) -> Floats:
        """The return after paying `cost` times the value of each trade."""
        return self.gross - cost * self.turnover


def trade(weights: Floats, returns: Floats) -> Traded:
    """Hold `weights` of an asset with these decimal excess returns, starting from cash."""
    gross = weights * returns
    # The asset's move changes its share of wealth, which only a wiped-out investor lacks.
    drifted = np.divide(weights * (1 + returns), 1 + gross, out=weights.copy(), where=gross > -1)
    return Traded(gross, np.abs(weights - np.append(0, drifted[:-1])))


def sharpe_ratio(returns: Floats, frequency: Frequency) -> float:
    """Annualised; NaN for returns that never vary."""
    deviation = returns.std(ddof=1) if len(returns) > 1 else 0
    if not deviation:
        return np.nan
    return float(np.sqrt(PERIODS_PER_YEAR[frequency]) * returns.mean() / deviation)
