"""Quantile regressions on windows of data in their own units."""

import numpy as np

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.quantiles.vertex_kernels import (
    FREE,
    Workspace,
    descent_rate,
    dot,
    inner_kernel,
    minimise,
    outer_kernel,
    pose,
    vertex_coefficient,
    workspace,
)

UNFINISHED = -1
_CLEAR = 1e-7

# Kernels pass constants as NumPy scalars, since numba compiles a callee anew for each literal.
Flag = bool | np.bool_


@inner_kernel
def standardise(source: Floats, centred: Flag, column: Floats) -> tuple[float, float]:
    """Write `source` with a root mean square of 1, or zeros; return its centre and scale."""
    n = len(column)
    centre = 0.0
    if centred:
        for i in range(n):
            centre += source[i]
        centre /= n
    for i in range(n):
        column[i] = source[i] - centre
    scale = np.sqrt(dot(column, column) / n)
    varies = scale > 1e-12 * abs(centre)
    factor = 1 / scale if varies else 0.0
    for i in range(n):
        column[i] *= factor
    return centre, scale if varies else 1.0


@inner_kernel
def _clearly_unique(basis: Ints, work: Workspace) -> bool:
    """Whether the vertex is best by more than rounding, so that every path must end on it."""
    residuals, exact = work.residuals, 0
    for i in range(len(residuals)):
        exact += abs(residuals[i]) < _CLEAR
    for k in range(len(basis)):
        if basis[k] < 0 or descent_rate(k, basis, work) > -_CLEAR:
            return False
    return exact == len(basis)


@inner_kernel
def _sort_rows(basis: Ints) -> None:
    for k in range(len(basis)):
        for j in range(k):
            if 0 <= basis[k] < basis[j]:
                basis[j], basis[k] = basis[k], basis[j]


@inner_kernel
def minimise_from_guess(
    columns: Floats, guess: Ints, start: int, basis: Ints, work: Workspace
) -> bool:
    """As `minimise`, but it first tries `guess`, another window's basis, and then updates that.

    A guess numbers its rows from 0 where the window numbers them from `start`. Its outcome is kept
    only where `basis` must lead there too, and the vertex is computed afresh with its rows in
    order, so no bit depends on the guess.
    """
    p, n, trial = len(basis), len(work.residuals), work.trial
    found = is_fresh = False
    if guess[0] >= 0:
        for k in range(p):
            row = guess[k] - start
            trial[k] = FREE if guess[k] < 0 else row if 0 <= row < n else row % n
        found = is_fresh = minimise(columns, trial, work) and _clearly_unique(trial, work)
    if found:
        for k in range(p):
            basis[k] = trial[k]
            is_fresh &= trial[k] + start == guess[k]
    elif not minimise(columns, basis, work):
        return False
    _sort_rows(basis)
    for k in range(p):
        guess[k] = basis[k] + start if basis[k] >= 0 else FREE
    return is_fresh or minimise(columns, basis, work)


@inner_kernel
def restore_units(
    target: Floats, scale: float, units: Floats, basis: Ints, inverse: Floats, out: Floats
) -> int:
    """Write the coefficients of the columns as given; `units` has each one's centre and scale.

    Returns the position, from 1, of the first column that was left out, or 0.
    """
    left_out = 0
    for j in range(len(basis)):
        out[j] = vertex_coefficient(j, target, basis, inverse) * scale / units[j, 1]
        out[0] -= out[j] * units[j, 0]
        if basis[j] < 0 and not left_out:
            left_out = j + 1
    return left_out


@outer_kernel
def standard_window(
    source: Floats, intercept: Flag, start: int | np.int64, stop: int
) -> tuple[Floats, Floats]:
    """A window's standardised columns, and the centre and scale of each."""
    columns, units = np.empty((len(source), stop - start)), np.empty((len(source), 2))
    for j in range(len(source)):
        units[j, 0], units[j, 1] = standardise(
            source[j][start:stop], intercept and j > 0, columns[j]
        )
    return columns, units


@outer_kernel
def fit_windows(
    source: Floats, intercept: bool, target: Floats, starts: Ints, stops: Ints, levels: Floats
) -> tuple[Floats, Ints]:
    """Coefficients (windows, levels, columns) and statuses (windows, levels).

    With `intercept`, the first column is all ones. A status is `UNFINISHED` or as `restore_units`
    returns it. No bit depends on which windows came before.
    """
    p = len(source)
    coefficients = np.empty((len(starts), len(levels), p))
    statuses = np.empty((len(starts), len(levels)), np.int64)
    guesses, basis = np.full((len(levels), p), FREE), np.empty(p, np.int64)
    for w in range(len(starts)):
        n = stops[w] - starts[w]
        columns, units = standard_window(source, intercept, starts[w], stops[w])
        scaled, work = np.empty(n), workspace(p, n)
        _, scale = standardise(target[starts[w] : stops[w]], np.bool_(False), scaled)
        for a in range(len(levels)):
            pose(scaled, levels[a], work)
            for k in range(p):
                basis[k] = FREE
            done = minimise_from_guess(columns, guesses[a], starts[w], basis, work)
            left_out = restore_units(scaled, scale, units, basis, work.inverse, coefficients[w, a])
            statuses[w, a] = left_out if done else UNFINISHED
    return coefficients, statuses
