"""What a series' own errors cannot show: how little is known of it, and losses yet to come."""

import numpy as np

from tailcast.analyses.outlook.memory import combined
from tailcast.analyses.outlook.recipe import MOST_DEVIATIONS, Recipe
from tailcast.analyses.outlook.signals import Signals
from tailcast.analyses.outlook.volatility import Parameters
from tailcast.numerics.arrays import Floats, Ints

# A series whose losses are this share of all its moves does not merely earn interest.
_MOST_LOSSES_OF_CASH = 0.03
# Cash that earns nothing loses only on noise of this many deviations, unless it has lately lost
# at this rate, as bills that are marked to market do.
_SPARED, _MOST_LOSS_RATE = 1.7, 0.05
_MOST_ECHO = 0.5
# No price goes so many days without a fall.
_DAYS_OF_ACCRUAL = 60


def with_doubt(errors: Floats, fits: Parameters, recipe: Recipe) -> Floats:
    """Each row of errors, widened for a volatility that is estimated: the first term by which
    Student's quantiles exceed the normal's.
    """
    excess = 1 + np.minimum(errors**2, MOST_DEVIATIONS**2)
    widened: Floats = errors * (1 + excess * (recipe.youth / 4 / fits["rows"])[:, None])
    return widened


def interest_share(signals: Signals, fits: Parameters, rows: Ints) -> Floats:
    """The belief, from 0 to 1, that the series is like cash: it follows a rate and hardly loses."""
    follows = combined(fits["persistence"], signals.persistence.models.is_interest)
    if signals.weekdays is not None:
        # A weekend's interest on each Monday looks like noise to the models of the mean.
        follows = np.where((signals.worst[rows] >= 0) & (rows >= _DAYS_OF_ACCRUAL), 1, follows)
    return follows * np.maximum(1 - signals.loss_share[rows] / _MOST_LOSSES_OF_CASH, 0)


def spared_noise(signals: Signals, interest: Floats, rows: Ints) -> Floats:
    """How many deviations of noise bring no loss, for series with those shares of interest."""
    return _SPARED * interest * np.maximum(1 - signals.loss_rate[rows] / _MOST_LOSS_RATE, 0)


def hidden_losses(
    signals: Signals, fits: Parameters, rows: Ints, volatility: Floats, horizon: int, recipe: Recipe
) -> Floats:
    """The factor by which losses are stretched.

    A high Sharpe ratio, in a series that leans to losses and is not cash, is often pay for a crash
    that the sample is too short to hold. Calm makes it look higher still.
    """
    per_month = signals.clock.rows_per_month
    echo = np.maximum(combined(fits["persistence"], signals.persistence.models.echo), 0)
    risk = np.sqrt(volatility * signals.level[rows]) / (1 - echo)
    sharpe_ratio = fits["usual_mean"] / risk * np.sqrt(min(horizon, per_month))
    lowest, highest = recipe.unexplained_sharpe_ratios
    # Tails with crashes hold those losses already.
    leans = [0 if tails.crashes else np.log(tails.skew) for tails in recipe.tails]
    skew = combined(fits["tails"], np.array(leans))
    exposure = np.clip(skew / recipe.full_lean, 0, 1) * (1 - interest_share(signals, fits, rows))
    power = recipe.hidden_power + recipe.hidden_echo_power * np.minimum(echo, _MOST_ECHO)
    # Past a year, stale prices have nothing left to reveal.
    months = min(max(horizon / per_month, 1), 12)
    unexplained = np.clip(sharpe_ratio, lowest, highest) - lowest
    stretch: Floats = 1 + recipe.hidden_losses * unexplained * exposure * months**power
    return stretch
