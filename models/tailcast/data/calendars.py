"""Frequencies, period labels and stepping through a calendar."""

import datetime as dt
import re
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from tailcast.errors import InputError
from tailcast.numerics.arrays import Ints

Frequency = Literal["daily", "weekly", "monthly", "quarterly"]

# Weeks run Monday to Sunday, so rows dated by either end of a trading week share a period.
PANDAS_CODES: dict[Frequency, str] = {
    "daily": "D",
    "weekly": "W-SUN",
    "monthly": "M",
    "quarterly": "Q-DEC",
}
PERIODS_PER_YEAR: dict[Frequency, int] = {
    "daily": 252,
    "weekly": 52,
    "monthly": 12,
    "quarterly": 4,
}
LONGEST_CLOSURE_DAYS, LONGEST_CLOSURE_WEEKS = 45, 2
FIRST_YEAR, LAST_YEAR = 1000, 9000
PERIOD_PATTERN = r"^[12][0-9]{3}(Q[1-4]|-(0[1-9]|1[0-2])(-(0[1-9]|[12][0-9]|3[01]))?)?$"

_FREQUENCIES = {code: name for name, code in PANDAS_CODES.items()}
_DTYPES = {name: pd.PeriodDtype(code) for name, code in PANDAS_CODES.items()}


def frequency_of(periods: pd.Index | pd.Period) -> Frequency:
    """The name of a calendar's frequency."""
    return _FREQUENCIES[periods.freqstr]  # type: ignore[union-attr]


def periods_of(data: pd.Series | pd.DataFrame) -> pd.PeriodIndex:
    """The index of a series or frame on a calendar, with its precise type."""
    assert isinstance(data.index, pd.PeriodIndex)
    return data.index


def ordinals(periods: pd.Index) -> Ints:
    """Periods counted from the one that holds 1970-01-01."""
    counts: Ints = periods.asi8  # type: ignore[attr-defined]
    return counts


def from_ordinals(counts: Ints, frequency: Frequency, name: str | None = None) -> pd.PeriodIndex:
    """The periods that `ordinals` counts so."""
    periods = pd.arrays.PeriodArray(np.asarray(counts, dtype=np.int64), dtype=_DTYPES[frequency])
    return pd.PeriodIndex(periods, name=name)


def last_days(periods: pd.PeriodIndex) -> list[str]:
    """Each period's last day as an ISO date."""
    days = ordinals(periods.asfreq("D", how="E")).astype("datetime64[D]")
    dates: list[str] = np.datetime_as_string(days).tolist()
    return dates


def labels(periods: pd.PeriodIndex) -> list[str]:
    """`2008-10`, `2008Q4`, or the last day for days and weeks."""
    dates = last_days(periods)
    match frequency_of(periods):
        case "monthly":
            return [date[:7] for date in dates]
        case "quarterly":
            return [f"{date[:4]}Q{int(date[5:7]) // 3}" for date in dates]
        case _:
            return dates


def label(period: pd.Period) -> str:
    """One period's entry in `labels`."""
    return last_day(period) if frequency_of(period) == "weekly" else str(period)


def last_day(period: pd.Period) -> str:
    """The period's last day as an ISO date."""
    return str(period.asfreq("D", how="end"))


def first_unended(day: dt.date, frequency: Frequency) -> int:
    """The ordinal of the first period whose last weekday is still to come on that day."""
    period = pd.Period(day, PANDAS_CODES[frequency])
    last_weekday = np.busday_offset(last_day(period), 0, roll="backward")
    return period.ordinal + int(np.datetime64(day) >= last_weekday)


def labelled_frequency(texts: pd.Series) -> Frequency:
    """The frequency of a column of `labels`. Days that are all Sundays are weeks."""
    if "Q" in texts.iloc[0]:
        return "quarterly"
    if len(texts.iloc[0]) == len("2008-10"):
        return "monthly"
    return "weekly" if (pd.DatetimeIndex(texts.unique()).day_of_week == 6).all() else "daily"


def parse_labels(texts: pd.Series, frequency: Frequency) -> Ints:
    """The ordinals of a column of `labels`, each distinct one parsed once."""
    positions, distinct = pd.factorize(texts)
    days = [f"{t[:4]}-{3 * int(t[5]):02}" if "Q" in t else t for t in distinct.tolist()]
    index = pd.DatetimeIndex(np.array(days, "datetime64[D]"))
    return ordinals(index.to_period(PANDAS_CODES[frequency]))[positions]


@lru_cache(maxsize=256)
def parse_period(text: str, frequency: Frequency, edge: Literal["start", "end"]) -> pd.Period:
    """The period at `frequency` that holds the first or last day of a quarter, month or day."""
    try:
        if not re.fullmatch(PERIOD_PATTERN, text):
            raise ValueError(text)
        return pd.Period(text).asfreq(PANDAS_CODES[frequency], how=edge)
    except ValueError:
        raise InputError(
            f"{text!r} is not a period. Write it as 2008-10, 2008Q4 or 2008-10-15."
        ) from None


def step_ahead(rows: pd.PeriodIndex, origins: Ints, horizon: int | Ints) -> Ints:
    """The ordinal of the period `horizon` after each origin.

    Daily and weekly data count their own `rows`, which lack a closed market's. Past the last row
    daily data count weekdays, or every day if the latest rows hold a Sunday.
    """
    if frequency_of(rows) not in ("daily", "weekly"):
        return origins + horizon
    days = ordinals(rows)
    wanted = np.searchsorted(days, origins, side="right") - 1 + horizon
    beyond = np.maximum(wanted - (len(days) - 1), 0)
    if frequency_of(rows) == "weekly":
        is_outside = (origins < days[0]) | (origins > days[-1])
        return np.where(is_outside, origins + horizon, days[wanted - beyond] + beyond)
    week = "1111111" if (rows[-14:].day_of_week == 6).any() else "1111100"
    last = days[-1:].astype("datetime64[D]")
    projected = np.busday_offset(last, beyond, roll="backward", weekmask=week).astype(np.int64)
    return np.where(beyond > 0, projected, days[wanted - beyond])
