"""The distribution of standardised forecast errors, as the probabilities of fixed cells.

It starts as a skewed t and takes in each past error, smoothed by a normal kernel, once that error
is known. Errors that were too wide, too narrow or lopsided therefore correct later forecasts.
"""

from functools import cache

import numpy as np
from scipy.special import ndtr, stdtr

from tailcast.analyses.outlook.memory import Memory, combined
from tailcast.analyses.outlook.recipe import Recipe
from tailcast.forecasting.measures import Output
from tailcast.numerics.arrays import Floats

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
def skewed_t(degrees: float, skew: float) -> Floats:
    """Fernandez and Steel's (1998) skewed t with mean 0 and variance 1."""

    def chances(edges: Floats) -> Floats:
        losses, gains = np.minimum(edges, 0) / skew, np.maximum(edges, 0) * skew
        return _cell_chances(skew * stdtr(degrees, losses) + stdtr(degrees, gains) / skew)

    raw = chances(EDGES)
    mean = combined(raw, _MIDDLES)
    return chances(mean + EDGES * np.sqrt(combined(raw, (_MIDDLES - mean) ** 2)))


@cache
def _kernels(bandwidth: float) -> Floats:
    """Cell chances for an error at each middle, shrunk so that smoothing adds no variance."""
    return _cell_chances(ndtr((EDGES * np.hypot(1, bandwidth) - _MIDDLES[:, None]) / bandwidth))


def learn_shape(errors: Floats, horizon: int, memory: Memory, recipe: Recipe) -> Floats:
    """Cell chances for every row. `errors[t]` is that of the forecast made for row t onward.

    Overlapping errors count for 1 / `horizon` each.
    """
    by_last_row = np.concatenate([np.full(horizon - 1, np.nan), errors])[: len(errors)]
    known = np.isfinite(by_last_row)
    clipped = np.clip(np.where(known, by_last_row, 0), -_LARGEST_ERROR, _LARGEST_ERROR)
    position = np.interp(clipped, _MIDDLES, np.arange(len(_MIDDLES)))
    cell, kernels = position.astype(np.int64), _kernels(recipe.bandwidth)
    beyond = (position - cell)[:, None]
    seen = (kernels[cell] * (1 - beyond) + kernels[cell + 1] * beyond) * known[:, None]
    prior = recipe.shape_prior_rows * skewed_t(recipe.degrees_of_freedom, recipe.skew)
    masses = prior + np.maximum(memory.total(seen), 0) / horizon
    chances: Floats = masses / masses.sum(axis=1, keepdims=True)
    return chances


def centred_edges(chances: Floats) -> Floats:
    """Each row's edges, moved so that its mean is 0: the mean is forecast separately."""
    return EDGES - combined(chances, _MIDDLES)[:, None]


def measures(chances: Floats, edges: Floats, outputs: tuple[Output, ...]) -> Floats:
    """Rows by outputs, for distributions that are uniform between ascending `edges`."""
    rows, widths = np.arange(len(chances)), np.diff(edges, axis=1)
    middles = edges[:, :-1] + widths / 2
    through = np.cumsum(chances, axis=1)
    partial_means = np.cumsum(chances * middles, axis=1)
    mean = partial_means[:, -1]
    values = np.empty((len(rows), len(outputs)))
    for column, (measure, level, _) in enumerate(outputs):
        if level is not None:
            at = rows, np.count_nonzero(through[:, :-1] < level, axis=1)
            inside = np.clip(level - (through[at] - chances[at]), 0, chances[at])
            quantile = edges[at] + widths[at] * inside / chances[at]
            before = partial_means[at] - chances[at] * middles[at]
            shortfall = (before + inside * (edges[at] + quantile) / 2) / level
            values[:, column] = quantile if measure == "quantile" else shortfall
        elif measure == "mean":
            values[:, column] = mean
        elif measure == "volatility":
            squares = (middles - mean[:, None]) ** 2 + widths**2 / 12
            values[:, column] = np.sqrt(combined(chances, squares))
        else:
            values[:, column] = combined(chances, np.clip(-edges[:, :-1] / widths, 0, 1))
    return values
