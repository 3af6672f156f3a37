"""Tables that hold every vintage of a series: ALFRED's two layouts, and the Philadelphia Fed's."""

import datetime as dt
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.data.archives import with_history
from tailcast.data.calendars import Frequency, from_ordinals, label, ordinals
from tailcast.data.dataset import ColumnNote, Dataset, Release, start_of
from tailcast.data.limits import limits
from tailcast.data.names import column_names, identifier
from tailcast.data.publishers import fred
from tailcast.data.reading.dates import Dates, read_dates
from tailcast.data.reading.grid import Grid, matches
from tailcast.data.reading.options import ReadOptions
from tailcast.data.reading.periods import infer_frequency, periods_holding
from tailcast.data.reading.tables import Table
from tailcast.data.reading.values import Numbers
from tailcast.errors import InputError, LimitError
from tailcast.numerics.arrays import Floats, Ints

_ALFRED = re.compile(r"([A-Z]\w*)_((?:19|20)\d\d[01]\d[0-3]\d)", re.IGNORECASE)
_PHILADELPHIA = re.compile(r"([A-Z]\w*?)(\d\d)(?:Q([1-4])|M(1[0-2]|0?[1-9]))", re.IGNORECASE)
_DATE_HEADINGS = ("period_start_date", "observation_date", "date")
_FIRST_VINTAGE_YEAR = 1960
_NO_END = 2**40
_MOST_TITLE_ROWS = 5
_COPIES_OF_A_TABLE = 50


class VintageColumn(NamedTuple):
    """One vintage of one series."""

    series: str
    day: dt.date
    periods: Ints
    values: Floats


def _note(heading: str, frequency: Frequency) -> ColumnNote:
    note = fred.series_note(identifier(heading), frequency, is_fred_file=True)
    return replace(note, source_name=heading[:200])


class _Layout(NamedTuple):
    """The rows and columns of all of a file's vintages."""

    frequency: Frequency
    periods: Ints
    notes: Mapping[str, ColumnNote]

    def table(self, columns: Mapping[str, tuple[Ints, Floats]], day: dt.date) -> Dataset:
        """From each column's periods and values, and from its first value to its last."""
        names = [name for name in self.notes if name in columns]
        values = np.full((len(names), len(self.periods)), np.nan)
        for spread, (periods, own) in zip(values, map(columns.__getitem__, names), strict=True):
            spread[np.searchsorted(self.periods, periods)] = own
        rows = np.flatnonzero(~np.isnan(values).all(axis=0))
        span = slice(rows[0], rows[-1] + 1)
        index = from_ordinals(self.periods[span], self.frequency, "period")
        frame = pd.DataFrame(values[:, span].T, index, names, copy=False)
        return Dataset(frame, {name: self.notes[name] for name in names}, as_of=day)


def _held(
    layout: _Layout, columns: Mapping[str, tuple[Ints, Floats]], day: dt.date, _: object
) -> Dataset:
    return layout.table(columns, day)


def _current(
    layout: _Layout, rows: tuple[Ints, Ints, Ints, Floats], day: dt.date, _: object
) -> Dataset:
    periods, starts, ends, cells = rows
    count = np.datetime64(day).astype(np.int64)
    is_current = (starts <= count) & (ends >= count)
    columns = ((periods[is_current], values[is_current]) for values in cells)
    return layout.table(dict(zip(layout.notes, columns, strict=True)), day)


def _vintage_named(heading: str) -> tuple[str, dt.date] | None:
    """A monthly vintage of the Philadelphia Fed's came out some time in its month."""
    if found := _ALFRED.fullmatch(heading):
        day = pd.to_datetime(found[2], format="%Y%m%d", errors="coerce")
        return None if pd.isna(day) else (found[1], day.date())
    if not (found := _PHILADELPHIA.fullmatch(heading)):
        return None
    year = _FIRST_VINTAGE_YEAR + (int(found[2]) - _FIRST_VINTAGE_YEAR) % 100
    if found[3]:
        return found[1], dt.date(year, 3 * int(found[3]) - 1, 15)
    return found[1], pd.Period(year=year, month=int(found[4]), freq="M").end_time.date()


def vintage_columns(table: Table) -> list[VintageColumn]:
    """None unless every heading names a vintage. A forecast for `Sales24Q1` is no vintage."""
    if table.date_heading.lower() not in _DATE_HEADINGS:
        return []
    columns, starts = [], ordinals(table.periods.asfreq("D", how="S")).astype("datetime64[D]")
    for heading, values in zip(table.headings, table.values, strict=True):
        if (named := _vintage_named(heading)) is None:
            return []
        # Only ALFRED's own capitals vouch for a vintage that holds projections.
        is_ahead = (starts[~np.isnan(values)] > np.datetime64(named[1])).any()
        if is_ahead and not (_ALFRED.fullmatch(heading) and heading[0].isupper()):
            return []
        if not np.isnan(values).all():
            columns.append(VintageColumn(*named, ordinals(table.periods), values))
    return columns


def from_vintage_columns(columns: Sequence[VintageColumn], frequency: Frequency) -> Dataset:
    """Where there are several series, each holds until its own next vintage."""
    headings = list(dict.fromkeys(column.series for column in columns))
    names = dict(zip(headings, column_names(headings), strict=True))
    notes = {name: _note(heading, frequency) for heading, name in names.items()}
    periods = np.unique(np.concatenate([column.periods for column in columns]))
    layout = _Layout(frequency, periods, notes)
    by_day: dict[dt.date, dict[str, tuple[Ints, Floats]]] = {}
    held: dict[str, tuple[Ints, Floats]] = {}
    for column in sorted(columns, key=lambda column: column.day):
        held = by_day[column.day] = {**held, names[column.series]: (column.periods, column.values)}
    _require_few_enough(len(by_day), len(periods) * len(names))
    return with_history(
        [Release(start_of(day), partial(_held, layout, own, day)) for day, own in by_day.items()]
    )


def _require_few_enough(vintages: int, cells: int) -> None:
    """Each vintage is read whole, though the file holds few of its cells."""
    if vintages * cells > _COPIES_OF_A_TABLE * limits().max_cells:
        raise LimitError(
            f"The file holds {vintages:,} vintages of {cells:,} cells; the limit is "
            f"{_COPIES_OF_A_TABLE} times {limits().max_cells:,} cells in all (TAILCAST_MAX_CELLS). "
            "Send them in several files."
        )


class RealTimePeriods:
    """ALFRED's long layout: each row is a value, with the days on which it was the current one."""

    def __init__(self, grid: Grid, options: ReadOptions) -> None:
        header = _header_row(grid)
        assert header is not None
        self.grid, self.options, self.headings = grid, options, grid.row(header)
        self.rows = np.flatnonzero(grid.row_sizes[header + 1 :] > 0) + header + 1
        names = [identifier(heading) for heading in self.headings]
        self.start, self.end = (_position(names, f"realtime_{edge}") for edge in ("start", "end"))
        self.period = _position(names, *_DATE_HEADINGS)

    @classmethod
    def fits(cls, grid: Grid) -> bool:
        """Whether it has this layout's headings."""
        return _header_row(grid) is not None

    def _dates(self, column: int, rows: Ints) -> Dates:
        """A column that settles the order of day and month does so for those read after it."""
        dates = read_dates(
            self.grid.column(column, rows),
            lambda position: self.grid.place(rows[position]),
            self.options.date_format,
            self.options.habits,
        )
        habits = self.options.habits.updated(date_order=dates.order)
        self.options = replace(self.options, habits=habits)
        return dates

    def _ends(self, periods: Ints, starts: Ints) -> Ints:
        """Without a column for them, a value holds until its period's next."""
        ends = np.full(len(self.rows), _NO_END)
        if self.end < 0:
            order = np.lexsort([starts, periods])
            is_followed = np.diff(periods[order]) == 0
            own, following = order[:-1][is_followed], order[1:][is_followed]
            ends[own] = np.maximum(starts[following] - 1, starts[own])
            return ends
        is_open = matches(self.grid.column(self.end, self.rows), r"|\.|#?N/?A|.*9999.*")
        if not is_open.all():
            ends[~is_open] = self._dates(self.end, self.rows[~is_open]).days
        return ends

    def _values(self) -> dict[str, Floats]:
        dated = (self.start, self.end, self.period)
        columns = [c for c, heading in enumerate(self.headings) if heading and c not in dated]
        numbers = Numbers(self.grid, self.rows, self.headings, self.options).read(columns)
        for fault in numbers.unreadable.values():
            raise InputError(fault)
        found = {self.headings[c]: v for c, v in numbers.values.items() if not np.isnan(v).all()}
        if not found:
            raise InputError("The table has dates but no values.")
        return found

    def _refuse_overlaps(self, periods: pd.PeriodIndex, starts: Ints, ends: Ints) -> None:
        order = np.lexsort([starts, ordinals(periods)])
        is_same = np.diff(ordinals(periods)[order]) == 0
        for at in np.flatnonzero(is_same & (starts[order][1:] <= ends[order][:-1]))[:1]:
            first, second = (self.grid.place(row) for row in self.rows[order[at : at + 2]])
            raise InputError(
                f"{label(periods[order[at]])} has two values at once, in {first} and {second}. "
                "Correct their real-time periods, or keep one of the rows."
            )

    def read(self) -> Dataset:
        """A vintage for each day on which some value starts."""
        values, dates = self._values(), self._dates(self.period, self.rows)
        distinct = dates._replace(days=np.unique(dates.days))
        everywhere = np.ones(len(distinct.days), np.bool_)
        frequency = infer_frequency(distinct, everywhere, None, self.options.frequency)
        held = periods_holding(dates.days, frequency)
        starts = self._dates(self.start, self.rows).days
        ends = self._ends(held, starts)
        self._refuse_overlaps(from_ordinals(held, frequency), starts, ends)
        names = column_names(list(values))
        notes = {name: _note(h, frequency) for name, h in zip(names, values, strict=True)}
        cells = np.array(list(values.values()))
        has_value = ~np.isnan(cells).all(axis=0) & (starts <= ends)
        if not has_value.any():
            raise InputError("Every value's real-time period ends before it starts.")
        days = np.unique(starts[has_value]).astype("datetime64[D]").tolist()
        _require_few_enough(len(days), cells.size)
        read = partial(
            _current, _Layout(frequency, np.unique(held), notes), (held, starts, ends, cells)
        )
        return with_history([Release(start_of(day), partial(read, day)) for day in days])


def _header_row(grid: Grid) -> int | None:
    """That of the long layout, perhaps under a title."""
    for row in range(min(grid.height - 1, _MOST_TITLE_ROWS + 1)):
        cells = grid.row(row)
        if "realtime" in "".join(cells).lower():
            names = list(map(identifier, cells))
            if min(_position(names, "realtime_start"), _position(names, *_DATE_HEADINGS)) >= 0:
                return row
    return None


def _position(names: Sequence[str], *choices: str) -> int:
    """That of the first heading which is one of these, with or without `_date`; else -1."""
    wanted = {*choices, *(f"{choice}_date" for choice in choices)}
    return next((at for at, name in enumerate(names) if name in wanted), -1)
