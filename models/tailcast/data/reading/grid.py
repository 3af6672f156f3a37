"""A sheet or text file as a rectangle of cells, before anything is known about its layout."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailcast.data.limits import limits
from tailcast.errors import LimitError
from tailcast.numerics.arrays import Bools, Floats, Ints

Texts: TypeAlias = Any
"""A pyarrow array of strings without nulls."""

LETTER = r"[^\x00-\x40\x5b-\x60\x7b-\x7f]"
"""Anything but ASCII's other characters. It compiles many times faster than Unicode's letters."""
MAX_COLUMNS = 16_384


def require_size(rows: int, columns: int = 1) -> None:
    """The limit allows for a header row."""
    if (rows - 1) * columns > limits().max_cells:
        raise LimitError(
            f"The table spans {rows * columns:,} cells; the limit is {limits().max_cells:,} "
            "(TAILCAST_MAX_CELLS)."
        )
    if columns > MAX_COLUMNS:
        raise LimitError(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def require_unpacked_size(size: int) -> None:
    """Refuse an archive that would unpack to more than the limit."""
    if size > limits().max_unpacked_bytes:
        raise LimitError(
            f"The file unpacks to more than the limit of {limits().max_unpacked_bytes:,} bytes "
            "(TAILCAST_MAX_UNPACKED_BYTES)."
        )


def texts_of(values: Sequence[str]) -> Texts:
    """Strings as an Arrow array."""
    return pa.array(values, pa.string())


def matches(texts: Texts, pattern: str) -> Bools:
    """Which cells match the whole of an RE2 pattern, in any letter case."""
    found = pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True)
    return np.asarray(found, dtype=np.bool_)


def quoted(cell: object) -> str:
    """A cell for a message, cut short if it is long."""
    text = str(cell)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells column after column. A cell that the file stores as a number has no text."""

    name: str
    height: int
    width: int
    texts: Texts
    numbers: Floats | None = None
    field_counts: Ints | None = None
    """The number of fields in each line of text, where they differ."""
    first_row: int = 1
    """What the user calls row 0."""
    warnings: Sequence[str] = ()
    date_column: int | None = None
    """Known only where the source types it as dates, under one row of headings."""
    row_numbers: Ints | None = None
    """What the user calls each row, where the cells have been rearranged."""
    percent_columns: Collection[int] | None = ()
    """Those whose stored numbers are shown as percentages. None if any could be."""
    has_semicolons: bool = False
    """They separate the fields in countries where a point marks thousands."""

    @cached_property
    def has_text(self) -> Bools:
        """Indexed by column, then row."""
        lengths = np.asarray(pc.binary_length(self.texts))
        return (lengths > 0).reshape(self.width, self.height)

    @cached_property
    def filled(self) -> Bools:
        """Indexed by column, then row."""
        if self.numbers is None:
            return self.has_text
        return self.has_text | ~np.isnan(self.numbers).reshape(self.width, self.height)

    @cached_property
    def row_sizes(self) -> Ints:
        """How many cells each row fills."""
        sizes: Ints = self.filled.sum(axis=0, dtype=np.int16).astype(np.int64)
        return sizes

    def cells(self, positions: Ints) -> Texts:
        """Cells as text, with stored numbers written out."""
        texts = self.texts.take(positions)
        if self.numbers is None or np.isnan(numbers := self.numbers[positions]).all():
            return texts
        whole = (np.abs(numbers) < 1e15) & (numbers == np.round(numbers))
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        written = pc.if_else(whole, integers, pa.array(numbers).cast(pa.string()))
        return pc.if_else(np.isnan(numbers), texts, written)

    def column(self, column: int, rows: Ints) -> Texts:
        """Some of one column's cells, as text."""
        return self.cells(column * self.height + rows)

    def row(self, row: int) -> list[str]:
        """One row's cells, as text."""
        cells: list[str] = self.cells(np.arange(self.width) * self.height + row).to_pylist()
        return cells

    def place(self, row: int | np.integer) -> str:
        """The row by the number that its user sees."""
        return f"row {row + self.first_row if self.row_numbers is None else self.row_numbers[row]}"
