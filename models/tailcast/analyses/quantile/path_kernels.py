"""The dynamic quantile model's recursion, and the discounted sums that it unrolls into."""

import numpy as np

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel_with
from tailcast.numerics.quantiles.vertex_kernels import Workspace, dot, inner_kernel, outer_kernel

_ordered_kernel = kernel_with(fastmath={"contract"}, _nrt=False, forceinline=False)
_STRIDE = 64


@_ordered_kernel
def _accumulate(values: Floats, p: float, sums: Floats) -> None:
    """sum(t) = value(t) + p sum(t-1), in fours that each wait only for the last four's total."""
    n, total, p2 = len(values), 0.0, p * p
    for block in range(n // 4):
        t = 4 * block
        a = values[t]
        b = values[t + 1] + p * a
        c = values[t + 2] + p * b
        d = values[t + 3] + p * c
        sums[t], sums[t + 1], sums[t + 2] = a + p * total, b + p2 * total, c + p2 * p * total
        sums[t + 3] = total = d + p2 * p2 * total
    for t in range(n - n % 4, n):
        sums[t] = total = values[t] + p * total


@_ordered_kernel
def filter_design(columns: Floats, persistence: float, filtered: Floats) -> None:
    """Write `filter_columns` of columns whose first is all ones."""
    ones, n = filtered[0], columns.shape[1]
    _accumulate(columns[0][:_STRIDE], persistence, ones)
    if n > _STRIDE:
        # A geometric series repeats itself, so its rows need not wait for each other.
        head, decay = ones[_STRIDE - 1], persistence**_STRIDE
        for t in range(n - _STRIDE):
            ones[t + _STRIDE] = head + decay * ones[t]
    for j in range(1, len(columns)):
        _accumulate(columns[j], persistence, filtered[j])


@inner_kernel
def profile_slope(work: Workspace, p: float) -> float:
    """The solved loss's derivative in the persistence p, by the envelope theorem.

    It is minus the duals' product with the discounted sum of the fit's past. Within blocks of four
    rows that vectorises, and only the blocks' totals wait for each other.
    """
    duals, response, residuals = work.duals, work.response, work.residuals
    n, rise = len(duals), 0.0
    totals, weights = work.edge[: n // 4], work.distances[: n // 4]
    for block in range(n // 4):
        t = 4 * block
        a = response[t] - residuals[t]
        b = response[t + 1] - residuals[t + 1] + p * a
        c = response[t + 2] - residuals[t + 2] + p * b
        w, x, y, z = duals[t], duals[t + 1], duals[t + 2], duals[t + 3]
        totals[block] = response[t + 3] - residuals[t + 3] + p * c
        weights[block] = w + p * (x + p * (y + p * z))
        rise += x * a + y * b + z * c
    _accumulate(totals, p * p * p * p, totals)
    rise += dot(weights[1:], totals)
    past = totals[-1]
    for t in range(n - n % 4, n):
        rise += duals[t] * past
        past = response[t] - residuals[t] + p * past
    return -rise


@outer_kernel
def filter_columns(columns: Floats, persistence: float) -> Floats:
    """Each column's sum of its own past, discounted by `persistence` a period."""
    filtered = np.empty_like(columns)
    for j in range(len(columns)):
        _accumulate(columns[j], persistence, filtered[j])
    return filtered


@kernel_with(fastmath=False, _nrt=False, forceinline=True)
def next_quantile(
    source: Floats, row: int, coefficients: Floats, persistence: float, last: float
) -> float:
    """The model's equation, in strict arithmetic so that every caller gets the same bits."""
    drive = 0.0
    for j in range(len(coefficients)):
        drive += coefficients[j] * source[j, row]
    return drive + persistence * last


@outer_kernel
def quantiles_at(
    source: Floats,
    coefficients: Floats,
    persistences: Floats,
    initials: Floats,
    starts: Ints,
    windows: Ints,
    rows: Ints,
) -> Floats:
    """Ascending `rows` by levels, each run from the start of its entry in `windows`."""
    values = np.empty((len(rows), persistences.shape[1]))
    for a in range(persistences.shape[1]):
        t, quantile = 0, 0.0
        for step in range(len(rows)):
            w = windows[step]
            fitted, persistence = coefficients[w, a], persistences[w, a]
            if persistence == 0:
                t, quantile = rows[step], 0.0
            elif step == 0 or w != windows[step - 1]:
                t, quantile = starts[w], initials[w, a]
            while t <= rows[step]:
                quantile = next_quantile(source, t, fitted, persistence, quantile)
                t += 1
            values[step, a] = quantile
    return values
