"""The expected return, and the moments of a sum of returns over several periods."""

from typing import NamedTuple

import numpy as np

from tailcast.analyses.outlook.memory import averaged_slopes, combined, group_effects, or_zero
from tailcast.analyses.outlook.persistence import outreach
from tailcast.analyses.outlook.recipe import FIRST_LEARNED_ROW, MOST_DEVIATIONS, Recipe
from tailcast.analyses.outlook.signals import Signals
from tailcast.analyses.outlook.volatility import Parameters, Volatility
from tailcast.numerics.arrays import Floats, Ints


class MeanParts(NamedTuple):
    """The terms that add up to next period's mean."""

    usual: Floats
    last_return: Floats
    drift: Floats
    season: Floats
    predictors: Floats
    """Forecasts by predictors."""


def learn_mean(signals: Signals, volatility: Floats, recipe: Recipe) -> dict[str, Floats]:
    """Each term is learned from what the terms before it left unexplained."""
    memory = signals.clock.long(recipe.shape_half_life)
    surprises = np.clip(signals.errors / volatility[:-1], -MOST_DEVIATIONS, MOST_DEVIATIONS)
    surprises[:FIRST_LEARNED_ROW] = np.nan

    count, prior_rows = signals.season_count, recipe.season_deviation**-2
    seasons = group_effects(surprises, signals.seasons, count, prior_rows, memory)
    seasons -= seasons.mean(axis=1, keepdims=True)
    surprises -= seasons[np.arange(len(surprises)), signals.seasons[:-1]]

    deviation = recipe.predictor_mean_deviation / np.sqrt(signals.clock.rows_per_month)
    slopes, chances = averaged_slopes(signals.predictors, surprises, 1, deviation, memory)
    return {"seasons": seasons, "mean_slopes": slopes, "mean_chances": chances}


def _season(signals: Signals, parameters: Parameters, rows: Ints, ahead: int) -> Floats:
    season = (signals.seasons[rows] + ahead) % signals.season_count
    effects: Floats = parameters["seasons"][np.arange(len(rows)), season]
    return effects


def mean_at(signals: Signals, parameters: Parameters, rows: Ints, volatility: Floats) -> MeanParts:
    """`parameters` and `volatility` have one row for each of `rows`."""
    predictors = or_zero(signals.predictors[rows])
    persistence, usual = signals.persistence, parameters["usual_mean"]
    weights, chances = outreach(persistence.models, 1).mean, parameters["persistence"]
    return MeanParts(
        usual,
        combined(chances, weights.last) * (persistence.past.last[rows] - usual),
        combined(chances * weights.recent, persistence.past.recent[rows] - usual[:, None]),
        volatility * _season(signals, parameters, rows, 0),
        volatility[:, None] * parameters["mean_slopes"] * predictors,
    )


class Sum(NamedTuple):
    """The moments of the sum of the returns over a horizon."""

    mean: Floats
    variance: Floats
    noise: Floats
    """The variance that it would have if no shock carried over."""


class Carried(NamedTuple):
    """What the models of persistence, averaged, make of the sum over a horizon."""

    mean: Floats
    early_shocks: Floats
    all_shocks: Floats
    """As in `Outreach`."""
    disagreement: Floats
    """The variance of the models' means."""
    left: Floats
    """By period ahead, the share of today's excess variance that has not faded."""


def carry_ahead(
    signals: Signals, parameters: Parameters, rows: Ints | slice, horizon: int, recipe: Recipe
) -> Carried:
    """`parameters` has one row for each of `rows`."""
    persistence, chances = signals.persistence, parameters["persistence"]
    fading = 0.5 ** (1 / signals.clock.short(recipe.reversion_half_life).half_life)
    reach = outreach(persistence.models, horizon, fading)
    by_model = persistence.past.expected(reach.mean, parameters["usual_mean"], rows)
    mean = combined(chances, by_model)
    shocks = combined(chances, reach.early_shocks), combined(chances, reach.all_shocks)
    disagreement = combined(chances, (by_model - mean[:, None]) ** 2)
    return Carried(mean, *shocks, disagreement, fading ** np.arange(horizon))


def sum_ahead(
    signals: Signals, parameters: Parameters, rows: Ints, spread: Volatility, carried: Carried
) -> Sum:
    """Volatility returns to its long-run level, and the predictors' effect fades, at one rate."""
    level, left, horizon = signals.level[rows], carried.left, len(carried.left)
    volatility = spread.total if horizon == 1 else spread.lasting
    excess = volatility**2 - level**2
    variance = excess * carried.early_shocks + level**2 * carried.all_shocks
    # The usual mean is an estimate, and so is the choice of model.
    variance = variance * (1 + horizon * parameters["mean_variance"]) + carried.disagreement

    noise = excess * left.sum() + level**2 * horizon
    # The seasons of a whole year cancel.
    seasons = sum(
        _season(signals, parameters, rows, ahead) for ahead in range(horizon % signals.season_count)
    )
    predictors = combined(parameters["mean_slopes"], or_zero(signals.predictors[rows]))
    effects = np.sqrt(noise / horizon) * seasons + volatility * predictors * left.sum()
    return Sum(carried.mean + effects, variance, noise)
