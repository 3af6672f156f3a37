"""Cut a long series down to what a screen can show, without losing its extremes."""

import numpy as np

from tailcast.numerics.arrays import Floats, Ints

_STRETCHES = 400


def visible(*columns: Floats) -> Ints:
    """Positions to draw: both ends, and each column's lowest and highest in every stretch."""
    length = len(columns[0])
    if length <= 3 * _STRETCHES:
        return np.arange(length)
    width = -(-length // _STRETCHES)
    starts = np.arange(0, length, width)
    kept = [np.array([0, length - 1])]
    for column in columns:
        stretches = np.pad(column, (0, -length % width), mode="edge").reshape(-1, width)
        for sign in (1, -1):
            kept.append(starts + np.nan_to_num(sign * stretches, nan=np.inf).argmin(axis=1))
    return np.unique(np.concatenate(kept))
