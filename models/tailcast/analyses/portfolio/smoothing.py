"""Appraised or stale prices report each true return over several periods (Geltner 1993).

reported(t) = echo x reported(t-1) + (1 - echo) x true(t). Arrays are periods by holdings.
"""

import numpy as np

from tailcast.numerics.arrays import Bools, Floats

_FEWEST_ROWS = 24
_LEAST_ECHO, _MOST_ECHO = 0.25, 0.85
_STANDARD_ERRORS = 2.5


def echoes_of(returns: Floats, is_own: Bools) -> Floats:
    """Each one's autocorrelation in its own returns, or 0 if chance or trading explains it."""
    counts = np.maximum(is_own.sum(axis=0), 1)
    deviations = np.where(is_own, returns - np.where(is_own, returns, 0).sum(axis=0) / counts, 0)
    squares = (deviations**2).sum(axis=0)
    varies = squares > 1e-20 * (np.where(is_own, returns, 0) ** 2).sum(axis=0)
    echoes = (deviations[1:] * deviations[:-1]).sum(axis=0) / np.where(varies, squares, np.inf)
    is_clear = echoes > np.maximum(_STANDARD_ERRORS / np.sqrt(counts), _LEAST_ECHO)
    # Kendall's correction: a sample understates it.
    unbiased = np.minimum(echoes + (1 + 3 * echoes) / counts, _MOST_ECHO)
    return np.where(is_clear & (counts >= _FEWEST_ROWS), unbiased, 0)


def unsmoothed(returns: Floats, echoes: Floats) -> Floats:
    """The true returns. One with no return before it is taken as it is."""
    before = np.vstack([returns[:1], returns[:-1]])
    true: Floats = (returns - echoes * np.where(np.isnan(before), returns, before)) / (1 - echoes)
    return true


def smoothed(true: Floats, echoes: Floats) -> Floats:
    """What would have been reported."""
    reported = true.copy()
    reported[0] *= np.sqrt((1 - echoes) / (1 + echoes))
    for row in range(1, len(true) if echoes.any() else 0):
        reported[row] = echoes * reported[row - 1] + (1 - echoes) * true[row]
    return reported


def revealed(echoes: Floats, horizon: int) -> Floats:
    """The volatility of the sum of so many reported returns, per unit of the true one's."""
    shares: Floats = np.sqrt(((1 - echoes[:, None] ** np.arange(1, horizon + 1)) ** 2).sum(axis=1))
    return shares
