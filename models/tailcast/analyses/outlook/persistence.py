"""What a series' own past says of its next returns: rival models, averaged by their likelihood.

Each forecasts `echo` x the last return + (1 - `echo`) x a level, which is `pull` of the way from
the usual mean to an average of recent returns. Shares have neither, smoothed prices have an echo,
a fund whose edge fades has a slow pull, and cash has a fast one.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from tailcast.analyses.outlook.memory import (
    Clock,
    Memory,
    combined,
    shrunk_estimate,
    softmax,
    student_log_density,
    typical_size,
)
from tailcast.analyses.outlook.recipe import DEVIATIONS, FIRST_LEARNED_ROW, Prior, Recipe
from tailcast.numerics.arrays import Bools, Floats, Ints

# A model's volatility rests on too few errors before so many rows.
_FIRST_JUDGED = 3


class Weights(NamedTuple):
    """By model, what a sum of future returns is expected to hold of each thing that is known."""

    usual: Floats
    last: Floats
    recent: Floats


class Outreach(NamedTuple):
    """By model, over one horizon."""

    mean: Weights
    early_shocks: Floats
    """The sum's variance per unit of the variance that fades away."""
    all_shocks: Floats
    """And per unit of the variance that lasts."""


@dataclass(frozen=True, eq=False)
class Models:
    """One entry for each."""

    echo: Floats
    pull: Floats
    average: Ints
    """Which of the recipe's `drifts` it follows."""
    gain: Floats
    """That average's weight on the newest return."""
    log_prior: Floats

    @property
    def is_interest(self) -> Floats:
        """1 for those whose mean is all but the recent one, as that of cash is, and otherwise 0."""
        return np.where(self.pull > 0.9, 1.0, 0.0)


@lru_cache(maxsize=16)
def models_of(recipe: Recipe, rows_per_month: float) -> Models:
    """Every pairing of an echo with a drift."""
    rows = [
        (echo, drift.pull, at, 1 - 0.5 ** (1 / drift.half_life / rows_per_month), odds * drift.odds)
        for (echo, odds), (at, drift) in product(recipe.echoes, enumerate(recipe.drifts))
    ]
    echo, pull, average, gain, odds = map(np.array, zip(*rows, strict=True))
    return Models(echo, pull, average, gain, np.log(odds))


@lru_cache(maxsize=256)
def outreach(models: Models, horizon: int, fading: float = 1) -> Outreach:
    """Run every model forward. A shock is a change in the last return that the average takes in."""
    usual, last, recent = np.eye(3)[:, :, None] * np.ones(len(models.echo))
    total, early, lasting = np.zeros_like(usual), np.zeros(1), np.zeros(1)
    for _ in range(horizon):
        carried = (1 + total[1] + models.gain * total[2]) ** 2
        early, lasting = fading * early + carried, lasting + carried
        level = models.pull * recent + (1 - models.pull) * usual
        last = models.echo * last + (1 - models.echo) * level
        recent, total = recent + models.gain * (last - recent), total + last
    return Outreach(Weights(*total), early, lasting)


class Past(NamedTuple):
    """What the models go by, at each of the n + 1 origins."""

    last: Floats
    recent: Floats
    """Origins by models."""

    def expected(self, weights: Weights, usual: Floats, rows: Ints | slice) -> Floats:
        """Those rows by models."""
        steady = weights.usual * usual[:, None] + weights.last * self.last[rows, None]
        return steady + weights.recent * self.recent[rows]


class Persistence(NamedTuple):
    """The models, and what had been learned of them at each origin."""

    models: Models
    past: Past
    usual: Floats
    usual_variance: Floats
    """As a share of the long-run variance of one return."""
    chances: Floats
    """Origins by models."""


def _calm(errors: Floats, clock: Clock, recipe: Recipe) -> Floats:
    """A rough volatility, which never falls far below its long-run level."""
    sizes = np.abs(errors)
    lately, lasting = clock.short(recipe.calm_half_life), clock.long(recipe.level_half_life)
    return DEVIATIONS * (0.78 * lately.mean(sizes) + 0.22 * lasting.mean(sizes))


def _overlap(scores: Floats, memory: Memory) -> Floats:
    """How many returns tell as much of the mean as one independent return. It allows for an
    autocorrelation only beyond the 0.1 that traded prices show.
    """
    clipped = np.clip(scores, -2, 2)
    runs = memory.total(clipped * np.append(np.nan, clipped[:-1]))
    echo = np.clip(runs / (memory.total(clipped**2) + FIRST_LEARNED_ROW) - 0.1, 0, 0.8)
    return (1 + echo) / (1 - echo)


def _usual_mean(returns: Floats, clock: Clock, recipe: Recipe) -> tuple[Floats, Floats, Bools]:
    """The past mean, with calm periods counting for more, shrunk toward a modest Sharpe ratio; its
    variance; and whether the returns have varied. Smoothed ones are riskier than they look.
    """
    everything = clock.long(np.inf)
    centre = everything.mean(returns)
    deviations = np.append(np.nan, (returns - centre[1:])[1:])
    spread = typical_size(deviations, returns, clock.long(recipe.level_half_life))

    # The first rows have no forecast, so they take the volatility known just after them.
    settled = np.arange(len(centre)) >= FIRST_LEARNED_ROW
    calm = np.where(np.isnan(spread), np.nan, _calm(deviations, clock, recipe))
    weights = 1 / np.where(settled, calm, calm[settled.argmax()])[:-1]
    own = everything.mean(weights * returns) / everything.mean(weights)
    own = np.where(settled & np.isfinite(own), own, centre)

    overlap = _overlap(deviations / spread[1:], everything)
    risk, count = spread * np.sqrt(overlap), everything.total(returns, counting=True) / overlap
    prior = Prior(*np.divide(recipe.monthly_sharpe_ratio, np.sqrt(clock.rows_per_month)))
    sharpe_ratio, variance = shrunk_estimate(count * own / risk, count, prior)
    varied = np.isfinite(spread)
    return np.where(varied, sharpe_ratio * risk, centre), variance, varied


def read_persistence(returns: Floats, clock: Clock, recipe: Recipe) -> tuple[Persistence, Floats]:
    """Also the error of the averaged forecast of each return, made before it."""
    models = models_of(recipe, clock.rows_per_month)
    usual, variance, varied = _usual_mean(returns, clock, recipe)
    recent = np.column_stack([clock.long(drift.half_life).mean(returns) for drift in recipe.drifts])
    past = Past(np.append(np.nan, returns), recent.take(models.average, axis=1))
    errors = returns[:, None] - past.expected(outreach(models, 1).mean, usual, slice(None))[:-1]
    scores = student_log_density(errors, np.log(_calm(errors, clock, recipe)[:-1]))
    scores[np.cumsum(varied[:-1]) < _FIRST_JUDGED] = np.nan
    evidence = clock.long(recipe.learning_half_life).total(scores - scores[:, :1])
    chances = softmax(models.log_prior + evidence)
    return Persistence(models, past, usual, variance, chances), combined(errors, chances[:-1])
