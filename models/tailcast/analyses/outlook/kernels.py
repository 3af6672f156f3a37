"""Discounted running sums. Rows are summed in order, so later data change no bit."""

import math

import numpy as np

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel


@kernel
def discounted_totals(outcomes: Floats, decay: float, size: int, counting: bool) -> Floats:
    """Row t sums each column's finite outcomes before t, or counts them; the last `size` only,
    unless that is 0.
    """
    rows, columns = outcomes.shape
    totals = np.zeros((rows + 1, columns))
    for row in range(rows):
        for column in range(columns):
            value = outcomes[row, column]
            added = (1.0 if counting else value) if math.isfinite(value) else 0.0
            totals[row + 1, column] = decay * totals[row, column] + added
    if size:
        faded = decay ** float(size)
        for row in range(rows, size - 1, -1):
            for column in range(columns):
                totals[row, column] -= faded * totals[row - size, column]
    return totals


@kernel
def discounted_means(outcomes: Floats, decay: float, size: int) -> Floats:
    """As `discounted_totals`; NaN where nothing is remembered."""
    means = discounted_totals(outcomes, decay, size, False)
    weights = discounted_totals(outcomes, decay, size, True)
    for row in range(len(means)):
        for column in range(means.shape[1]):
            weight = weights[row, column]
            means[row, column] = means[row, column] / weight if weight > 1e-9 else np.nan
    return means


@kernel
def _add_between(totals: Floats, table: Floats, position: float, weight: float) -> None:
    if math.isfinite(position):
        below = int(position)
        beyond = position - below
        for cell in range(len(totals)):
            totals[cell] += weight * (
                (1 - beyond) * table[below, cell] + beyond * table[below + 1, cell]
            )


@kernel
def discounted_lookups(
    table: Floats, positions: Floats, decay: float, size: int, stops: Ints
) -> Floats:
    """`discounted_totals` of the table's rows at fractional positions, for ascending stops only."""
    found, totals, row = np.empty((len(stops), table.shape[1])), np.zeros(table.shape[1]), 0
    faded = decay ** float(size)
    for step in range(len(stops)):
        while row < stops[step]:
            for cell in range(len(totals)):
                totals[cell] *= decay
            _add_between(totals, table, positions[row], 1.0)
            if size and row >= size:
                _add_between(totals, table, positions[row - size], -faded)
            row += 1
        for cell in range(len(totals)):
            found[step, cell] = totals[cell]
    return found
