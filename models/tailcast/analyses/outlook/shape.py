"""The distribution of standardised forecast errors, as the probabilities of fixed cells.

It starts as a mixture of skewed t's, weighted by how well each has fitted, and takes in each past
error, smoothed by a normal kernel, once that error is known. Errors that were too wide, too narrow
or lopsided therefore correct later forecasts.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.special import ndtr, stdtr

from tailcast.analyses.outlook.memory import Memory, combined, softmax
from tailcast.analyses.outlook.recipe import Prior, Recipe
from tailcast.forecasting.measures import Output, in_order
from tailcast.numerics.arrays import Floats, Ints

EDGES = np.sinh(np.linspace(-3.7, 3.7, 149))
"""0.05 standard deviations apart in the middle, and reaching 20."""

_MIDDLES = (EDGES[1:] + EDGES[:-1]) / 2
# An error from a nearly constant stretch can be any size, and would swamp the variance.
_LARGEST_ERROR = 10


def _cell_chances(below: Floats) -> Floats:
    chances = np.diff(below, axis=-1)
    normalised: Floats = chances / chances.sum(axis=-1, keepdims=True)
    return normalised


@cache
def skewed_t(degrees: float, skew: float, gain_degrees: float) -> Floats:
    """Fernandez and Steel's (1998) skewed t, standardised, with a tail for each side."""

    def chances(edges: Floats) -> Floats:
        losses, gains = np.minimum(edges, 0) / skew, np.maximum(edges, 0) * skew
        return _cell_chances(skew * stdtr(degrees, losses) + stdtr(gain_degrees, gains) / skew)

    raw = chances(EDGES)
    mean = combined(raw, _MIDDLES)
    return chances(mean + EDGES * np.sqrt(combined(raw, (_MIDDLES - mean) ** 2)))


def _with_crashes(quiet: Floats, chance: float, horizon: int, crash: Prior) -> Floats:
    """The quiet periods earn what crashes cost, and are narrower than the volatility, which counts
    both. In a sum a crash is more likely and, beside the sum's spread, smaller.
    """
    struck, (size, spread) = 1 - (1 - chance) ** horizon, np.divide(crash, np.sqrt(horizon))
    edges, width = EDGES + struck * size, 1 + 1.3 * chance * crash.mean
    below = np.interp(edges / width, EDGES, np.append(0, np.cumsum(quiet)))
    crashed = ndtr((edges - size) / np.hypot(spread, width))
    # No cell is impossible, so that no one error can rule these tails out.
    chances: Floats = 0.99 * _cell_chances((1 - struck) * below + struck * crashed) + 0.01 * quiet
    return chances


@lru_cache(maxsize=256)
def _priors(recipe: Recipe, horizon: int) -> Floats:
    """The recipe's tails by cells."""
    own, common = horizon**recipe.own_skew_power, horizon**recipe.common_skew_power
    thinning = horizon**recipe.gain_degrees_power
    priors = []
    for degrees, skew, _, crashes in recipe.tails:
        quiet = skewed_t(degrees, skew**own * common, degrees * thinning)
        priors.append(_with_crashes(quiet, crashes, horizon, recipe.crash) if crashes else quiet)
    return np.array(priors)


@cache
def _kernels(bandwidth: float) -> Floats:
    """Cell chances for an error at each middle, shrunk so that smoothing adds no variance."""
    return _cell_chances(ndtr((EDGES * np.hypot(1, bandwidth) - _MIDDLES[:, None]) / bandwidth))


def _positions(errors: Floats) -> Floats:
    """Among the cells' middles; NaN for a missing error."""
    clipped = np.clip(errors, -_LARGEST_ERROR, _LARGEST_ERROR)
    return np.interp(clipped, _MIDDLES, np.arange(len(_MIDDLES)))


def learn_tails(errors: Floats, stops: Ints, memory: Memory, recipe: Recipe) -> Floats:
    """The chance of each of the recipe's tails, from the one-period errors before each stop."""
    logs = np.ascontiguousarray(np.log(_priors(recipe, 1)).T)
    evidence = memory.total_of_rows(logs, _positions(errors), stops)
    odds = [tails.odds for tails in recipe.tails]
    return softmax(np.log(odds) + recipe.tails_learning_rate * evidence)


def learn_shape(
    errors: Floats, tails: Floats, horizon: int, stops: Ints, memory: Memory, recipe: Recipe
) -> Floats:
    """Stops by cells. `errors[t]` is that of the forecast made for row t onward.

    Overlapping errors count for 1 / `horizon` each.
    """
    by_last_row = np.concatenate([np.full(horizon - 1, np.nan), errors])[: len(errors)]
    seen = memory.total_of_rows(_kernels(recipe.bandwidth), _positions(by_last_row), stops)
    masses = np.maximum(seen, 0) / horizon
    rows = recipe.shape_prior_rows if horizon == 1 else recipe.horizon_prior_rows
    for weights, prior in zip(rows * tails.T, _priors(recipe, horizon), strict=True):
        masses += weights[:, None] * prior
    chances: Floats = masses / masses.sum(axis=1, keepdims=True)
    return chances


def centred_edges(chances: Floats) -> Floats:
    """Each row's edges, moved so that its mean is 0: the mean is forecast separately."""
    return EDGES - combined(chances, _MIDDLES)[:, None]


def measures(chances: Floats, edges: Floats, outputs: tuple[Output, ...]) -> Floats:
    """Rows by outputs, for distributions that are uniform between ascending `edges`."""
    widths = np.diff(edges, axis=1)
    middles = edges[:, :-1] + widths / 2
    through, partial_means = np.cumsum(chances, axis=1), np.cumsum(chances * middles, axis=1)

    levels = np.array(sorted({output.level for output in outputs if output.level is not None}))
    cells = np.count_nonzero(through[:, None, :-1] < levels[:, None], axis=2)
    at = np.arange(len(chances))[:, None], cells
    inside = np.clip(levels - (through[at] - chances[at]), 0, chances[at])
    quantiles = edges[at] + widths[at] * inside / chances[at]
    before = partial_means[at] - chances[at] * middles[at]
    shortfalls = (before + inside * (edges[at] + quantiles) / 2) / levels

    mean = partial_means[:, -1]
    volatility = np.sqrt(combined(chances, (middles - mean[:, None]) ** 2 + widths**2 / 12))
    # A cell can have no width, at a bound.
    losing = np.where(edges[:, :-1] < 0, np.minimum(-edges[:, :-1] / widths, 1), 0)
    found = np.column_stack([quantiles, shortfalls, mean, volatility, combined(chances, losing)])
    return in_order(found, levels.tolist(), outputs)
