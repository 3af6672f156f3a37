"""Unfold a factsheet's table, with a row for each year and a column for each month."""

import re

import numpy as np
import pyarrow as pa

from tailcast.data.reading.blocks import Block, Line
from tailcast.data.reading.dates import is_annual
from tailcast.data.reading.grid import Grid, texts_of
from tailcast.data.reading.month_names import month_numbers


def _month_columns(header: Line) -> list[int] | None:
    """The columns from January to December, if the line names them in that order and once each."""
    words = [re.sub(r"[\W\d].*", "", cell) for cell in header.cells]
    months = month_numbers(set(words) - {""})
    columns = [column for column, word in enumerate(words) if word in months]
    return columns if [months[words[c]] for c in columns] == list(range(1, 13)) else None


def _misalignment(block: Block, header: Line) -> str:
    """In a line with too few or too many fields, a year's total could pass for a month."""
    grid, rows = block.grid, block.rows
    if grid.field_counts is None:
        return ""
    width = max(column for column, cell in enumerate(header.cells) if cell) + 1
    uneven = (grid.field_counts[rows] < width) | grid.filled[width:, rows].any(axis=0)
    if not uneven.any():
        return ""
    row = rows[uneven.argmax()]
    return (
        f"There are {grid.field_counts[row]} fields in {grid.place(row)} but {width} in the "
        "header. Keep one separator for each month, also where it is empty."
    )


def unfold_months(block: Block) -> Block:
    """The block with a row for each month, or as it was if it has another layout."""
    grid = block.grid
    header = next((line for line in reversed(block.above) if line.others), None)
    years = grid.column(block.date_column, block.rows)
    if header is None or not is_annual(years) or not (columns := _month_columns(header)):
        return block
    which, months = np.nonzero(grid.filled[columns][:, block.rows].T)
    if not len(which):
        return block
    rows = block.rows[which]
    positions = np.array(columns)[months] * grid.height + rows
    dates = [
        f"{year}-{month + 1:02}"
        for year, month in zip(years.take(which).to_pylist(), months.tolist(), strict=True)
    ]
    count = len(dates)
    texts = pa.concat_arrays([texts_of(dates), grid.texts.take(positions)])
    numbers = None
    if grid.numbers is not None:
        numbers = np.concatenate([np.full(count, np.nan), grid.numbers[positions]])
    shown = grid.percent_columns
    unfolded = Grid(
        grid.name,
        count,
        2,
        texts,
        numbers,
        warnings=[*grid.warnings, *block.warnings()],
        row_numbers=rows + grid.first_row,
        percent_columns=None if shown is None else [1] * any(c in shown for c in columns),
        has_semicolons=grid.has_semicolons,
    )
    heading = Line(-1, ["date", "value"], "date", ["value"])
    fault = block.fault or _misalignment(block, header)
    titles = [Line(-2, [line.text, ""], line.text, []) for line in block.above]
    return Block(unfolded, 0, [*titles, heading], [np.arange(count)], block.title, fault)
