"""Refusals that can be decided from the data without fitting."""

from collections.abc import Sequence

import numpy as np

from tailcast.data.calendars import PERIODS_PER_YEAR, Frequency
from tailcast.data.units import UNIT_SCALES, Unit
from tailcast.errors import InputError
from tailcast.numerics.arrays import Floats
from tailcast.numerics.regression import autocorrelation

# Squares and fourth powers of anything outside this range leave floating point.
_SMALLEST, _LARGEST = 1e-60, 1e60


def require_variation(name: str, values: Floats) -> None:
    size = np.abs(values).max()
    if size > 0 and not _SMALLEST < size < _LARGEST:
        raise InputError(f"{name} has values of size {size:.0e}. Rescale it in its expression.")
    if np.ptp(values) <= 1e-12 * size:
        raise InputError(f"{name} is constant over the sample. Remove it or widen the sample.")


def require_returns(name: str, values: Floats) -> None:
    """Refuse a constant, and a series that behaves like a price level."""
    require_variation(name, values)
    if len(values) < 12:
        return
    smooth_and_positive = values.min() > 0 and np.diff(values).std() < 0.5 * values.mean()
    if smooth_and_positive or autocorrelation(values) > 0.97:
        raise InputError(
            f"{name} looks like a price or other level, not a return: it runs from "
            f"{values.min():.4g} to {values.max():.4g} and changes little from one period to "
            "the next. Use returns(x) or logdiff(x) for a price, or x - 1 for a gross return."
        )


def require_unit(name: str, values: Floats, unit: Unit, frequency: Frequency) -> None:
    """Refuse returns that contradict `unit`. Call it only where they are compounded or valued."""
    decimals = values / UNIT_SCALES[unit]
    yearly_volatility = decimals.std() * np.sqrt(PERIODS_PER_YEAR[frequency])
    if unit == "decimal" and (decimals.min() < -1 or yearly_volatility > 2.5):
        other = "percent"
    elif unit == "percent" and yearly_volatility < 0.008:
        other = "decimal"
    else:
        return
    raise InputError(
        f'{name} does not look like returns in the unit "{unit}": they would have a volatility '
        f"of {yearly_volatility:.2%} a year and a worst period of {decimals.min():.2%}. "
        f'Set "unit": "{other}", or rescale the expression.'
    )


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
