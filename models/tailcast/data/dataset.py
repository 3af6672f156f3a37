"""A named table at one frequency, with what is known about its columns."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from tailcast.data.calendars import Frequency, frequency_of


@dataclass(frozen=True)
class ColumnNote:
    """Facts about a column that its values do not show."""

    source_name: str | None = None
    formula: str | None = None
    transform_code: int | None = None
    release_lag: int = 0
    full_sample_estimate: bool = False
    averaged_price: bool = False


@dataclass(frozen=True, eq=False)
class Dataset:
    """Float columns on a sorted, unique `PeriodIndex`.

    `release_lags` are the user's, and override the publisher's usual lag in `notes`.
    `complete_through` says that daily data lack no row up to that day.
    """

    frame: pd.DataFrame
    notes: Mapping[str, ColumnNote] = field(default_factory=dict)
    release_lags: Mapping[str, int] = field(default_factory=dict)
    complete_through: dt.date | None = None

    @property
    def frequency(self) -> Frequency:
        return frequency_of(self.frame.index)

    def note(self, column: str) -> ColumnNote:
        return self.notes.get(column, ColumnNote())

    def release_lag(self, column: str) -> int:
        return self.release_lags.get(column, self.note(column).release_lag)
