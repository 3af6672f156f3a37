"""The expected return, and the centre and scale of a return compounded over several periods."""

from typing import NamedTuple

import numpy as np

from tailcast.analyses.outlook.memory import averaged_slopes, combined, shrunk_estimate
from tailcast.analyses.outlook.recipe import FIRST_LEARNED_ROW, Prior, Recipe
from tailcast.analyses.outlook.signals import Signals
from tailcast.analyses.outlook.volatility import Parameters
from tailcast.numerics.arrays import Floats, Ints

# No return teaches the mean more than one this many volatilities away would.
_MOST_SURPRISE = 3
_MOST_AUTOCORRELATION = 0.9


class MeanParts(NamedTuple):
    """The terms that add up to next period's mean."""

    usual: Floats
    last_return: Floats
    season: Floats
    predictors: Floats
    """Forecasts by predictors."""

    @property
    def passing(self) -> Floats:
        return combined(self.predictors, np.ones(1))

    @property
    def total(self) -> Floats:
        return self.usual + self.last_return + self.season + self.passing


def _last_return(signals: Signals, volatility: Floats, rows: Ints | slice) -> Floats:
    return np.clip(signals.last_deviation[rows] / volatility, -_MOST_SURPRISE, _MOST_SURPRISE)


def _usual_mean(signals: Signals, volatility: Floats, recipe: Recipe) -> tuple[Floats, Floats]:
    """The past mean, with calm periods counting for more, shrunk toward a modest Sharpe ratio;
    and its variance as a share of one return's.
    """
    clock = signals.clock
    everything = clock.long(np.inf)
    # The first rows have no forecast, so they take the volatility known just after them.
    early = np.arange(len(signals.returns)) < FIRST_LEARNED_ROW
    weights = 1 / np.where(early, signals.level[FIRST_LEARNED_ROW], volatility[:-1])
    seen = everything.total(np.isfinite(weights).astype(np.float64))
    own = np.nan_to_num(everything.mean(weights * signals.returns) / everything.mean(weights))
    prior = Prior(*np.divide(recipe.monthly_sharpe_ratio, np.sqrt(clock.rows_per_month)))
    sharpe_ratio, variance = shrunk_estimate(seen * own / signals.level, seen, prior)
    return sharpe_ratio * signals.level, variance


def learn_mean(signals: Signals, volatility: Floats, recipe: Recipe) -> dict[str, Floats]:
    """Each term is learned from what the terms before it left unexplained."""
    memory = signals.clock.long(recipe.shape_half_life)
    usual, uncertainty = _usual_mean(signals, volatility, recipe)
    surprises = (signals.returns - usual[:-1]) / volatility[:-1]
    surprises = np.clip(surprises, -_MOST_SURPRISE, _MOST_SURPRISE)
    surprises[:FIRST_LEARNED_ROW] = np.nan

    lagged = _last_return(signals, volatility, slice(None))[:-1]
    information = memory.total(np.where(np.isnan(surprises), np.nan, lagged**2))
    slope, _ = shrunk_estimate(memory.total(lagged * surprises), information, recipe.last_return)
    autocorrelation = np.clip(slope, -_MOST_AUTOCORRELATION, _MOST_AUTOCORRELATION)
    surprises -= lagged * autocorrelation[:-1]

    in_season = signals.seasons[:-1, None] == np.arange(signals.season_count)
    by_season = np.where(in_season, surprises[:, None], np.nan)
    counts = memory.total(np.isfinite(by_season).astype(np.float64))
    seasons = memory.total(by_season) / (counts + recipe.season_deviation**-2)
    seasons -= seasons.mean(axis=1, keepdims=True)
    surprises -= seasons[:-1][in_season]

    deviation = recipe.predictor_mean_deviation / np.sqrt(signals.clock.rows_per_month)
    slopes, chances = averaged_slopes(signals.predictors, surprises, 1, deviation, memory)
    return {
        "usual_mean": usual,
        "mean_variance": uncertainty,
        "autocorrelation": autocorrelation,
        "seasons": seasons,
        "mean_slopes": slopes,
        "mean_chances": chances,
    }


def _season(signals: Signals, parameters: Parameters, rows: Ints, ahead: int) -> Floats:
    season = (signals.seasons[rows] + ahead) % signals.season_count
    effects: Floats = parameters["seasons"][np.arange(len(rows)), season]
    return effects


def mean_at(signals: Signals, parameters: Parameters, rows: Ints, volatility: Floats) -> MeanParts:
    predictors = np.nan_to_num(signals.predictors[rows])
    return MeanParts(
        parameters["usual_mean"],
        volatility * parameters["autocorrelation"] * _last_return(signals, volatility, rows),
        volatility * _season(signals, parameters, rows, 0),
        volatility[:, None] * parameters["mean_slopes"] * predictors,
    )


def log_growth(
    signals: Signals,
    parameters: Parameters,
    rows: Ints,
    volatility: Floats,
    horizon: int,
    unit: float,
    recipe: Recipe,
) -> tuple[Floats, Floats]:
    """The mean and standard deviation of log(1 + return) over `horizon` periods.

    Volatility returns to its long-run level, and the predictors' effect fades, at one fixed rate.
    """
    parts, level = mean_at(signals, parameters, rows, volatility), signals.level[rows]
    fading = 0.5 ** (1 / signals.clock.short(recipe.reversion_half_life).half_life)
    autocorrelation, passing = parameters["autocorrelation"], parts.passing
    centre, variance = np.zeros((2, len(rows)))
    for ahead in range(horizon):
        left = fading**ahead
        own = left * volatility**2 + (1 - left) * level**2
        mean = (
            parts.usual + left * passing + np.sqrt(own) * _season(signals, parameters, rows, ahead)
        )
        mean += autocorrelation**ahead * parts.last_return
        # A shock carries over into each period that is left.
        carried = (1 - autocorrelation ** (horizon - ahead)) / (1 - autocorrelation)
        # The moments of a lognormal with this mean and variance.
        growth = np.maximum(1 + mean / unit, 0.01)
        spread = np.log1p(own / (unit * growth) ** 2)
        centre, variance = centre + np.log(growth) - spread / 2, variance + carried**2 * spread
    return centre, np.sqrt(variance * (1 + horizon * parameters["mean_variance"]))
