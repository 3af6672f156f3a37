"""Make one distribution of quantiles that were each fitted alone.

Far from the data, as after a crash, each level's equation extrapolates its own sampling error. The
quantiles then cross, bunch or drift off together, and sorting them mends only the crossing.
"""

from itertools import pairwise

import numpy as np

from tailcast.forecasting.forecaster import Steps
from tailcast.numerics.arrays import Floats
from tailcast.numerics.quantiles.regression import window_quantiles
from tailcast.numerics.regression import autocorrelation

_ANCHORS = (0.05, 0.5, 0.95)
# The departure that real changes of shape can explain, as a share of the window's own range between
# the outer anchors. For normal returns that is half a standard deviation.
_PLAUSIBLE = 0.15


def _anchors(levels: Floats) -> list[int]:
    return sorted({int(np.abs(levels - anchor).argmin()) for anchor in _ANCHORS})


def coherent_quantiles(raw: Floats, own: Floats, levels: Floats) -> Floats:
    """`raw` (forecasts by levels) sorted, and shrunk towards the shape of their windows' `own`.

    The levels nearest 5%, 50% and 95% give the centre and each side's width, and are only sorted,
    as are any beyond them. The reference spaces those in between as `own` does. Of a root mean
    square departure D from it, at most P is plausible, so a share min(1, P^2 / D^2) is kept.
    """
    ordered = np.sort(raw, axis=1)
    reference = ordered.copy()
    anchors = _anchors(levels)
    for low, high in pairwise(anchors):
        moves = own[:, high] > own[:, low]
        ends, shape = ordered[moves][:, [low, high]], own[moves, low : high + 1]
        shares = (shape[:, 1:-1] - shape[:, :1]) / (shape[:, -1:] - shape[:, :1])
        between = ends[:, :1] + shares * np.diff(ends)
        reference[moves, low + 1 : high] = np.minimum(between, ends[:, 1:])
    first, last = anchors[0], anchors[-1]
    # Taken before sorting, so that crossing counts.
    departure = np.sqrt(np.mean((raw - reference)[:, first : last + 1] ** 2, axis=1))
    plausible = _PLAUSIBLE * (own[:, last] - own[:, first])
    far = departure > plausible
    kept = (plausible[far] / departure[far])[:, None] ** 2
    ordered[far] = reference[far] + kept * (ordered - reference)[far]
    return ordered


def served_quantiles(
    raw: Floats, levels: Floats, returns: Floats, steps: Steps, follows_returns: bool
) -> Floats:
    """`coherent_quantiles`, and after an extreme return also drawn back to the window's centre.

    Such a return tells much about the next one's width, but the centre, the skew and any narrowing
    that it gives the model are mostly sampling error. Where it lies k > 1 ranges from the window's
    median, a share 1 / k^2 of them is kept, or the returns' autocorrelation if that is more.
    """
    refits = steps.refits()
    windows = steps.starts[refits], steps.stops[refits]
    both = steps.held(window_quantiles(returns, *windows, np.append(levels, _ANCHORS)))
    own, (low, median, high) = both[:, :-3], both[:, -3:].T
    served = coherent_quantiles(raw, own, levels)
    # The width is read from both tails.
    if not (follows_returns and levels[0] <= 0.1 and levels[-1] >= 0.9):
        return served
    first, *_, last = _anchors(levels)
    ranges, widths = high - low, own[:, last] - own[:, first]
    distances = np.where(steps.rows > 0, np.abs(returns[steps.rows - 1] - median), 0)
    for step in np.flatnonzero((distances > ranges) & (ranges > 0) & (widths > 0)):
        stretch = max((served[step, last] - served[step, first]) / widths[step], 1)
        reference = median[step] + stretch * (own[step] - median[step])
        persistence = autocorrelation(returns[steps.starts[step] : steps.stops[step]])
        kept = max((ranges[step] / distances[step]) ** 2, persistence)
        served[step] = reference + kept * (served[step] - reference)
    return served
