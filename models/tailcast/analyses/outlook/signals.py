"""What the data say at each origin before anything is estimated. Arrays have n + 1 rows."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.outlook.days import realized_features
from tailcast.analyses.outlook.memory import (
    Clock,
    after_warm_up,
    combined,
    log_relative,
    typical_size,
)
from tailcast.analyses.outlook.persistence import Persistence, read_persistence
from tailcast.analyses.outlook.recipe import (
    DEVIATIONS,
    FEWEST_PERIODS,
    FIRST_LEARNED_ROW,
    MOST_DEVIATIONS,
    Prior,
    Recipe,
)
from tailcast.analyses.outlook.spec import DAILY, IMPLIED
from tailcast.data.calendars import PERIODS_PER_YEAR, ordinals
from tailcast.forecasting.design import Design
from tailcast.numerics.arrays import Floats, Ints


class Component(NamedTuple):
    """Log volatility is `offset` plus a linear function of `features`; NaN where unavailable."""

    offset: Floats
    features: Floats
    priors: tuple[Prior, ...]
    """One per feature; none where the features are rival paths, to be averaged."""


@dataclass(frozen=True, eq=False)
class Signals:
    """Everything that a fit is learned from, and that a forecast reads."""

    clock: Clock
    persistence: Persistence
    errors: Floats
    """The n outcomes, less what `persistence` expected of them."""
    level: Floats
    """Long-run volatility; NaN while the target has not varied."""
    loss_share: Floats
    """Of the sizes of all returns."""
    loss_rate: Floats
    """The share of the last few years' returns that were losses."""
    worst: Floats
    """The lowest return so far."""
    components: dict[str, Component]
    predictors: Floats
    seasons: Ints
    """The month or quarter of the year of the period forecast; otherwise 0."""
    season_count: int
    weekdays: Ints | None
    """For daily returns, the origin's day of the week."""


def _gjr(errors: Floats, clock: Clock, recipe: Recipe) -> Component:
    """Variance-targeted GJR-GARCH(1,1) paths over a grid of parameters."""
    usual = clock.long(recipe.level_half_life).mean(errors**2)
    sides = np.column_stack([np.maximum(errors, 0), np.minimum(errors, 0)]) ** 2
    recent = np.stack([clock.short(months).mean(sides) for months in recipe.gjr_half_lives], axis=1)
    gains, losses = (2 * recent[:, :, side, None] / usual[:, None, None] for side in (0, 1))
    monthly, share = np.array(list(product(recipe.gjr_reactions, recipe.gjr_loss_shares))).T
    # A day's variance has less time than a month's to return to its long-run level.
    anchor = (1 - monthly) / clock.rows_per_month**0.5
    paths = anchor + (1 - anchor) * (share * losses + (1 - share) * gains)
    return Component(np.log(usual) / 2, np.log(paths.reshape(len(usual), -1)) / 2, ())


def _smoothed(errors: Floats, level: Floats, clock: Clock, recipe: Recipe) -> Component:
    memories = clock.short(recipe.fast_half_life), clock.short(recipe.slow_half_life)
    fast, slow = (log_relative(DEVIATIONS * m.mean(np.abs(errors)), level) for m in memories)
    standardised = errors / (level * np.exp(slow))[1:] * clock.rows_per_month**0.25
    features = np.column_stack([fast, slow, *(m.mean(standardised) for m in memories)])
    return Component(np.log(level), features, recipe.smoothed)


def _implied(implied: Floats, smoothed: Component, clock: Clock, recipe: Recipe) -> Component:
    """The gap from the target's own volatility, less its usual size: units and the risk premium."""
    own = smoothed.offset + combined(smoothed.features, np.array(smoothed.priors)[:, 0])
    gap = np.log(implied) - own
    gap -= clock.long(recipe.level_half_life).mean(gap)[1:]
    return Component(own, after_warm_up(gap, FEWEST_PERIODS)[:, None], (recipe.implied,))


def predictor_names(design: Design) -> list[str]:
    """The design's columns other than the daily returns and implied volatility."""
    return [name for name in design.names if name not in (DAILY, IMPLIED)]


def read_predictors(design: Design, clock: Clock, recipe: Recipe) -> Floats:
    """Each standardised against its own recent past; NaN where unavailable."""
    predictors = design.regressors[:, [design.names.index(n) for n in predictor_names(design)]]
    if not predictors.size:
        return predictors
    memory = clock.long(recipe.predictor_half_life)
    deviations = predictors - memory.mean(predictors)[1:]
    spread = np.sqrt(np.maximum(memory.mean(deviations**2), 0))[1:]
    varies = spread > 1e-7 * memory.mean(np.abs(predictors))[1:]
    scores = np.clip(
        deviations / np.where(varies, spread, np.inf), -MOST_DEVIATIONS, MOST_DEVIATIONS
    )
    return after_warm_up(scores, FIRST_LEARNED_ROW)


def read_signals(
    design: Design, daily: pd.Series | None, size: int | None, recipe: Recipe
) -> Signals:
    """`size` is that of a rolling window."""
    per_year, returns = PERIODS_PER_YEAR[design.frequency], design.target
    clock = Clock(per_year / 12, size)
    lasting = clock.long(recipe.level_half_life)
    persistence, errors = read_persistence(returns, clock, recipe)
    level = typical_size(errors, returns, lasting)
    errors[np.isnan(level[1:])] *= 0

    smoothed = _smoothed(errors, level, clock, recipe)
    components = {"gjr": _gjr(errors, clock, recipe), "smoothed": smoothed}
    if daily is not None:
        features = realized_features(design, daily, level, clock, recipe)
        components["realized"] = Component(np.log(level), features, recipe.realized)
    if IMPLIED in design.names:
        implied = design.regressors[:, design.names.index(IMPLIED)]
        components["implied"] = _implied(implied, smoothed, clock, recipe)

    season_count = per_year if per_year <= 12 else 1
    return Signals(
        clock=clock,
        persistence=persistence,
        errors=errors,
        level=level,
        loss_rate=clock.long(recipe.predictor_half_life).mean(np.heaviside(-returns, 0)),
        worst=np.minimum.accumulate(np.append(0, returns)),
        loss_share=lasting.mean(np.maximum(-returns, 0)) / lasting.mean(np.abs(returns)),
        components={name: one for name, one in components.items() if name in recipe.components},
        predictors=read_predictors(design, clock, recipe),
        seasons=(ordinals(design.origins) + 1) % season_count,
        season_count=season_count,
        weekdays=ordinals(design.origins) % 7 if design.frequency == "daily" else None,
    )
