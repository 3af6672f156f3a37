"""What the data say at each origin before anything is estimated. Arrays have n + 1 rows."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.outlook.memory import Memory, combined
from tailcast.analyses.outlook.recipe import FIRST_LEARNED_ROW, Prior, Recipe
from tailcast.analyses.outlook.spec import DAILY, IMPLIED
from tailcast.data.calendars import PANDAS_CODES, PERIODS_PER_YEAR, ordinals, periods_of
from tailcast.forecasting.design import Design
from tailcast.numerics.arrays import Floats, Ints

# A standard deviation over a mean absolute deviation, for moderately fat tails.
_DEVIATIONS = 1.3
_FEWEST_PERIODS = 3


@dataclass(frozen=True)
class Clock:
    """Turns half-lives in months into rows of the target."""

    rows_per_month: float
    size: int | None

    def long(self, months: float) -> Memory:
        return Memory(months * self.rows_per_month, self.size)

    def short(self, months: float) -> Memory:
        """A volatility filter's best length grows with the root of the sampling rate (Nelson and
        Foster 1994).
        """
        return Memory(months * self.rows_per_month**0.5)


class Component(NamedTuple):
    """Log volatility is `offset` plus a linear function of `features`; NaN where unavailable."""

    offset: Floats
    features: Floats
    priors: tuple[Prior, ...]
    """One per feature; none where the features are rival paths, to be averaged."""


@dataclass(frozen=True, eq=False)
class Signals:
    clock: Clock
    returns: Floats
    """The n outcomes."""
    centre: Floats
    level: Floats
    """Long-run volatility; NaN while the target has not varied."""
    last_deviation: Floats
    components: dict[str, Component]
    predictors: Floats
    """Standardised against their own recent past; NaN where unavailable."""
    seasons: Ints
    """The month or quarter of the year of the period forecast; otherwise 0."""
    season_count: int


def _after_warm_up(values: Floats, rows: int) -> Floats:
    """Blank until `rows` values have been seen."""
    return np.where(np.cumsum(np.isfinite(values), axis=0) > rows, values, np.nan)


def _root_mean_square(deviations: Floats, memory: Memory) -> Floats:
    return np.sqrt(np.maximum(memory.mean(deviations**2), 0))


def _log_relative(recent: Floats, usual: Floats) -> Floats:
    """The floor keeps a run of stale prices from forecasting no risk at all."""
    return np.log(0.1 + 0.9 * recent / usual)


def _gjr(deviations: Floats, usual: Floats, clock: Clock, recipe: Recipe) -> Component:
    """Variance-targeted GJR-GARCH(1,1) paths over a grid of parameters."""
    paths = []
    for months in recipe.gjr_half_lives:
        gains, losses = (
            2 * clock.short(months).mean(side(deviations, 0) ** 2) / usual**2
            for side in (np.maximum, np.minimum)
        )
        for reaction, share in product(recipe.gjr_reactions, recipe.gjr_loss_shares):
            paths.append(1 - reaction + reaction * (share * losses + (1 - share) * gains))
    return Component(np.log(usual), np.log(np.column_stack(paths)) / 2, ())


def _smoothed(
    deviations: Floats, usual: Floats, level: Floats, clock: Clock, recipe: Recipe
) -> Component:
    quick = clock.short(recipe.fast_half_life)
    fast, slow = (
        _log_relative(_root_mean_square(deviations, memory), usual)
        for memory in (quick, clock.short(recipe.slow_half_life))
    )
    recent_returns = quick.mean(deviations / (level * np.exp(slow))[1:])
    features = np.column_stack([fast, slow, recent_returns * clock.rows_per_month**0.25])
    return Component(np.log(level), features, recipe.smoothed)


def _daily_measures(returns: Floats, recipe: Recipe) -> Floats:
    """After each day: the long-run volatility per day, and the three features of `_smoothed`."""
    lasting = Memory(recipe.level_days)
    deviations = returns - lasting.mean(returns)[1:]
    sizes = np.abs(deviations)
    usual = lasting.mean(sizes)[1:]
    usual = np.where(usual > 1e-6 * lasting.mean(np.abs(returns))[1:], usual, np.nan)
    quick = Memory(recipe.fast_days)
    fast, slow = (
        _log_relative(m.mean(sizes)[1:], usual) for m in (quick, Memory(recipe.slow_days))
    )
    standardised = deviations / (usual * np.exp(slow))
    # Daily returns are autocorrelated, by amounts that drift, so a period's variance is not the
    # sum of its days'. Sums over several days measure the gap.
    days, drifting = recipe.summed_days, Memory(recipe.variance_ratio_days)
    sums = Memory(np.inf, days).total(standardised)[1:] / np.sqrt(days)
    # A month of days with no autocorrelation steadies the first estimates.
    summed, single = (drifting.total(np.abs(values))[1:] + 21 for values in (sums, standardised))
    recent_returns = quick.mean(standardised)[1:] * np.sqrt(21) / _DEVIATIONS
    return np.column_stack([_DEVIATIONS * usual * summed / single, fast, slow, recent_returns])


def _realized(
    design: Design, daily: pd.Series, level: Floats, clock: Clock, recipe: Recipe
) -> Component:
    totals = design.regressors[:, design.names.index(DAILY)]
    owners = ordinals(periods_of(daily).asfreq(PANDAS_CODES[design.frequency]))
    firsts, stops = (
        np.searchsorted(owners, ordinals(design.origins), s) for s in ("left", "right")
    )
    measures = _daily_measures(daily.to_numpy(np.float64), recipe)[stops - 1]
    covered = np.isfinite(totals)
    days = clock.long(recipe.predictor_half_life).mean(
        np.where(covered, stops - firsts, np.nan)[1:]
    )
    # The target's size beside that of the summed days converts units, and a proxy's risk.
    memory = clock.long(recipe.level_half_life)
    own, theirs = (
        memory.mean(np.abs(np.where(covered[1:], values, np.nan)))
        for values in (design.target, totals[1:])
    )
    measures[:, 0] = np.log(measures[:, 0] * np.sqrt(days) * own / theirs / level)
    measures[np.isnan(_after_warm_up(totals, _FEWEST_PERIODS))] = np.nan
    return Component(np.log(level), np.where(np.isinf(measures), np.nan, measures), recipe.realized)


def _implied(implied: Floats, smoothed: Component, clock: Clock, recipe: Recipe) -> Component:
    """The gap from the target's own volatility, less its usual size: units and the risk premium."""
    own = smoothed.offset + combined(smoothed.features, np.array(smoothed.priors)[:, 0])
    gap = np.log(implied) - own
    gap -= clock.long(recipe.level_half_life).mean(gap)[1:]
    return Component(own, _after_warm_up(gap, _FEWEST_PERIODS)[:, None], (recipe.implied,))


def _standardised(predictors: Floats, memory: Memory) -> Floats:
    deviations = predictors - memory.mean(predictors)[1:]
    spread = _root_mean_square(deviations, memory)[1:]
    varies = spread > 1e-7 * memory.mean(np.abs(predictors))[1:]
    scores = np.clip(deviations / np.where(varies, spread, np.inf), -3, 3)
    return _after_warm_up(scores, FIRST_LEARNED_ROW)


def predictor_names(design: Design) -> list[str]:
    return [name for name in design.names if name not in (DAILY, IMPLIED)]


def read_signals(
    design: Design, daily: pd.Series | None, size: int | None, recipe: Recipe
) -> Signals:
    per_year, returns = PERIODS_PER_YEAR[design.frequency], design.target
    clock = Clock(per_year / 12, size)
    centre = clock.long(np.inf).mean(returns)
    deviations = np.append(np.nan, (returns - centre[1:])[1:])
    lasting = clock.long(recipe.level_half_life)
    level = _DEVIATIONS * lasting.mean(np.abs(deviations))
    level[~(level > 1e-6 * Memory(np.inf).mean(np.abs(returns)))] = np.nan
    usual = np.where(np.isnan(level), np.nan, _root_mean_square(deviations, lasting))

    smoothed = _smoothed(deviations, usual, level, clock, recipe)
    components = {"gjr": _gjr(deviations, usual, clock, recipe), "smoothed": smoothed}
    if daily is not None:
        components["realized"] = _realized(design, daily, level, clock, recipe)
    if IMPLIED in design.names:
        implied = design.regressors[:, design.names.index(IMPLIED)]
        components["implied"] = _implied(implied, smoothed, clock, recipe)

    predictors = design.regressors[:, [design.names.index(n) for n in predictor_names(design)]]
    season_count = per_year if per_year <= 12 else 1
    return Signals(
        clock=clock,
        returns=returns,
        centre=centre,
        level=level,
        last_deviation=np.append(np.nan, deviations),
        components={name: one for name, one in components.items() if name in recipe.components},
        predictors=_standardised(predictors, clock.long(recipe.predictor_half_life)),
        seasons=(ordinals(design.origins) + 1) % season_count,
        season_count=season_count,
    )
