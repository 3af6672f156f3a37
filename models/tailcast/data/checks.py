"""Refusals that can be decided from the data without fitting."""

from collections.abc import Sequence

import numpy as np

from tailcast.errors import InputError
from tailcast.numerics.arrays import Floats

# Squares and fourth powers of anything outside this range leave floating point.
_SMALLEST, _LARGEST = 1e-60, 1e60


def require_variation(name: str, values: Floats) -> None:
    """Refuse a constant, and values too small or too large to compute with."""
    if len(values) < 2:
        rows = "only one row" if len(values) else "no row"
        raise InputError(f"{name} has {rows} in the sample. Add history or widen the sample.")
    size = np.abs(values).max()
    if size > 0 and not _SMALLEST < size < _LARGEST:
        raise InputError(f"{name} has values of size {size:.0e}. Rescale it in its expression.")
    if np.ptp(values) <= 1e-12 * size:
        raise InputError(f"{name} is constant over the sample. Remove it or widen the sample.")


def require_independent(names: Sequence[str], columns: Floats) -> None:
    """Refuse columns of one linear model that are constant, or collinear given an intercept."""
    for name, column in zip(names, columns.T, strict=True):
        require_variation(name, column)
    if len(names) < 2:
        return
    centred = columns - columns.mean(axis=0)
    standardised = centred / np.linalg.norm(centred, axis=0)
    _, singular_values, directions = np.linalg.svd(standardised, full_matrices=False)
    if singular_values[-1] < 1e-7:
        involved = [n for n, w in zip(names, directions[-1], strict=True) if abs(w) > 1e-4]
        raise InputError(
            f"{', '.join(involved)} are collinear over the sample: one is a linear function of "
            "the rest. Remove one of them."
        )
