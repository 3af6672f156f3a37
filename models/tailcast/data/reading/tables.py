"""Turn one block of a grid, wide or long, into numbers on a calendar."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tailcast.data.calendars import Frequency, from_ordinals, labels
from tailcast.data.names import identifier, listing
from tailcast.data.reading.blocks import Block
from tailcast.data.reading.dates import WRITTEN_DATE, Dates, read_dates
from tailcast.data.reading.grid import matches, quoted, require_size
from tailcast.data.reading.headers import read_header
from tailcast.data.reading.options import Edge, Habits, ReadOptions
from tailcast.data.reading.panels import encode, key_column
from tailcast.data.reading.periods import (
    are_rebalances,
    dating,
    infer_frequency,
    merge_repeats,
    periods_holding,
)
from tailcast.data.reading.unit_marks import belying_percent, marked_unit, titled_percent
from tailcast.data.reading.values import Numbers
from tailcast.data.units import ColumnUnit
from tailcast.errors import InputError
from tailcast.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Table:
    """Values, column by row, under the file's own headings."""

    periods: pd.PeriodIndex
    values: Floats
    headings: list[str]
    units: list[ColumnUnit | None]
    date_heading: str
    preamble: str
    transform_codes: dict[str, str]
    warnings: list[str]
    unfinished: str | None
    """The last period, if its row is dated in the middle of it."""
    unreadable: dict[str, str]
    """By heading, why a column of numbers was left out."""
    habits: Habits


class _Reader:
    def __init__(self, block: Block, options: ReadOptions) -> None:
        self.block, self.grid, self.options = block, block.grid, options
        self.headings, self.codes = read_header(block)
        if block.fault:
            raise InputError(block.fault)
        rows = block.rows
        with_values = np.flatnonzero(self.grid.row_sizes[rows] > 1)
        if not len(with_values):
            raise InputError("The table has dates but no values.")
        self.rows = rows[with_values[0] : with_values[-1] + 1]
        self.warnings = [*self.grid.warnings, *block.warnings()]

    def place(self, position: int | np.integer) -> str:
        return self.grid.place(self.rows[position])

    def columns(self) -> list[int]:
        """The columns beside the dates, once every value is known to be under a heading."""
        filled = self.grid.filled.take(self.rows, axis=1)
        columns = []
        for column, heading in enumerate(self.headings):
            if column == self.block.date_column or self.counts_rows(column):
                continue
            if heading:
                columns.append(column)
            elif filled[column].any():
                cells = self.grid.column(column, self.rows[filled[column]])
                if matches(cells, r"\pL.*").all():
                    self.warnings.append(f"Notes in column {column + 1} were left out.")
                    continue
                raise InputError(
                    f"{quoted(cells[0].as_py())} in {self.place(filled[column].argmax())} is in "
                    f"column {column + 1}, which has no heading. Name the column, or put quotes "
                    "around numbers that hold the separator."
                )
        if self.grid.field_counts is not None and columns:
            counts = self.grid.field_counts[self.rows]
            if (short := (counts <= columns[-1]) & (self.grid.row_sizes[self.rows] > 1)).any():
                raise InputError(
                    f"There are {counts[short][0]} fields in {self.place(short.argmax())} but "
                    f"{columns[-1] + 1} in the header. If the file is not cut off, keep a "
                    "separator for each empty cell."
                )
        return columns

    def counts_rows(self, column: int) -> bool:
        """Whether this is the unnamed row counter that pandas and R write first."""
        if column or self.headings[0] not in ("", "Unnamed: 0", "index"):
            return False
        cells = self.grid.column(0, self.rows)
        if self.headings[0] == "index":
            return bool(cells.to_pylist() == [str(row) for row in range(len(cells))])
        return bool(matches(cells, r"\d+").all())

    def dates(self) -> Dates:
        column, date_format = self.block.date_column, self.options.date_format
        cells = self.grid.column(column, self.rows)
        is_fred_md = identifier(self.headings[column]) == "sasdate"
        if is_fred_md and not date_format and matches(cells, r"\d\d?/0?1/\d{4}").all():
            cells = pc.replace_substring_regex(cells, r"(\d+)/\d+/(\d+)", r"\2-\1-01")
        dates = read_dates(cells, self.place, date_format, self.options.habits)
        self.warnings += dates.warnings
        return dates

    def refuse_second_calendar(self, numbers: Numbers) -> None:
        """Tables side by side each have their own dates, which must not be mistaken for these."""
        own = self.block.date_column
        for column in numbers.text_columns:
            cells = self.grid.column(column, self.rows)
            between = any(own < other < column for other in numbers.values)
            splits = between and max(numbers.values) > column
            differs = not cells.equals(self.grid.column(own, self.rows))
            if splits and differs and matches(cells, WRITTEN_DATE).any():
                raise InputError(
                    f"Column {column + 1} holds other dates than column {own + 1}. Upload "
                    "tables that stand side by side one at a time, or delete that column."
                )

    def numbers(self, columns: list[int]) -> Numbers:
        numbers = Numbers(self.grid, self.rows, self.headings, self.options).read(columns)
        self.warnings += numbers.warnings
        texts = listing(quoted(self.headings[column]) for column in numbers.text_columns)
        if numbers.unreadable and all(np.isnan(v).all() for v in numbers.values.values()):
            raise InputError(next(iter(numbers.unreadable.values())))
        if not numbers.values:
            raise InputError(f"The table has no column of numbers. {texts or 'It'} holds text.")
        if texts:
            self.refuse_second_calendar(numbers)
            self.warnings.append(f"Columns of text were left out: {texts}.")
        return numbers

    def units(
        self, numbers: Numbers, columns: list[int], values: Floats, frequency: Frequency
    ) -> list[ColumnUnit | None]:
        """Cells that show a percentage hold a decimal, whatever is written above them."""
        above, formatted = self.block.above, self.grid.percent_columns
        decimals = {*numbers.percentages, *(formatted or ())}
        details = [line.cells for line in above if line.others and line.cells != self.headings]
        titled = titled_percent([line.label or line.text for line in above])
        has_close = any("close" in heading.lower() for heading in self.headings)
        units: list[ColumnUnit | None] = []
        for column, held in zip(columns, values, strict=True):
            heading = self.headings[column]
            marks = [cells[column] for cells in details if len(cells[column]) <= 30]
            unit = marked_unit(heading, marks, held, has_close=has_close)
            if not unit and titled and (len(columns) == 1 or (held < 0).any()):
                unit = "percent"
            if column in decimals:
                unit = "decimal"
            elif unit == "percent" and formatted is None:
                unit = None
            units.append(unit)
        marked = [at for at, unit in enumerate(units) if unit == "percent"]
        doubted = [marked[at] for at in belying_percent(values[marked], frequency)]
        for position in doubted:
            units[position] = None
        if named := listing(quoted(self.headings[columns[at]]) for at in doubted):
            self.warnings.append(
                "These columns are marked as percent but are as small as decimals are, so their "
                f"unit is left unknown: {named}. State the unit as percent or decimal."
            )
        return units

    def calendar(
        self, dates: Dates, values: Floats, series: Ints | None
    ) -> tuple[Frequency, Edge | None, bool]:
        """The frequency, the edge by which periods are dated, and whether the last is under way."""
        if self.options.frequency in (None, "monthly") and are_rebalances(dates, values):
            if not self.options.frequency:
                self.warnings.append("The rows add up as weights do, so each keeps its own month.")
            return "monthly", None, False
        present = ~np.isnan(values)
        is_main = present[present.sum(axis=1).argmax()]
        frequency = infer_frequency(dates, is_main, series, self.options.frequency)
        if dates.resolution != "day" or frequency == "daily" or not is_main.any():
            return frequency, None, False
        if not np.ptp(dates.days) and not self.options.frequency:
            self.warnings.append(f"One date shows no frequency; the table was read as {frequency}.")
        days = np.unique(dates.days[is_main])
        return frequency, *dating(days, frequency, self.options.habits.dated_at)

    def read(self) -> Table:
        columns, dates = self.columns(), self.dates()
        key = key_column(self.grid, self.rows, self.headings, columns, dates.days)
        names, series = ([""], None) if key is None else self.names(key)
        numbers = self.numbers([column for column in columns if column != key])
        columns = list(numbers.values)
        fields = [self.headings[column] for column in columns]
        values = np.empty((len(columns), len(self.rows)))
        for position, column in enumerate(columns):
            values[position] = numbers.values.pop(column)
        frequency, edge, is_under_way = self.calendar(dates, values, series)
        periods, unfinished = periods_holding(dates.days, frequency), None
        keys = periods if series is None else periods * len(names) + series
        kept = np.arange(len(keys))
        if is_under_way:
            latest = dates.days == dates.days[~np.isnan(values).all(axis=0)].max()
            unfinished = labels(from_ordinals(periods[latest][:1], frequency))[0]
            # A live quote follows the row that already stands for its period.
            kept = np.flatnonzero(latest | ~np.isin(keys, keys[latest]))
            keys, values = keys[kept], values[:, kept]

        def conflict(first: int, second: int, column: int) -> str:
            period = labels(from_ordinals(periods[kept[[first]]], frequency))[0]
            return (
                f"{period} appears twice in these {frequency} data, with {quoted(fields[column])} "
                f"{values[column, first]:.10g} in {self.place(kept[first])} and "
                f"{values[column, second]:.10g} in {self.place(kept[second])}. "
                "Keep one of the rows."
            )

        units = self.units(numbers, columns, values, frequency) * len(names)
        keys, merged = merge_repeats(keys, values, conflict)
        if repeats := len(kept) - len(keys):
            self.warnings.append(f"{repeats:,} rows that repeat a period and agree were merged.")
        headings = fields
        if series is not None:
            keys, merged = _spread(keys, merged, len(names))
            headings = [f"{n} {f}" if len(fields) > 1 else n for n in names for f in fields]
        seen = {"date_order": dates.order, "mark_seen": numbers.mark_seen, "dated_at": edge}
        return Table(
            periods=from_ordinals(keys, frequency, "period"),
            values=merged,
            headings=headings,
            units=units,
            date_heading=self.headings[self.block.date_column],
            preamble=" ".join(line.text for line in self.block.above),
            transform_codes=dict(zip(self.headings, self.codes, strict=True)) if self.codes else {},
            warnings=self.warnings,
            unfinished=unfinished,
            unreadable={
                f"{name} {self.headings[column]}".strip(): fault
                for column, fault in numbers.unreadable.items()
                for name in names
            },
            habits=self.options.habits.updated(**seen),
        )

    def names(self, column: int) -> tuple[list[str], Ints]:
        if (blank := ~self.grid.filled[column, self.rows]).any():
            raise InputError(
                f"The column {quoted(self.headings[column])} names no series in "
                f"{self.place(blank.argmax())}. Fill it in or delete the row."
            )
        names, series = encode(self.grid.column(column, self.rows))
        require_size(1, len(names))
        return names.to_pylist(), series


def _spread(keys: Ints, values: Floats, series: int) -> tuple[Ints, Floats]:
    """From one row for each period and series to one column for each series and field."""
    periods, rows = np.unique(keys // series, return_inverse=True)
    require_size(len(periods), series * len(values))
    wide = np.full((series, len(values), len(periods)), np.nan)
    wide[keys % series, :, rows] = values.T
    return periods, wide.reshape(-1, len(periods))


def read_block(block: Block, options: ReadOptions) -> Table:
    """The block's numbers by period, with a column for each series."""
    return _Reader(block, options).read()
