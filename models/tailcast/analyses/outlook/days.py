"""What daily returns say of next period's volatility.

How the size of one period's days follows from the days before is learned from the days themselves,
which measure it far better than the period's one return does.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.outlook.memory import (
    Clock,
    Memory,
    after_warm_up,
    combined,
    log_relative,
    shrunk_regression,
)
from tailcast.analyses.outlook.recipe import DEVIATIONS, FEWEST_PERIODS, Recipe
from tailcast.analyses.outlook.spec import DAILY
from tailcast.data.calendars import PANDAS_CODES, ordinals, periods_of
from tailcast.forecasting.design import Design
from tailcast.numerics.arrays import Floats

_MONTH = 21


class _Days(NamedTuple):
    """After each day."""

    sizes: Floats
    usual: Floats
    """Their long-run mean."""
    long_run: Floats
    """The volatility that a day adds to a sum of days."""
    recent_sizes: list[Floats]
    recent_returns: list[Floats]


def _read_days(returns: Floats, recipe: Recipe) -> _Days:
    lasting = Memory(recipe.level_days)
    deviations = returns - lasting.mean(returns)[1:]
    sizes = np.abs(deviations)
    usual = lasting.mean(sizes)[1:]
    usual = np.where(usual > 1e-6 * lasting.mean(np.abs(returns))[1:], usual, np.nan)
    recent_sizes = [log_relative(Memory(days).mean(sizes)[1:], usual) for days in recipe.size_days]
    standardised = deviations / (usual * np.exp(recent_sizes[-1]))
    # Daily returns are autocorrelated, by amounts that drift, so a period's variance is not the
    # sum of its days'. Sums over several days measure the gap.
    summed, drifting = recipe.summed_days, Memory(recipe.variance_ratio_days)
    sums = Memory(np.inf, summed).total(standardised)[1:] / np.sqrt(summed)
    # A month of days with no autocorrelation steadies the first estimates.
    together, apart = (drifting.total(np.abs(each))[1:] + _MONTH for each in (sums, standardised))
    monthly = standardised * np.sqrt(_MONTH) / DEVIATIONS
    recent_returns = [Memory(days).mean(monthly)[1:] for days in recipe.return_days]
    return _Days(sizes, usual, DEVIATIONS * usual * together / apart, recent_sizes, recent_returns)


def realized_features(
    design: Design, daily: pd.Series, level: Floats, clock: Clock, recipe: Recipe
) -> Floats:
    """Origins by the three terms of `Recipe.realized`; NaN until the days have begun."""
    totals = design.regressors[:, design.names.index(DAILY)]
    owners = ordinals(periods_of(daily).asfreq(PANDAS_CODES[design.frequency]))
    firsts, stops = (
        np.searchsorted(owners, ordinals(design.origins), s) for s in ("left", "right")
    )
    days = _read_days(daily.to_numpy(np.float64), recipe)
    last, covered = stops - 1, np.isfinite(totals)
    begun = np.where(np.isnan(after_warm_up(totals, FEWEST_PERIODS)), np.nan, 1)

    recent = [each[last] for each in (*days.recent_sizes, *days.recent_returns)]
    terms = np.column_stack([begun, *recent])
    running = np.append(0, np.cumsum(days.sizes))
    mean_sizes = (running[stops] - running[firsts]) / (stops - firsts)
    came = log_relative(mean_sizes[1:], days.usual[last[:-1]])
    precision = recipe.days_precision / clock.rows_per_month**0.5
    memory = clock.long(recipe.learning_half_life)
    next_size = combined(terms, shrunk_regression(terms, came, precision, recipe.next_days, memory))

    # The target's size beside that of the summed days converts units, and a proxy's risk.
    own, theirs = (
        clock.long(recipe.level_half_life).mean(np.abs(np.where(covered[1:], values, np.nan)))
        for values in (design.target, totals[1:])
    )
    count = clock.long(recipe.predictor_half_life).mean(
        np.where(covered, stops - firsts, np.nan)[1:]
    )
    long_run = np.log(days.long_run[last] * np.sqrt(count) * own / theirs / level)
    features = np.column_stack([long_run, next_size, days.recent_returns[0][last]])
    return np.where(np.isinf(features), np.nan, features)
