"""Put dated rows on a calendar, one row to a period."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from tailcast.data.calendars import PANDAS_CODES, Frequency, from_ordinals, ordinals
from tailcast.data.reading.dates import Dates
from tailcast.data.reading.options import Edge
from tailcast.data.reading.panels import gaps_within
from tailcast.errors import InputError
from tailcast.numerics.arrays import Bools, Floats, Ints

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
    """The ordinal of the period that each day falls in."""
    return ordinals(from_ordinals(days, "daily").asfreq(PANDAS_CODES[frequency]))


def _spaced_as(dates: Dates, series: Ints | None, expected: Frequency | None) -> Frequency:
    """The frequency that the spacing of the rows shows.

    A few scattered rows fit any finer calendar too, so they take the `expected` one: that of the
    dataset they are added to.
    """
    possible = _POSSIBLE[dates.resolution]
    days = np.sort(dates.days)
    gaps = np.diff(days)
    if series is not None and len(own := gaps_within(series, dates.days)[0]):
        # Series can end their months on different days. Yearly ones show the calendar together.
        gaps = own if 0 < np.median(own) < _SPACINGS["quarterly"].stop else gaps
    gaps = gaps[gaps > 0]
    is_cut_short = len(gaps) >= 3 and gaps[-1] < 0.8 * gaps[:-1].min()
    gaps = np.sort(gaps[:-1] if is_cut_short and series is None and not expected else gaps)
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
        # Such as a portfolio's rebalances. Rows that all fall in one month of the year are annual.
        months = days.astype("M8[D]").astype("M8[M]").astype(np.int64) % 12
        is_occasional = spacing >= _SPACINGS["quarterly"].stop and len(set(months.tolist())) > 2
        if is_occasional or (dates.resolution == "month" and spacing < 360):
            return "monthly"
        annual = ", so they are annual" if 360 <= spacing <= 371 else ""
        raise InputError(
            f"The rows are about {spacing} days apart{annual}. A dataset is daily, weekly, monthly "
            "or quarterly. If these are months or quarters, write them as 2024-01 or 2024Q1."
        )
    return found


def are_rebalances(dates: Dates, values: Floats) -> bool:
    """Whether rows that are a quarter or more apart each add up as a portfolio's weights do.

    They are moments and not periods, so they keep their months.
    """
    days, rows = np.unique(dates.days, return_inverse=True)
    spacing = np.median(np.diff(days)) if len(days) > 1 else 0
    if dates.resolution == "quarter" or spacing < _SPACINGS["quarterly"].start:
        return False
    net, gross = (np.bincount(rows, np.nansum(each, axis=0)) for each in (values, np.abs(values)))
    # Market neutral or fully invested, in decimals or percent, perhaps beside a column of totals.
    is_whole = any((abs(net - whole) <= 0.01 * gross).all() for whole in (0, 1, 2, 100, 200))
    # Much that is quarterly comes to between 50 and 100.
    capitals = (1,) if spacing in _SPACINGS["quarterly"] else (1, 100)
    leaves_cash = any(((net >= 0.5 * one) & (net <= 1.01 * one)).all() for one in capitals)
    # Geared or hedged, they still keep their signs and about their gross size.
    is_steady = gross.min() >= 0.3 and gross.max() <= min(2 * gross.min(), 5)
    is_steady &= not ((values > 0).any(axis=1) & (values < 0).any(axis=1)).any()
    if spacing in _SPACINGS["quarterly"]:
        # Those are weak signs. On quarter ends weights are held rightly as quarterly data too,
        # and publishers date quarters by their first day.
        months = days.astype("M8[D]").astype("M8[M]")
        places = set((months.astype(np.int64) % 3).tolist())
        is_by_first_day = places == {0} and (days == months.astype("M8[D]").astype(np.int64)).all()
        leaves_cash &= places != {2}
        is_steady &= places != {2} and not is_by_first_day
    has_several = np.isfinite(values).sum() > len(days) and gross.all()
    return bool(has_several and (is_whole or leaves_cash or is_steady))


def infer_frequency(
    dates: Dates, is_main: Bools, series: Ints | None, expected: Frequency | None
) -> Frequency:
    """That of the main rows, if the others, such as a dividend's, only lie scattered among them."""
    if series is not None or is_main.all() or not is_main.any():
        return _spaced_as(dates, series, expected)
    with suppress(InputError):
        periods = periods_holding(dates.days, overall := _spaced_as(dates, None, expected))
        if len(np.unique(periods)) > 0.6 * np.ptp(periods):
            return overall
    with suppress(InputError):
        return _spaced_as(dates._replace(days=dates.days[is_main]), None, expected)
    return _spaced_as(dates, None, expected)


def _weekdays_from(edge: Edge, days: Ints, frequency: Frequency) -> Ints:
    """How many weekdays lie between each day and that edge of its period."""
    periods = from_ordinals(periods_holding(days, frequency), frequency)
    dates, edges = (
        d.astype("M8[D]")
        for d in (days, ordinals(periods.asfreq("D", how="S" if edge == "start" else "E")))
    )
    span = (edges, dates) if edge == "start" else (dates + 1, edges + 1)
    return np.asarray(np.busday_count(*span), np.int64)


def dating(days: Ints, frequency: Frequency, habit: Edge | None) -> tuple[Edge | None, bool]:
    """The edge by which ascending days date their periods, and whether the last is mid-period.

    Such a row holds a month-to-date figure or a live quote.
    """
    longest_holiday = 1 if frequency == "weekly" else 3
    for edge in ("end", "start"):
        *earlier, last = _weekdays_from(edge, days[-60:], frequency).tolist()
        usual = [n for n in earlier if n <= longest_holiday]
        if not (len(usual) > 0.8 * len(earlier) if len(earlier) > 1 else habit == edge):
            continue
        is_by_calendar = (
            len(usual) > 11 and not any(usual) and not np.is_busday(days[:-1].astype("M8[D]")).all()
        )
        allowed = 0 if is_by_calendar else max([1, *usual])
        if edge == "end":
            # A lone row on the first of the month is that month, as other programs date it.
            is_first = len(days) == 1 and not _weekdays_from("start", days, frequency)[0]
            return edge, last > allowed and not is_first
        is_second = len(days) > 1 and not np.ptp(periods_holding(days[-2:], frequency))
        is_at_end = _weekdays_from("end", days[-1:], frequency)[0] <= 1
        return edge, is_second or (last > longest_holiday and not is_at_end)
    return None, False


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
