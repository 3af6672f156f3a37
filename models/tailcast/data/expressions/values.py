"""The series that an expression computes with, and how they line up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from tailcast.data.calendars import (
    LONGEST_CLOSURE_WEEKS,
    Frequency,
    from_ordinals,
    labels,
    ordinals,
)
from tailcast.data.dataset import Dataset
from tailcast.data.expressions.dimensions import UNKNOWN, Dimension
from tailcast.errors import InputError
from tailcast.numerics.arrays import Bools, Floats, Ints


class PeriodError(InputError):
    """A fault in some periods of a series."""

    def __init__(self, message: str, frequency: Frequency, periods: Ints) -> None:
        super().__init__(message)
        self.frequency, self.periods = frequency, periods


@dataclass(frozen=True, eq=False)
class Dated:
    """Values by period ordinal. Only a closed market's days or weeks are skipped."""

    frequency: Frequency
    periods: Ints
    values: Floats
    known_through: int = 0
    """For daily data, the day up to which no row is still to come."""
    transform_code: int | None = None
    dimension: Dimension = UNKNOWN

    def at(self, periods: Ints, values: Floats) -> "Dated":
        """Other rows in the same unit."""
        if self.frequency == "daily":
            present = ~np.isnan(values)
            periods, values = periods[present], values[present]
        return Dated(self.frequency, periods, values, self.known_through, None, self.dimension)

    def holding(self, values: Floats) -> "Dated":
        """Other values in the same periods."""
        return self.at(self.periods, values)

    def without(self, unwanted: Bools) -> "Dated":
        """With those values missing."""
        kept = self.holding(np.where(unwanted, np.nan, self.values))
        return replace(kept, transform_code=self.transform_code)

    def trimmed(self) -> "Dated":
        """From its first value to its last."""
        present = np.flatnonzero(~np.isnan(self.values))
        span = slice(present[0], present[-1] + 1) if len(present) else slice(0)
        return self.at(self.periods[span], self.values[span])

    def refuse(self, faulty: Bools, message: str) -> None:
        """Raise `message`, with {when} naming the faulty periods, if there are any."""
        if count := int(faulty.sum()):
            first = labels(from_ordinals(self.periods[faulty][:1], self.frequency))[0]
            more = f" and {count - 1} more" if count > 1 else ""
            text = message.format(when=first + more)
            raise PeriodError(text, self.frequency, self.periods[faulty])

    def to_series(self) -> pd.Series:
        """Trimmed, with its unit in `attrs` if that is known."""
        kept = self.trimmed()
        index = from_ordinals(kept.periods, self.frequency, "period")
        series = pd.Series(kept.values, index, copy=True)
        if self.frequency == "daily":
            series.attrs["known_through"] = self.known_through
        if unit := self.dimension.unit:
            series.attrs["unit"] = unit
        return series


Operand = Dated | float


def on_calendar(frequency: Frequency, periods: Ints, values: Floats) -> Dated:
    """Spread sorted rows over a complete calendar, with NaN between them."""
    if not len(periods) or periods[-1] - periods[0] < len(periods):
        return Dated(frequency, periods, values)
    calendar = np.arange(periods[0], periods[-1] + 1)
    spread = np.full(len(calendar), np.nan)
    spread[periods - periods[0]] = values
    return Dated(frequency, calendar, spread)


def _open_weeks(dataset: Dataset, calendar: Ints) -> Bools:
    """A week or two in which no column has a value is a closure, not a gap."""
    weeks = ordinals(dataset.frame.index)[~np.isnan(dataset.frame.to_numpy(np.float64)).all(axis=1)]
    following = np.searchsorted(weeks, calendar).clip(max=len(weeks) - 1)
    pause = weeks[following] - weeks[np.maximum(following - 1, 0)] - 1
    is_open: Bools = (weeks[following] <= calendar) | (pause < 1) | (pause > LONGEST_CLOSURE_WEEKS)
    return is_open


def from_column(dataset: Dataset, column: str) -> Dated:
    """The column with its unit and transform code."""
    periods = ordinals(dataset.frame.index)
    values = dataset.frame[column].to_numpy(np.float64)
    present, through = ~np.isnan(values), 0
    if not present.any():
        raise InputError(f"The column {column} is empty.")
    if dataset.frequency == "daily":
        through = int(periods[present][-1])
        # The promise is about rows, so it does not cover a column that stops before the others.
        if dataset.complete_through and dataset.frame[periods > through].isna().all(axis=None):
            through = max(through, pd.Period(dataset.complete_through, "D").ordinal)
        periods, values = periods[present], values[present]
    else:
        spread = on_calendar(dataset.frequency, periods, values)
        periods, values = spread.periods, spread.values
    if dataset.frequency == "weekly" and np.isnan(values).any():
        is_open = _open_weeks(dataset, periods)
        periods, values = periods[is_open], values[is_open]
    code, dimension = dataset.note(column).transform_code, Dimension.of(dataset.unit(column))
    return Dated(dataset.frequency, periods, values, through, code, dimension)


def shared_frequency(series: Sequence[Dated]) -> Frequency:
    """The one frequency of series that meet, or a refusal."""
    first, *others = dict.fromkeys(one.frequency for one in series)
    if others:
        raise InputError(
            f"This mixes {first} and {others[0]} data. Convert the finer one with "
            'monthly(x, "last") or quarterly(x, "mean").'
        )
    return first


def elementwise(operation: Callable[..., Floats], fault: str, *operands: Operand) -> Operand:
    """Apply `operation` on the periods in common. A result that is not finite is refused."""
    series = [operand for operand in operands if isinstance(operand, Dated)]
    if not series:
        result = float(operation(*map(np.float64, operands)))  # type: ignore[arg-type]
        if not np.isfinite(result):
            raise InputError(fault.format(when="these numbers"))
        return result
    frequency = shared_frequency(series)
    periods = reduce(_in_common, (one.periods for one in series))
    columns = [_values_in(periods, one) if isinstance(one, Dated) else one for one in operands]
    missing = reduce(np.logical_or, map(np.isnan, columns), np.zeros(len(periods), np.bool_))
    values = np.where(missing, np.nan, operation(*columns))
    joined = Dated(frequency, periods, values, min(one.known_through for one in series))
    joined.refuse(~np.isfinite(values) & ~missing, fault)
    return joined


def _in_common(left: Ints, right: Ints) -> Ints:
    if np.array_equal(left, right):
        return left
    return np.intersect1d(left, right, assume_unique=True)


def _values_in(shared: Ints, x: Dated) -> Floats:
    return x.values if len(shared) == len(x.periods) else x.values[x.periods.searchsorted(shared)]
