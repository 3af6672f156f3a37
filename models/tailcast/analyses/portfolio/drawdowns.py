"""The worst fall from a peak within a horizon.

Each path is a bridge to one of the horizon's quantiles, with steps of the first period's shape. A
drawdown therefore agrees with the forecast of the return, and is never milder than its loss.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tailcast.analyses.portfolio.distributions import Distribution, Span
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compounding import worst_falls

_PATHS = 4000


@lru_cache(maxsize=32)
def _ranks(horizon: int) -> Ints:
    """Paths by periods. They are fixed, and each period has every rank once."""
    rng = np.random.default_rng(horizon)
    return np.array([rng.permutation(_PATHS) for _ in range(horizon)]).T


def _growth(returns: Floats, scale: float) -> Floats:
    """What adds up over periods: log growth, or amounts as they are."""
    return np.log(np.maximum(1 + returns / scale, 1e-3)) if np.isfinite(scale) else returns


def _turbulence(ends: Floats) -> Floats:
    """Each path's volatility over the usual one. Fat tails over a horizon come from a volatility
    that varies, so the paths that end far out are the rough ones, as in a multivariate t.
    """
    if not ends.std() > 0:
        return np.ones(len(ends))
    squares = ((ends - ends.mean()) / ends.std()) ** 2
    kurtosis = max((squares**2).mean() - 3, 0)
    factors: Floats = np.sqrt(1 + kurtosis / (3 * kurtosis + 6) * (squares - 1))
    return factors


def drawdowns(
    whole: Distribution,
    first: Distribution,
    horizon: int,
    levels: Sequence[float],
    scale: float,
    shocked_first: Distribution | None = None,
) -> Floats:
    """Its quantiles, from the forecasts of the `whole` horizon and of its `first` period."""
    ends, draws = whole.evenly(_PATHS), first.evenly(_PATHS)
    volatility = Span(horizon, scale).summed(*whole.moments())[1]
    first_volatility = first.moments()[1]
    # A smoothed series wanders more than its first period shows, and less than its whole does.
    step = np.sqrt(first_volatility * volatility / np.sqrt(horizon))
    steps = (draws - draws.mean())[_ranks(horizon)] * (step / first_volatility)
    steps *= _turbulence(_growth(ends, scale))[:, None]
    pull = np.ones(horizon)
    if shocked_first:
        steps[:, 0], pull[0] = shocked_first.evenly(_PATHS)[_ranks(horizon)[:, 0]], 0
    ends, steps = _growth(ends, scale), _growth(steps, scale)
    growth = steps + np.outer(ends - steps.sum(axis=1), pull / pull.sum())
    falls = np.quantile(worst_falls(growth, np.inf), levels)
    found: Floats = np.expm1(falls) * scale if np.isfinite(scale) else falls
    return found
