"""Find the dated tables in a grid, and account for every row around them."""

import re
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tailcast.data.names import listing
from tailcast.data.reading.date_column import DATE_HEADING, find_dates
from tailcast.data.reading.grid import Grid, quoted
from tailcast.data.reading.values import count_numbers
from tailcast.errors import remedy
from tailcast.numerics.arrays import Ints

_MAX_UNDATED_ROWS = 1_000
_LONGEST_TITLE = 6
_SUMMARY = re.compile(
    r"(grand |sub)?(total|sum|gesamt|average|avg|mean|median|std|stdev|standard dev|min|max|count)"
    r"|annuali[sz]ed|ann\b|cumulative|since |inception|[mqyi]td\b|(month|quarter|year).to.date"
    r"|vol(atility)?\b|st\W+dev|sharpe|sortino|skew|kurt|cagr|best\b|worst\b"
    r"|(last |trailing )?\d\d?[ -]?(y|yrs?|years?|m|months?)( |$)|\d{4} (total|ytd)",
    re.IGNORECASE,
)


class Line(NamedTuple):
    """A row without a date."""

    row: int
    cells: list[str]
    label: str
    """Its cell in the date column."""
    others: list[str]
    """Its other cells that are not empty."""

    @property
    def text(self) -> str:
        """Its cells, run together."""
        return " ".join(cell for cell in self.cells if cell)

    @property
    def has_numbers(self) -> bool:
        """Outside the date column."""
        return bool(self.others) and count_numbers(self.others) > 0

    @property
    def heads_dates(self) -> bool:
        """Whether its label is a usual heading for dates."""
        return re.fullmatch(DATE_HEADING, self.label, re.IGNORECASE) is not None


@dataclass(eq=False)
class Block:
    """Dated rows under one header."""

    grid: Grid
    date_column: int
    above: list[Line]
    """The undated rows since the previous block: titles, the header, units."""
    runs: list[Ints] = field(default_factory=list)
    title: str = ""
    fault: str = ""
    """Why the block cannot be read; it matters only if this is the block chosen."""
    left_out: list[Line] = field(default_factory=list)

    @property
    def rows(self) -> Ints:
        """The dated ones."""
        return np.concatenate(self.runs)

    def holds_numbers(self) -> bool:
        """Judged by a few rows from top to bottom."""
        rows = self.rows[self.grid.row_sizes[self.rows] > 1]
        sample = [*rows[-1:], *rows[:: len(rows) // 20 + 1]]
        return any(_has_numbers(self.grid, self.date_column, row) for row in sample)

    def warnings(self) -> list[str]:
        """Name the rows that were left out."""
        shown = [f"{self.grid.place(line.row)} ({quoted(line.text)})" for line in self.left_out]
        return [f"Rows without a date were left out: {listing(shown, 3)}."] if shown else []

    def refuse(self, line: Line) -> None:
        """Make the line the block's fault, unless it has one."""
        place = self.grid.place(line.row)
        found = f"{quoted(line.label)} in {place} is not a date" if line.label else ""
        self.fault = self.fault or (
            f"{found or f'There are values but no date in {place}'}. Give the row a date such "
            f"as 2024-01-31, delete it, or set {remedy('date_format', on_screen='“Date format”')}."
        )

    def leave_out(self, line: Line, *, is_footer: bool = False) -> None:
        """Pass over a note or a total. Anything that could be a row of data is a fault."""
        could_be_data = line.has_numbers or line.label[:1].isdigit()
        if could_be_data and not is_footer and not _SUMMARY.match(line.label or line.text):
            self.refuse(line)
        elif line.others or not is_footer:
            self.left_out.append(line)

    def close(self, lines: list[Line]) -> None:
        """Account for the rows under the last dated one."""
        last = self.runs[-1][-1]
        for count, line in enumerate(lines, 1):
            set_apart = line.row - last > count and not line.label[:1].isdigit()
            is_note = not line.has_numbers and not line.label[:1].isdigit()
            self.leave_out(line, is_footer=set_apart or is_note)


def _line(grid: Grid, date_column: int, row: int) -> Line:
    cells = grid.row(row)
    others = [cell for column, cell in enumerate(cells) if cell and column != date_column]
    return Line(row, cells, cells[date_column], others)


def _has_numbers(grid: Grid, date_column: int, row: int) -> bool:
    stored = (
        () if grid.numbers is None else np.delete(grid.numbers[row :: grid.height], date_column)
    )
    return bool(np.isfinite(stored).any()) or _line(grid, date_column, row).has_numbers


def _without_preamble(grid: Grid, date_column: int, dated: Ints) -> Ints:
    """Drop the dates in titles and export details, which stand above the header."""
    for position, row in enumerate(dated[:20]):
        if _has_numbers(grid, date_column, int(row)):
            if not position:
                break
            undated = np.setdiff1d(np.flatnonzero(grid.row_sizes[:row] > 1), dated[:20])
            return dated[np.searchsorted(dated, undated.max(initial=-1)) :]
    return dated


def _header_among(lines: list[Line], block: Block, next_row: int) -> int | None:
    """The position of a line that starts another table, which stands apart from the last one."""
    needed = block.grid.row_sizes[next_row] - 1
    for position, line in reversed(list(enumerate(lines))):
        apart = position > 0 or line.row > block.runs[-1][-1] + 1
        repeats = any(line.cells == earlier.cells for earlier in block.above)
        names = line.heads_dates or (apart and not line.has_numbers)
        if len(line.others) >= max(needed, 1) and (repeats or names):
            return position
    return None


def _title_lines(above: list[Line]) -> list[Line]:
    """The short lines, each by itself, that run down to a header without a break."""
    header = max((position for position, line in enumerate(above) if line.others), default=0)
    first = header
    while first and (line := above[first - 1]).row + 1 == above[first].row:
        if line.others or len(line.text) > 100 or header - first == _LONGEST_TITLE:
            break
        first -= 1
    return above[first:header]


def find_blocks(grid: Grid, date_format: str | None) -> list[Block]:
    """Each run of dated rows that has a header of its own."""
    if not (found := find_dates(grid, date_format)):
        return []
    grid, column, is_data = found
    dated = _without_preamble(grid, column, np.flatnonzero(is_data))
    if not (grid.row_sizes[dated] > 1).any():
        return []
    is_data[: dated[0]] = False
    undated = np.flatnonzero((grid.row_sizes > 0) & ~is_data)
    most = max(min(_MAX_UNDATED_ROWS, 1_000_000 // grid.width), 1)
    lines = [_line(grid, column, row) for row in undated[:most].tolist()]
    gaps = {
        at: list(group)
        for at, group in groupby(lines, lambda line: int(np.searchsorted(dated, line.row)))
    }
    blocks = [Block(grid, column, gaps.pop(0, []))]
    if len(undated) > most:
        blocks[0].runs.append(dated)
        blocks[0].refuse(lines[1])
        return blocks
    footer, start = gaps.pop(len(dated), []), 0
    for at, between in gaps.items():
        block = blocks[-1]
        block.runs.append(dated[start:at])
        start = at
        header = _header_among(between, block, dated[at])
        if header is None:
            for line in between:
                block.leave_out(line)
        elif any(all(line.cells != old.cells for old in block.above) for line in between):
            own = header - len(_title_lines(between[: header + 1]))
            block.close(between[:own])
            blocks.append(Block(grid, column, between[own:]))
    blocks[-1].runs.append(dated[start:])
    blocks[-1].close(footer)
    for block in blocks:
        block.title = " ".join(" ".join(line.text for line in _title_lines(block.above)).split())
    return blocks
