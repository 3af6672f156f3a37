"""The many spellings of a day, month or quarter."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailcast.data.calendars import FIRST_YEAR, LAST_YEAR
from tailcast.data.reading.grid import Texts, matches, quoted, texts_of
from tailcast.data.reading.midnights import local_days
from tailcast.data.reading.month_names import ENGLISH
from tailcast.data.reading.options import Habits
from tailcast.errors import InputError, remedy
from tailcast.numerics.arrays import Bools, Ints

Resolution = Literal["day", "month", "quarter"]

_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(ENGLISH, 1)}
_NAME = rf"(?P<name>{'|'.join(_MONTH_NUMBERS)})[a-z]*"
_YEAR, _ANY_YEAR = r"(?P<year>\d{4})", r"(?P<year>\d{4}|\d\d)"
_MONTH, _DAY = r"(?P<month>\d\d?)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_GAP = r"[-/.,:_' ]"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
_TIME = r"(?:(?:t|,? +)\d\d?:\d\d[-+:.\d a-z]*)?"

_ISO = rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d){_TIME}"
_UNORDERED = rf"{_WEEKDAY}{_DAY}[-/. ] ?{_MONTH}[-/. ] ?{_ANY_YEAR}{_TIME}"
_WRITTEN = (
    rf"{_YEAR}[-/.:年] ?{_MONTH}[-/.:月] ?{_DAY}[.日]?{_TIME}",
    rf"{_YEAR}{_GAP}{_NAME}{_GAP}+{_DAY}{_TIME}",
    _UNORDERED,
    rf"{_WEEKDAY}{_DAY}{_GAP}*{_NAME}{_GAP}*{_ANY_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_NAME}{_GAP}+{_DAY}{_GAP}+{_ANY_YEAR}{_TIME}",
    rf"{_YEAR}(?:[-/:_年]|[- ]?m){_MONTH}月?",
    rf"{_MONTH}[-/]{_YEAR}",
    rf"{_NAME}{_GAP}*{_ANY_YEAR}",
    rf"{_YEAR}{_GAP}*{_NAME}",
    rf"{_YEAR}{_GAP}?q0?(?P<quarter>\d)",
    rf"q(?P<quarter>\d){_GAP}*{_ANY_YEAR}",
    rf"(?P<quarter>\d)q{_GAP}*{_ANY_YEAR}",
)
_PACKED = (
    rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:\.0)?",
    rf"{_YEAR}(?P<month>\d\d)(?:\.0)?",
    rf"{_MONTH}\.{_YEAR}",
)
_CENTURY = r"(?:1[6-9]|2[0-2])\d\d"
_IN_UTC = r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(z|utc|gmt|\+00(:?00)?)"

WRITTEN_DATE = re.sub(r"\?P<\w+>", "?:", "|".join(_WRITTEN))
"""A cell that can only be meant as a date, though it may not be a valid one."""
NUMERIC_DATE = rf"-?\d{{4,13}}(?:[.,]\d+)?|\d\d?\.{_CENTURY}"
"""A number that is a date if its column is known to hold dates."""
CALENDAR_NUMBER = rf"{_CENTURY}(?:[1-4]|[01]\d(?:[0-3]\d)?|[.,]\d\d?)?(?:\.0)?|\d\d\.{_CENTURY}"
"""A number that reads as a date unaided, such as 198710 or 1987.1."""


class Dates(NamedTuple):
    """A column of dates, as read."""

    days: Ints
    """Days since 1970; a month or quarter is given by its first."""
    resolution: Resolution
    warnings: list[str]
    order: str | None = None
    """That of day and month, if it had to be found out."""


def is_annual(texts: Texts) -> bool:
    """Whether every cell is a year alone."""
    return bool(matches(texts[:1], _CENTURY).all() and matches(texts, _CENTURY).all())


def formatted(text: str, date_format: str) -> dt.datetime | None:
    """The date, if the text fits the format."""
    try:
        return dt.datetime.strptime(text, date_format)  # noqa: DTZ007
    except (ValueError, re.error):
        return None


def _days(year: Ints, month: Ints, day: Ints) -> tuple[Ints, Bools]:
    """Days since 1970, and which of them exist."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    exists = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return days.astype(np.int64), exists & (year >= FIRST_YEAR) & (year <= LAST_YEAR)


def _written(days: Ints) -> Texts:
    return texts_of(np.datetime_as_string(days.astype("datetime64[D]")).tolist())


def _in_order(values: Ints) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _with_century(years: Ints) -> Ints:
    """Two-digit years end no later than next year, and run on through 99 and 00 if in order."""
    short = years < 100
    if not short.any():
        return years
    latest = dt.datetime.now(dt.UTC).year + 1
    running = np.unwrap(years[short], period=100).astype(np.int64)
    is_unbroken = _in_order(running) and (np.abs(np.diff(running)) <= 1).all()
    anchor = running.max() if is_unbroken else running
    full = years.copy()
    full[short] = running + (latest - anchor) // 100 * 100
    return full


def _is_unbroken(days: Ints) -> bool:
    """Whether the days are every month or every quarter for more than a year."""
    months = np.unique(days).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    return set(np.diff(months).tolist()) in ({1}, {3}) and bool(np.ptp(months) >= 12)


class _Column:
    """The distinct cells of a date column, in order of appearance, read into their parts."""

    def __init__(self, texts: Texts, place: Callable[[int], str], order: str | None) -> None:
        self.texts, self.place, self.order = texts, place, order
        self.parts = {part: np.full(len(texts), -1) for part in ("year", "month", "day", "quarter")}
        self.unordered = np.zeros(len(texts), np.bool_)
        self.warnings: list[str] = []

    def cell(self, which: Bools) -> str:
        first = int(which.argmax())
        return f"{quoted(self.texts[first].as_py())} in {self.place(first)}"

    def extract(self, pattern: str, texts: Texts) -> None:
        unread = np.flatnonzero(self.parts["year"] < 0)
        if not len(unread):
            return
        found = pc.extract_regex(pc.utf8_lower(texts.take(unread)), f"^{pattern}$")
        rows, found = unread[np.asarray(found.is_valid())], found.drop_null()
        self.unordered[rows] = pattern == _UNORDERED
        for group, cells in zip(found.type, found.flatten(), strict=True):
            if group.name == "name":
                self.parts["month"][rows] = [_MONTH_NUMBERS[name] for name in cells.to_pylist()]
            else:
                self.parts[group.name][rows] = np.asarray(cells.cast(pa.int64()))

    def read_format(self, date_format: str) -> None:
        has_day = re.search("%[djxc]", date_format)
        for row, text in enumerate(self.texts.to_pylist()):
            if date := formatted(text, date_format):
                self.parts["year"][row] = date.year % 100 if "%y" in date_format else date.year
                self.parts["month"][row] = date.month
                self.parts["day"][row] = date.day if has_day else -1
        self.extract(_ISO, self.texts)  # A spreadsheet's own date cells arrive in this form.

    def read_any(self) -> None:
        texts = self.spelt_out()
        if matches(texts[:1], _IN_UTC).all() and matches(texts, _IN_UTC).all():
            with suppress(ValueError):  # A date that does not exist is named below.
                minutes = np.array(pc.utf8_slice_codeunits(texts, 0, 16).to_pylist(), "M8[m]")
                texts = _written(local_days(60 * minutes.astype(np.int64)))
        for pattern in (*_PACKED, *_WRITTEN):
            self.extract(pattern, texts)

    def spelt_out(self) -> Texts:
        """Rewrite a column of numbers whose meaning shows only in the column as a whole."""
        texts = self.texts
        if not matches(texts, NUMERIC_DATE).all():
            return texts
        if matches(texts, rf"{_CENTURY}[.,]?[1-4](\.0)?").all():
            return pc.replace_substring_regex(texts, r"^(\d{4})[.,]?(\d).*", r"\1q\2")
        if matches(texts, rf"{_CENTURY}[.,]\d\d?").all():
            if not matches(texts, r".*[.,][2-9]").any():  # Shiller's 1987.1 is October.
                texts = pc.replace_substring_regex(texts, r"[.,]1$", ".10")
            return pc.replace_substring_regex(texts, "[.,]", "-")
        if matches(texts, r"\d{4,5}(\.\d+)?").all() and matches(texts, r"\d{5}.*").any():
            self.warnings.append("The dates were read as spreadsheet day numbers from 1900.")
            days = np.asarray(texts.cast(pa.float64())).astype(np.int64) - 25_569
        elif matches(texts, r"-?\d+").all() and matches(texts, r"-?\d{9,}").mean() > 0.5:
            ticks = np.asarray(texts.cast(pa.int64()))
            days = local_days(ticks // (1_000 if np.abs(ticks).max() >= 10**10 else 1))
        else:
            return texts
        return _written(days)

    def resolution(self) -> Resolution:
        kinds = np.where(self.parts["quarter"] >= 0, 2, self.parts["day"] < 0)
        if (other := kinds != kinds[0]).any():
            raise InputError(
                f"{self.cell(~other)} and {self.cell(other)} are different kinds of period. "
                "Write all dates the same way."
            )
        return ("day", "month", "quarter")[int(kinds[0])]

    def days(self) -> Ints:
        year, month, day, quarter = self.parts.values()
        month = np.where(quarter >= 0, 3 * quarter - 2, month)
        day, loose = np.where(day < 0, 1, day), self.unordered
        swapped = np.where(loose, day, month), np.where(loose, month, day)
        readings = {"%d/%m/%Y": _days(_with_century(year), month, day)}
        if loose.any():
            readings["%m/%d/%Y"] = _days(_with_century(year), *swapped)
        if (year < 100).all() and loose.all():
            # The year seldom comes first, unless dashes or the order of the rows suggest it.
            in_order = any(exists.all() and _in_order(days) for days, exists in readings.values())
            if not in_order or matches(self.texts, r"\d\d-\d\d-\d\d").all():
                readings["%y-%m-%d"] = _days(_with_century(day), month, year)
        valid = {order: days for order, (days, exists) in readings.items() if exists.all()}
        if not valid:
            exists = max((exists for _, exists in readings.values()), key=np.sum)
            raise InputError(
                f"{self.cell(~exists)} is not a date from {FIRST_YEAR} to {LAST_YEAR}, read "
                "the way the other rows are. Correct it."
            )
        days = self.choose(valid)
        if loose.any() and not loose.all() and not _in_order(days):
            raise InputError(
                f"{self.cell(loose)} and {self.cell(~loose)} are written differently and the rows "
                "are out of order: a spreadsheet may have swapped day and month. Retype the dates."
            )
        if (year < 100).any():
            first, last = np.array([days.min(), days.max()]).astype("datetime64[D]")
            self.warnings.append(f"Two-digit years were read as running from {first} to {last}.")
        return days

    def choose(self, readings: dict[str, Ints]) -> Ints:
        first, *others = readings.values()
        differs = np.any([days != first for days in others], axis=0)
        if not differs.any():
            if not others and self.unordered.any():
                (self.order,) = readings
            return first
        unbroken = [order for order, days in readings.items() if _is_unbroken(days)]
        if len(unbroken) != 1 and self.order in readings:
            self.warnings.append(f"Dates were read as {self.order}, as in the last file.")
            return readings[self.order]
        if len(unbroken) != 1:
            option = remedy("date_format", on_screen="“Date format”")
            raise InputError(
                f"Day and month cannot be told apart in {self.cell(differs)}. Say which with "
                f"{option}, such as {' or '.join(readings)}, or write dates as 2024-01-31."
            )
        self.warnings.append(f"Dates were read as {unbroken[0]}, the order that leaves no gap.")
        (self.order,) = unbroken
        return readings[self.order]


def _iso_days(texts: Texts) -> Ints | None:
    """The quick way through the commonest spelling."""
    try:
        texts[:5].cast(pa.date32())
        days = np.asarray(texts.cast(pa.date32()))
    except pa.ArrowInvalid:
        return None
    first, last = np.array([days.min(), days.max()]).astype("datetime64[Y]").astype(int) + 1970
    return days.astype(np.int64) if first >= FIRST_YEAR and last <= LAST_YEAR else None


def read_dates(
    texts: Texts, place: Callable[[int], str], date_format: str | None, habits: Habits
) -> Dates:
    """Read a column of dates. `place` names the row at a position, for messages."""
    if not date_format and (days := _iso_days(texts)) is not None:
        return Dates(days, "day", [])
    if habits.date_format and not date_format:
        with suppress(InputError):
            return read_dates(texts, place, habits.date_format, habits)
    encoded = texts.dictionary_encode()
    positions = np.asarray(encoded.indices)
    column = _Column(
        encoded.dictionary, lambda cell: place(int((positions == cell).argmax())), habits.date_order
    )
    if date_format:
        column.read_format(date_format)
    else:
        column.read_any()
    if (unread := column.parts["year"] < 0).any():
        option = remedy("date_format", on_screen="“Date format”")
        expected = (
            f"in the {option} {quoted(date_format)}" if date_format else "in a usual spelling"
        )
        raise InputError(
            f"{column.cell(unread)} is not a date {expected}. Write it as 2024-01-31, 2024-01 or "
            f"2024Q1, or give a {option} that fits, such as %d/%m/%Y."
        )
    resolution = column.resolution()
    if (column.parts["year"] < 100).any():  # The same cell can then recur a century later.
        column.texts, column.place, column.unordered = texts, place, column.unordered[positions]
        column.parts = {part: values[positions] for part, values in column.parts.items()}
        return Dates(column.days(), resolution, column.warnings, column.order)
    return Dates(column.days()[positions], resolution, column.warnings, column.order)
