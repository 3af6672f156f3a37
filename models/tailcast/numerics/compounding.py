"""Returns over several periods. `scale` is 1 for decimals, 100 for percent, inf for amounts."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tailcast.numerics.arrays import Floats


def compound(returns: Floats, scale: float) -> Floats:
    """The return over all the periods on the last axis; for amounts, their sum."""
    total: Floats = (
        returns.sum(axis=-1)
        if np.isinf(scale)
        else ((1 + returns / scale).prod(axis=-1) - 1) * scale
    )
    return total


def trailing_returns(returns: Floats, horizon: int, scale: float) -> Floats:
    """The return over the `horizon` periods that end with each one; NaN until there are so many."""
    if horizon == 1:
        return returns
    padded = np.append(np.full(horizon - 1, np.nan), returns)
    return compound(sliding_window_view(padded, horizon), scale)
