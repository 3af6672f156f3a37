"""Make one distribution of quantiles that were each fitted alone.

Far from the data, as after a crash, each level's equation extrapolates its own sampling error. The
quantiles then cross or bunch, and sorting them leaves a distribution with holes in it.
"""

from itertools import pairwise

import numpy as np

from tailcast.numerics.arrays import Floats

_ANCHORS = (0.05, 0.5, 0.95)
# The departure that real changes of shape can explain, as a share of the window's own range between
# the outer anchors. For normal returns that is half a standard deviation.
_PLAUSIBLE = 0.15


def coherent_quantiles(raw: Floats, own: Floats, levels: Floats) -> Floats:
    """`raw` (forecasts by levels) sorted, and shrunk towards the shape of their windows' `own`.

    The levels nearest 5%, 50% and 95% give the centre and each side's width, and are only sorted,
    as are any beyond them. The reference spaces those in between as `own` does. Of a root mean
    square departure D from it, at most P is plausible, so a share min(1, P^2 / D^2) is kept.
    """
    ordered = np.sort(raw, axis=1)
    reference = ordered.copy()
    anchors = sorted({int(np.abs(levels - anchor).argmin()) for anchor in _ANCHORS})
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
