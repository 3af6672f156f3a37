"""Every constant of the outlook's design.

They were chosen on simulations and on returns before 1970. A change that is guided by later
returns turns the published out-of-sample record into an in-sample one.
"""

from typing import NamedTuple

FIRST_LEARNED_ROW = 12
MINIMUM_ROWS = 24


class Prior(NamedTuple):
    """A normal prior. A deviation near 0 fixes the coefficient."""

    mean: float
    deviation: float


class Recipe(NamedTuple):
    """Half-lives are in months unless their name says days. Returns are in units of volatility."""

    level_half_life: float = 120
    learning_half_life: float = 180
    shape_half_life: float = 240
    predictor_half_life: float = 36

    components: tuple[str, ...] = ("gjr", "smoothed", "realized", "implied")
    intercept: Prior = Prior(0, 0.08)

    gjr_half_lives: tuple[float, ...] = (1, 2.5, 6, 12)
    gjr_reactions: tuple[float, ...] = (0.3, 0.5, 0.7, 0.9)
    """The share of the variance that follows recent returns, not the long-run level."""
    gjr_loss_shares: tuple[float, ...] = (0.5, 0.75, 1)

    fast_half_life: float = 1.5
    slow_half_life: float = 9
    smoothed: tuple[Prior, ...] = (Prior(0.12, 0.12), Prior(0.5, 0.15), Prior(-0.15, 0.12))
    """On fast and slow volatility relative to the long-run level, and on recent returns."""

    fast_days: float = 8
    slow_days: float = 60
    level_days: float = 1260
    summed_days: int = 10
    variance_ratio_days: float = 500
    realized: tuple[Prior, ...] = (
        Prior(1, 0.2),
        Prior(0.4, 0.12),
        Prior(0.35, 0.12),
        Prior(-0.1, 0.1),
    )
    """On the daily returns' long-run level relative to the target's, then as for `smoothed`."""
    implied: Prior = Prior(0.8, 0.2)

    informed_odds: float = 4
    """The starting weight of `realized` or `implied`, as a multiple of each other component's."""
    weight_shrinkage: float = 0.3
    weight_learning_rate: float = 0.5

    monthly_sharpe_ratio: Prior = Prior(0.1, 0.09)
    last_return: Prior = Prior(0.05, 0.07)
    season_deviation: float = 0.1
    predictor_volatility_deviation: float = 0.12
    predictor_mean_deviation: float = 0.1

    reversion_half_life: float = 6
    degrees_of_freedom: float = 6
    skew: float = 1.05
    """The prior shape's losses are stretched, and its gains shrunk, by this factor."""
    shape_prior_rows: float = 250
    bandwidth: float = 0.35
