"""Turn one block of a grid, wide or long, into numbers on a calendar."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailcast.data.calendars import Frequency, from_ordinals, labels
from tailcast.data.names import identifier, listing
from tailcast.data.reading.blocks import Block
from tailcast.data.reading.dates import WRITTEN_DATE, read_dates
from tailcast.data.reading.grid import matches, quoted, require_size
from tailcast.data.reading.headers import read_header
from tailcast.data.reading.periods import infer_frequency, merge_repeats, periods_holding
from tailcast.data.reading.values import DecimalMark, Numbers
from tailcast.errors import InputError
from tailcast.numerics.arrays import Floats, Ints

_NAME_HEADING = re.compile(
    r"(series|variable|asset|fund|factor|portfolio|security|ticker|symbol|indicator)(_name|_id)?"
    r"|name|id|key|code|permno|isin"
)


@dataclass(frozen=True)
class ReadOptions:
    table: str | None = None
    date_format: str | None = None
    decimal: DecimalMark | None = None
    frequency: Frequency | None = None
    """The frequency to assume where the rows are too few to show their own."""


@dataclass(frozen=True, eq=False)
class Table:
    """Values, column by row, under the file's own headings."""

    periods: pd.PeriodIndex
    values: Floats
    headings: list[str]
    date_heading: str
    preamble: str
    transform_codes: dict[str, str]
    warnings: list[str]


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

    def periods(self, column: int) -> tuple[Ints, Frequency]:
        date_format = self.options.date_format
        cells = self.grid.column(column, self.rows)
        is_fred_md = identifier(self.headings[column]) == "sasdate"
        if is_fred_md and not date_format and matches(cells, r"\d\d?/0?1/\d{4}").all():
            date_format = "%m/%d/%Y"
        dates = read_dates(cells, self.place, date_format)
        frequency = infer_frequency(dates, self.options.frequency)
        self.warnings += dates.warnings
        if dates.resolution == "day" and not np.ptp(dates.days) and not self.options.frequency:
            self.warnings.append(f"One date shows no frequency; the table was read as {frequency}.")
        return periods_holding(dates.days, frequency), frequency

    def name_column(self, columns: list[int], periods: Ints) -> int | None:
        """The column that says which series a row of a long table belongs to."""
        repeats = 0 if (np.diff(periods) > 0).all() else len(periods) - len(np.unique(periods))
        headed = [c for c in columns if _NAME_HEADING.fullmatch(identifier(self.headings[c]))]
        others = [c for c in columns if c not in headed] if 4 * repeats >= len(periods) else []
        for column in [*headed, *others]:
            names = self.grid.column(column, self.rows)
            is_text = not matches(names[:50], rf"[-+\d.,e]*|{WRITTEN_DATE}").all()
            if repeats and len(names.unique()) > 1:
                is_code = column in headed and matches(names[:50], r"\d+").all()
                if is_code or (is_text and (column in headed or self.are_names(column))):
                    return column
            elif is_text and column in headed and len(columns) == 2:
                return column
        return None

    def are_names(self, column: int) -> bool:
        names = self.grid.column(column, self.rows).unique()
        return bool(matches(names, r".*\pL.*").all())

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

    def read(self) -> Table:
        columns = self.columns()
        periods, frequency = self.periods(self.block.date_column)
        name_column = self.name_column(columns, periods)
        columns = [column for column in columns if column != name_column]
        numbers = Numbers(self.grid, self.rows, self.headings, self.options.decimal).read(columns)
        self.warnings += numbers.warnings
        texts = listing(quoted(self.headings[column]) for column in numbers.text_columns)
        if not numbers.values:
            raise InputError(f"The table has no column of numbers. {texts or 'It'} holds text.")
        if texts:
            self.refuse_second_calendar(numbers)
            self.warnings.append(f"Columns of text were left out: {texts}.")
        headings = [self.headings[column] for column in numbers.values]
        values = np.empty((len(headings), len(self.rows)))
        for position, column in enumerate(list(numbers.values)):
            values[position] = numbers.values.pop(column)

        def conflict(first: int, second: int, column: int) -> str:
            period = labels(from_ordinals(periods[[first]], frequency))[0]
            return (
                f"{period} appears twice in these {frequency} data, with {quoted(fields[column])} "
                f"{values[column, first]:.10g} in {self.place(first)} and "
                f"{values[column, second]:.10g} in {self.place(second)}. Keep one of the rows."
            )

        fields = headings
        if name_column is None:
            keys, merged = merge_repeats(periods, values, conflict)
            repeats = len(periods) - len(keys)
        else:
            names, which = self.names(name_column)
            keys, merged = merge_repeats(periods * len(names) + which, values, conflict)
            repeats = len(periods) - len(keys)
            keys, merged = _spread(keys, merged, len(names))
            headings = [f"{n} {f}" if len(fields) > 1 else n for n in names for f in fields]
        if repeats:
            self.warnings.append(f"{repeats:,} rows that repeat a period and agree were merged.")
        return Table(
            from_ordinals(keys, frequency).rename("period"),
            merged,
            headings,
            self.headings[self.block.date_column],
            " ".join(line.text for line in self.block.above),
            dict(zip(self.headings, self.codes, strict=True)) if self.codes else {},
            self.warnings,
        )

    def names(self, column: int) -> tuple[list[str], Ints]:
        if (blank := ~self.grid.filled[column, self.rows]).any():
            raise InputError(
                f"The column {quoted(self.headings[column])} names no series in "
                f"{self.place(blank.argmax())}. Fill it in or delete the row."
            )
        encoded = self.grid.column(column, self.rows).dictionary_encode()
        require_size(1, len(encoded.dictionary))
        return encoded.dictionary.to_pylist(), np.asarray(encoded.indices, dtype=np.int64)


def _spread(keys: Ints, values: Floats, series: int) -> tuple[Ints, Floats]:
    """From one row for each period and series to one column for each series and field."""
    periods, rows = np.unique(keys // series, return_inverse=True)
    require_size(len(periods), series * len(values))
    wide = np.full((series, len(values), len(periods)), np.nan)
    wide[keys % series, :, rows] = values.T
    return periods, wide.reshape(-1, len(periods))


def read_block(block: Block, options: ReadOptions) -> Table:
    return _Reader(block, options).read()
