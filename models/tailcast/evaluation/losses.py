"""What a forecast costs, given its outcome."""

import numpy as np

from tailcast.forecasting.measures import Output
from tailcast.numerics.arrays import Floats
from tailcast.numerics.quantiles.regression import tick_loss


def loss_of(output: Output, outcomes: Floats, forecasts: Floats) -> Floats:
    """Tick loss for a quantile and squared error for the rest. A shortfall has none of its own."""
    errors = outcomes - forecasts
    if output.measure == "expected_shortfall":
        return np.full_like(errors, np.nan)
    return errors**2 if output.level is None else tick_loss(errors, output.level)


def fissler_ziegel_loss(
    outcomes: Floats, quantiles: Floats, shortfalls: Floats, level: float
) -> Floats:
    """Patton, Ziegel and Chen's (2019) FZ0 loss. Differences in it do not depend on the units.

    It is NaN unless the shortfall is a loss, and a larger one than any gain at the quantile: as the
    shortfall nears zero, such a gain is rewarded without limit.
    """
    shortfalls = np.where(shortfalls < -np.maximum(quantiles, 0), shortfalls, np.nan)
    breach = np.maximum(quantiles - outcomes, 0)
    return (quantiles - breach / level) / shortfalls + np.log(-shortfalls) - 1


def share_saved(losses: Floats, benchmark_losses: Floats) -> float:
    """Skill: the share of the benchmark's loss saved. NaN if that is none."""
    total = benchmark_losses.sum()
    return float(1 - losses.sum() / total) if total > 0 else np.nan
