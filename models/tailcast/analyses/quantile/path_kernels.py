"""The dynamic quantile model's recursion, and the discounted sums that it unrolls into."""

import numpy as np

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel_with
from tailcast.numerics.quantiles.vertex_kernels import outer_kernel

_ordered_kernel = kernel_with(fastmath={"contract"}, _nrt=False, forceinline=False)
_STRIDE = 64


@kernel_with(fastmath={"contract"}, _nrt=False, forceinline=True)
def _four_sums(
    a: float, b: float, c: float, d: float, p: float, last: float
) -> tuple[float, float, float, float]:
    """The next four of sum(t) = value(t) + p sum(t-1). Each waits for `last` alone."""
    b += p * a
    c += p * b
    d += p * c
    p2 = p * p
    return a + p * last, b + p2 * last, c + p2 * p * last, d + p2 * p2 * last


@_ordered_kernel
def _accumulate(values: Floats, persistence: float, sums: Floats) -> None:
    n, total = len(values), 0.0
    for block in range(n // 4):
        t = 4 * block
        sums[t], sums[t + 1], sums[t + 2], total = _four_sums(
            values[t], values[t + 1], values[t + 2], values[t + 3], persistence, total
        )
        sums[t + 3] = total
    for t in range(n - n % 4, n):
        total = values[t] + persistence * total
        sums[t] = total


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


@_ordered_kernel
def profile_slope(duals: Floats, response: Floats, residuals: Floats, persistence: float) -> float:
    """A minimised loss's derivative in the persistence, by the envelope theorem.

    The fit's own derivative is the discounted sum of its past.
    """
    n, past, slope = len(duals), 0.0, 0.0
    for block in range(n // 4):
        t = 4 * block
        a, b = response[t] - residuals[t], response[t + 1] - residuals[t + 1]
        c, d = response[t + 2] - residuals[t + 2], response[t + 3] - residuals[t + 3]
        a, b, c, d = _four_sums(a, b, c, d, persistence, past)
        slope -= duals[t] * past + duals[t + 1] * a + duals[t + 2] * b + duals[t + 3] * c
        past = d
    for t in range(n - n % 4, n):
        slope -= duals[t] * past
        past = response[t] - residuals[t] + persistence * past
    return slope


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
