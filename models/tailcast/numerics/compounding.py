"""Returns over several periods. `scale` is 1 for decimals, 100 for percent, inf for amounts."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tailcast.numerics.arrays import Floats


def _growth(returns: Floats, scale: float) -> Floats:
    """A levered portfolio that has lost everything has nothing left to earn on."""
    return np.maximum(1 + returns / scale, 0)


def compound(returns: Floats, scale: float) -> Floats:
    """The return over all the periods on the last axis; for amounts, their sum."""
    total: Floats = (
        returns.sum(axis=-1)
        if np.isinf(scale)
        else (_growth(returns, scale).prod(axis=-1) - 1) * scale
    )
    return total


def _runs(returns: Floats, horizon: int) -> Floats:
    return sliding_window_view(np.append(np.full(horizon - 1, np.nan), returns), horizon)


def trailing_returns(returns: Floats, horizon: int, scale: float) -> Floats:
    """The return over the `horizon` periods that end with each one; NaN until there are so many."""
    if horizon == 1:
        return returns
    return compound(_runs(returns, horizon), scale)


def worst_falls(returns: Floats, scale: float) -> Floats:
    """The worst fall from a peak or the start, over the periods on the last axis; at most 0."""
    if np.isinf(scale):
        totals = returns.cumsum(axis=-1)
        falls: Floats = totals - np.maximum.accumulate(np.maximum(totals, 0), axis=-1)
    else:
        values = _growth(returns, scale).cumprod(axis=-1)
        falls = (values / np.maximum.accumulate(np.maximum(values, 1), axis=-1) - 1) * scale
    worst: Floats = falls.min(axis=-1)
    return worst


def trailing_falls(returns: Floats, horizon: int, scale: float) -> Floats:
    """As `trailing_returns`, for the worst fall."""
    return worst_falls(_runs(returns, horizon), scale)
