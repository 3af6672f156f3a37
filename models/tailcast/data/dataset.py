"""A named table at one frequency, with what is known about its columns."""

import datetime as dt
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.data.calendars import (
    PANDAS_CODES,
    Frequency,
    first_unended,
    frequency_of,
    from_ordinals,
    labels,
    ordinals,
    parse_period,
)
from tailcast.data.names import suggestion
from tailcast.data.units import ColumnUnit
from tailcast.errors import InputError

_NEVER = 2**40
_CLOSING = ("daily", "weekly")


@dataclass(frozen=True)
class ColumnNote:
    """Facts about a column beside its values."""

    source_name: str | None = None
    formula: str | None = None
    transform_code: int | None = None
    release_lag: int = 0
    full_sample_estimate: bool = False
    averaged_price: bool = False
    dated_ahead: bool = False
    """Each value is dated by the period that it forecasts, one after it was made."""
    unit: ColumnUnit | None = None
    first: str | None = None
    last: str | None = None
    unfinished: str | None = None
    """The first period whose value dates from before it ended. From there on none is modelled."""


_NO_NOTE = ColumnNote()


class Release(NamedTuple):
    """One vintage in a publication history. Its table is made only when it is asked for."""

    at: dt.datetime
    read: Callable[[Collection[str] | None], "Dataset"]
    """It may leave out all but the columns given."""


def start_of(day: dt.date) -> dt.datetime:
    """When something that is dated only by its day counts as published."""
    return dt.datetime.combine(day, dt.time.min, dt.UTC)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Float columns on a sorted, unique `PeriodIndex`.

    `release_lags` and `units` are the user's, and override those in `notes`. `complete_through`
    says that the data are whole and final up to that day. `as_of` is the day on which the table
    was published, if known. `history` holds its vintages in order, this one last, if it is known
    when they were published.
    """

    frame: pd.DataFrame
    notes: Mapping[str, ColumnNote] = field(default_factory=dict)
    release_lags: Mapping[str, int] = field(default_factory=dict)
    complete_through: dt.date | None = None
    as_of: dt.date | None = None
    units: Mapping[str, ColumnUnit] = field(default_factory=dict)
    history: tuple[Release, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if getattr(self.frame.index, "freqstr", None) not in PANDAS_CODES.values():
            raise InputError(
                f"A Dataset needs a PeriodIndex of {', '.join(PANDAS_CODES.values())}. Pass the "
                "DataFrame itself to have its dates read."
            )

    @cached_property
    def frequency(self) -> Frequency:
        """That of the rows."""
        return frequency_of(self.frame.index)

    def note(self, column: str) -> ColumnNote:
        """The column's note, which is blank if nothing is known."""
        return self.notes.get(column, _NO_NOTE)

    def release_lag(self, column: str) -> int:
        """The lag in force: the user's, or else the publisher's usual one."""
        return self.release_lags.get(column, self.note(column).release_lag)

    def unit(self, column: str) -> ColumnUnit | None:
        """The unit in force: the user's, or else the file's."""
        return self.units.get(column, self.note(column).unit)

    def vintage(self, number: int, columns: Collection[str] | None = None) -> "Dataset":
        """One in `history`, under the user's lags and units, with at least those `columns`."""
        if number == len(self.history) - 1:
            return self
        # Whether a day or week was a closure depends on the other columns.
        table = self.history[number].read(None if self.frequency in _CLOSING else columns)
        return replace(table, release_lags=self.release_lags, units=self.units)

    def vintages_by(self, moment: dt.datetime) -> int:
        """How many in `history` had been published by then."""
        return bisect_right(self.history, moment, key=lambda release: release.at)

    def require_units(self, units: Mapping[str, ColumnUnit], *, from_file: bool) -> None:
        """Refuse a unit for no column, and percent for what the file showed to be decimals."""
        for column, unit in units.items():
            if column not in self.frame:
                advice = suggestion(column, self.frame.columns)
                raise InputError(f"units: there is no column {column!r}. {advice}")
            if from_file and (self.note(column).unit, unit) == ("decimal", "percent"):
                raise InputError(
                    f"units: {column} is known to hold decimals: a cell that shows 1.5% is read as "
                    "0.015. Leave its unit out."
                )

    @cached_property
    def _unended(self) -> tuple[int, int]:
        """The first period that had not ended at publication, and by `complete_through`."""
        return (
            first_unended(self.as_of, self.frequency) if self.as_of else _NEVER,
            first_unended(day, self.frequency) if (day := self.complete_through) else -_NEVER,
        )

    def unfinished_from(self, column: str) -> int:
        """The ordinal from which the column's values, if it has any there, are not final."""
        by_date, promised = self._unended
        if noted := self.note(column).unfinished:
            by_date = min(by_date, parse_period(noted, self.frequency, "end").ordinal)
        return max(by_date, promised)

    def described(self) -> "Dataset":
        """With each column's span, and where it is unfinished, written in its note."""
        rows, present = ordinals(self.frame.index), ~np.isnan(self.frame.to_numpy())
        columns = [str(column) for column in self.frame.columns.tolist()]
        first, last = rows[present.argmax(axis=0)], rows[::-1][present[::-1].argmax(axis=0)]
        unfinished = np.array([self.unfinished_from(column) for column in columns], np.int64)
        periods = from_ordinals(np.r_[first, last, np.minimum(unfinished, last)], self.frequency)
        has_values = present.any(axis=0)
        known = np.r_[has_values, has_values, has_values & (unfinished <= last)]
        spans = np.where(known, np.array(labels(periods), object), None).reshape(3, -1)  # type: ignore[call-overload]
        notes = {
            column: replace(self.note(column), first=start, last=end, unfinished=open_from)
            for column, start, end, open_from in zip(columns, *spans, strict=True)
        }
        return replace(self, notes=notes)


def no_such_dataset(name: str, known: Collection[str]) -> str:
    """What to say of a name that is not among a run's data."""
    advice = suggestion(name, known) or "Upload it, or pass it in data."
    return f"There is no dataset {name!r}. {advice}"
