"""Zeros that stand in for a series before it began or after its feed died."""

import numpy as np

from tailcast.numerics.arrays import Bools, Floats

_BY_CHANCE = 1e-3
_FEWEST_DISTINCT = 6


def padding(values: Floats) -> Bools:
    """Which values lie in a run of zeros, at either end, that the values between cannot explain.

    A dummy, a dividend and a rate that has come down to zero have no padding.
    """
    padded = np.zeros(len(values), np.bool_)
    present = np.flatnonzero(~np.isnan(values))
    if not len(present) or values[present[[0, -1]]].all():
        return padded
    live = np.flatnonzero(values[present])
    # A new fund has few returns, but unlike a dummy or a signal it repeats none.
    if len(np.unique(values[present[live]])) < np.clip(len(live), 3, _FEWEST_DISTINCT):
        return padded
    between = values[present[live[0] : live[-1] + 1]]
    is_return = between.min() < 0 < between.max() or np.diff(between).std() > between.std()
    share, longest = (len(between) - len(live) + 0.5) / (len(between) + 1), np.diff(live).max() - 1
    for run, nearest in ((present[: live[0]], between), (present[live[-1] + 1 :], between[::-1])):
        is_sudden = is_return or abs(nearest[0]) > 3 * np.abs(np.diff(nearest[:13])).mean()
        is_long = len(run) > max(2 * longest, 1) and share ** len(run) < _BY_CHANCE
        padded[run] = is_sudden and is_long
    return padded
