"""Means, cross-products and least-squares slopes over many windows of one array."""

import numpy as np

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel

# A regressor that the others explain but for this share of its variance counts as collinear.
_COLLINEAR = 1e-13


@kernel
def window_moments(columns: Floats, starts: Ints, stops: Ints) -> tuple[Floats, Floats]:
    """The means (windows by k) and centred cross-products (windows by k by k) of each window.

    Sums run in row order about the window's first row. A window that extends the one before
    carries on from it, which gives the same bits as starting afresh.
    """
    width = columns.shape[1]
    means = np.empty((len(starts), width))
    products = np.empty((len(starts), width, width))
    shifted, sums, squares = np.empty(width), np.empty(width), np.empty((width, width))
    start = reached = -1
    for window in range(len(starts)):
        if starts[window] != start or stops[window] < reached:
            start = reached = starts[window]
            sums.fill(0.0)
            squares.fill(0.0)
        for row in range(reached, stops[window]):
            for i in range(width):
                shifted[i] = columns[row, i] - columns[start, i]
                sums[i] += shifted[i]
                for j in range(i + 1):
                    squares[i, j] += shifted[i] * shifted[j]
        reached = stops[window]
        for i in range(width):
            offset = sums[i] / (reached - start)
            means[window, i] = columns[start, i] + offset
            for j in range(i + 1):
                products[window, i, j] = products[window, j, i] = squares[i, j] - offset * sums[j]
    return means, products


@kernel
def slopes_from_products(products: Floats) -> Floats:
    """Slopes of the last column on the others, by elimination; NaN where they are collinear."""
    count = products.shape[1] - 1
    slopes = np.empty((len(products), count))
    reduced = products.copy()
    for window in range(len(products)):
        system = reduced[window]
        for pivot in range(count):
            if not system[pivot, pivot] > _COLLINEAR * products[window, pivot, pivot]:
                system[pivot, pivot] = np.nan
            for i in range(pivot + 1, count):
                factor = system[i, pivot] / system[pivot, pivot]
                for j in range(pivot + 1, count + 1):
                    system[i, j] -= factor * system[pivot, j]
        for i in range(count - 1, -1, -1):
            remainder = system[i, count]
            for j in range(i + 1, count):
                remainder -= system[i, j] * slopes[window, j]
            slopes[window, i] = remainder / system[i, i]
    return slopes
