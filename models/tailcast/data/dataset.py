"""A named table at one frequency, with what is known about its columns."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tailcast.data.calendars import PANDAS_CODES, Frequency, frequency_of, last_day
from tailcast.errors import InputError


@dataclass(frozen=True)
class ColumnNote:
    """Facts about a column that its values do not show."""

    source_name: str | None = None
    formula: str | None = None
    transform_code: int | None = None
    release_lag: int = 0
    full_sample_estimate: bool = False
    averaged_price: bool = False
    dated_ahead: bool = False
    """Each value is dated by the period that it forecasts, one after it was made."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Float columns on a sorted, unique `PeriodIndex`.

    `release_lags` are the user's, and override the publisher's usual lag in `notes`.
    `complete_through` says that daily data lack no row up to that day. `as_of` is the day on
    which the table was published, if known.
    """

    frame: pd.DataFrame
    notes: Mapping[str, ColumnNote] = field(default_factory=dict)
    release_lags: Mapping[str, int] = field(default_factory=dict)
    complete_through: dt.date | None = None
    as_of: dt.date | None = None

    def __post_init__(self) -> None:
        if getattr(self.frame.index, "freqstr", None) not in PANDAS_CODES.values():
            raise InputError(
                f"A Dataset needs a PeriodIndex of {', '.join(PANDAS_CODES.values())}. Pass the "
                "DataFrame itself to have its dates read."
            )

    @property
    def frequency(self) -> Frequency:
        return frequency_of(self.frame.index)

    @property
    def ends_unfinished(self) -> bool:
        """Whether the last row is for a week, month or quarter that was still under way."""
        if self.as_of is None or self.frequency == "daily":
            return False
        last = self.frame.index[-1]
        last_weekday = np.busday_offset(last_day(last), 0, roll="backward")
        known = max(self.as_of, self.complete_through or self.as_of)
        return bool(
            last == pd.Period(self.as_of, last.freq) and np.datetime64(known) < last_weekday
        )

    def note(self, column: str) -> ColumnNote:
        return self.notes.get(column, ColumnNote())

    def release_lag(self, column: str) -> int:
        return self.release_lags.get(column, self.note(column).release_lag)
