"""Every constant of the outlook's design.

They were chosen on simulations, and on the real series that `testbed/cases/outlook_assets.py` does
not set aside. A change that is guided by the others turns their record into an in-sample one.
"""

from typing import NamedTuple

FIRST_LEARNED_ROW = 12
MINIMUM_ROWS = 6
FEWEST_PERIODS = 3
"""That daily returns or implied volatility must cover before they count."""
DEGREES = 7
"""Of the Student's t that judges every mean and volatility, so that no crash can rewrite a fit."""
DEVIATIONS = 1.3
"""A standard deviation over a mean absolute deviation, for tails that fat."""
MOST_DEVIATIONS = 3
"""A predictor further from its recent mean counts as this far, and so does a surprise."""


class Prior(NamedTuple):
    """A normal prior. A deviation near 0 fixes the coefficient."""

    mean: float
    deviation: float


class Echo(NamedTuple):
    """The share of the last return that recurs, and its prior odds."""

    share: float
    odds: float


class Drift(NamedTuple):
    """How far the mean is pulled from its usual level to an average of recent returns."""

    half_life: float
    pull: float
    odds: float


class Tails(NamedTuple):
    """A skewed t, whose losses are stretched and whose gains are shrunk by `skew`."""

    degrees: float
    skew: float
    odds: float
    crashes: float = 0
    """The chance of a crash instead, whose size the quiet periods say nothing of."""


class Recipe(NamedTuple):
    """Half-lives are in months unless their name says days. Returns are in units of volatility."""

    level_half_life: float = 120
    learning_half_life: float = 180
    shape_half_life: float = 240
    predictor_half_life: float = 36

    monthly_sharpe_ratio: Prior = Prior(0.07, 0.085)
    echoes: tuple[Echo, ...] = (
        *(Echo(0, 30), Echo(0.1, 30), Echo(-0.1, 4), Echo(0.2, 8)),  # traded prices
        *(Echo(0.35, 5), Echo(0.5, 4), Echo(0.65, 3), Echo(0.8, 2)),  # stale or appraised ones
    )
    drifts: tuple[Drift, ...] = (
        *(Drift(24, 0, 60), Drift(6, -0.5, 15)),  # a fixed mean; good runs that are given back
        *(Drift(24, 0.6, 8), Drift(6, 0.6, 1.5)),  # an edge that comes and goes
        *(Drift(6, 0.97, 0.5), Drift(2, 0.97, 0.5), Drift(0.75, 1, 0.5)),  # interest
    )
    calm_half_life: float = 5
    """Of the rough volatility that weighs returns before the components have been learned."""
    season_deviation: float = 0.1
    predictor_mean_deviation: float = 0.1

    components: tuple[str, ...] = ("gjr", "smoothed", "realized", "implied")
    intercept: Prior = Prior(0, 0.04)

    gjr_half_lives: tuple[float, ...] = (1, 2.5, 6, 12)
    gjr_reactions: tuple[float, ...] = (0.5, 0.75, 0.92)
    """The share of a month's variance that follows recent returns, not the long-run level."""
    gjr_loss_shares: tuple[float, ...] = (0.2, 0.5, 0.75, 1)

    fast_half_life: float = 1.5
    slow_half_life: float = 9
    smoothed: tuple[Prior, ...] = (
        *(Prior(0.12, 0.1), Prior(0.5, 0.12)),  # on fast and slow volatility over the long-run
        *(Prior(-0.15, 0.2), Prior(0.1, 0.4)),  # on returns, whose sign differs between assets
    )

    size_days: tuple[float, ...] = (2, 6, 60)
    return_days: tuple[float, ...] = (6, 60)
    level_days: float = 1500
    next_days: tuple[Prior, ...] = (
        *(Prior(0, 0.1), Prior(0.1, 0.07), Prior(0.3, 0.1), Prior(0.4, 0.12)),
        *(Prior(-0.04, 0.1), Prior(0, 0.1)),
    )
    """For the size of next period's days: a constant, then on each of those sizes and returns."""
    days_precision: float = 4
    """What a month of days tells of log volatility. Its one return tells 1.4."""
    summed_days: int = 10
    variance_ratio_days: float = 500
    realized: tuple[Prior, ...] = (Prior(1, 0.2), Prior(1, 0.15), Prior(0, 0.1))
    """On the days' long-run level over the target's, their next size, and their recent returns."""
    implied: Prior = Prior(0.8, 0.2)

    informed_odds: float = 8
    """The starting weight of `realized` or `implied`, as a multiple of each other component's."""
    weight_shrinkage: float = 0.3
    predictor_volatility_deviation: float = 0.12
    weekday_deviation: float = 0.07
    reversion_half_life: float = 10

    tails: tuple[Tails, ...] = (
        *(Tails(12, 0.85, 1), Tails(6, 0.95, 1.5), Tails(4, 0.9, 0.5)),  # bonds, trend followers
        *(Tails(12, 1.1, 2), Tails(6, 1.05, 3), Tails(4, 1.15, 2)),  # shares, currencies
        *(Tails(6, 1.35, 1), Tails(3.3, 1.4, 0.5), Tails(3.3, 2, 0.25)),  # sellers of insurance
        *(Tails(8, 1.1, 0.3, 0.02), Tails(8, 1.1, 0.3, 0.05)),  # and of options
    )
    crash: Prior = Prior(-4.2, 2.3)
    tails_learning_rate: float = 0.7
    """Below 1, since crashes come in runs."""
    own_skew_power: float = -0.2
    common_skew_power: float = 0.05
    gain_degrees_power: float = 0.4
    """Powers of the horizon. Summing dilutes a series' own skew, losses that feed on themselves
    add some to every series, and gains seldom do."""
    shape_prior_rows: float = 600
    horizon_prior_rows: float = 120
    bandwidth: float = 0.35

    unexplained_sharpe_ratios: tuple[float, float] = (0.1, 0.5)
    """Monthly. Between these, a higher ratio is taken as pay for losses that have not come yet."""
    hidden_losses: float = 1.35
    """How much losses are stretched for each unit of that ratio, in a series that leans to them."""
    full_lean: float = 0.15
    """The log skew at which it does so in full."""
    hidden_power: float = 0.1
    hidden_echo_power: float = 0.8
    """The stretch grows as the horizon to the first power, plus the second for each unit of echo:
    stale prices reveal a loss over months."""
    youth: float = 1.25
    """Errors widen as Student's t does for a volatility estimated from rows / `youth` returns."""
