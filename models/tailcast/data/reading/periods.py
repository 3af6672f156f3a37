"""Put dated rows on a calendar, one row to a period."""

from collections.abc import Callable

import numpy as np

from tailcast.data.calendars import PANDAS_CODES, Frequency, from_ordinals, ordinals
from tailcast.data.reading.dates import Dates
from tailcast.errors import InputError
from tailcast.numerics.arrays import Floats, Ints

# The days between rows, allowing for holidays and for months of different length.
_SPACINGS: dict[Frequency, range] = {
    "daily": range(1, 5),
    "weekly": range(5, 11),
    "monthly": range(20, 80),
    "quarterly": range(80, 136),
}
_POSSIBLE: dict[str, tuple[Frequency, ...]] = {
    "day": ("daily", "weekly", "monthly", "quarterly"),
    "month": ("monthly", "quarterly"),
    "quarter": ("quarterly",),
}


def periods_holding(days: Ints, frequency: Frequency) -> Ints:
    return ordinals(from_ordinals(days, "daily").asfreq(PANDAS_CODES[frequency]))


def infer_frequency(dates: Dates, expected: Frequency | None) -> Frequency:
    """The frequency that the spacing of the rows shows.

    A few scattered rows fit any finer calendar too, so they take the `expected` one: that of the
    dataset they are added to.
    """
    possible = _POSSIBLE[dates.resolution]
    days = np.sort(dates.days)
    gaps = np.diff(days)
    gaps = np.sort(gaps[gaps > 0])
    if not len(gaps) or len(possible) == 1:
        day = from_ordinals(days[:1], "daily")
        at_edge = day.day[0] in (1, day.days_in_month[0]) and "monthly" in possible
        return expected if expected in possible else "monthly" if at_edge else possible[0]
    # Missing rows widen some gaps, so a low one shows the frequency, unless it is a stray row's.
    is_stray = len(gaps) >= 3 and gaps[0] < _SPACINGS["monthly"].start
    for spacing in gaps[[max((len(gaps) - 1) // 4, int(is_stray)), len(gaps) // 2]].tolist():
        if found := next((f for f in possible if spacing in _SPACINGS[f]), None):
            break
    is_regular = found and len(gaps) >= 3 and gaps[-1] in _SPACINGS[found]
    if expected in possible and spacing >= _SPACINGS[expected].start and not is_regular:
        return expected
    if found is None:
        if dates.resolution == "month" and spacing < 360:
            return "monthly"
        raise InputError(
            f"The rows are about {spacing} days apart. A dataset is daily, weekly, monthly or "
            "quarterly. If these are months or quarters, write them as 2024-01 or 2024Q1."
        )
    return found


def merge_repeats(
    keys: Ints, values: Floats, conflict: Callable[[int, int, int], str]
) -> tuple[Ints, Floats]:
    """Sort the values, held column by row, by key, and merge repeats that agree.

    `conflict` words the refusal for two positions and a column.
    """
    if (np.diff(keys) > 0).all():
        return keys, values
    order = np.argsort(keys, kind="stable")
    values = values[:, order]
    distinct, starts = np.unique(keys[order], return_index=True)
    if len(distinct) == len(keys):
        return distinct, values
    lowest, highest = (f.reduceat(values, starts, axis=1) for f in (np.fmin, np.fmax))
    if (differs := lowest < highest).any():
        group = int(differs.any(axis=0).argmax())
        column = int(differs[:, group].argmax())
        members = np.flatnonzero(keys[order] == distinct[group])
        ends = [np.nanargmin(values[column, members]), np.nanargmax(values[column, members])]
        first, second = sorted(order[members[ends]].tolist())
        raise InputError(conflict(first, second, column))
    return distinct, lowest
