"""Work out each column's heading from the rows above the data."""

import re
from typing import NamedTuple

import numpy as np

from tailcast.data.names import identifier
from tailcast.data.reading.blocks import Block, Line
from tailcast.data.reading.values import count_numbers
from tailcast.errors import InputError

_UNIT = re.compile(r"[(\[].*[)\]]|%|percent|usd|eur|gbp|[$€£]|bps?|units?", re.IGNORECASE)
_DETAIL = re.compile(
    r"(units?( multiplier)?|einheit|dimension|currency|währung|source|quelle|frequency|category"
    r"|kategorie|comments?|notes?|last update|stand vom|time format code)\W*",
    re.IGNORECASE,
)


class Header(NamedTuple):
    """What the rows above the data say about each column."""

    headings: list[str]
    """One for each column of the grid; empty where it has none."""
    transform_codes: list[str] | None = None
    """FRED-MD's second row."""


def _rank(line: Line, used: list[int]) -> tuple[int, bool, bool, bool, bool]:
    """Prefer a line that names every column, heads the dates, and is no numbers or details."""
    cells = [line.cells[column] for column in used if line.cells[column]]
    is_units = 2 * sum(_UNIT.fullmatch(cell) is not None for cell in cells) > len(cells)
    is_detail = _DETAIL.fullmatch(line.label) is not None
    return len(cells), line.heads_dates, not is_detail, not count_numbers(cells), not is_units


def _collide(headings: list[str]) -> bool:
    names = [identifier(heading) for heading in headings if heading]
    return len(set(names)) < len(names)


def _yfinance(block: Block) -> list[str] | None:
    """yfinance writes a row of fields and a row of tickers."""
    lines = {line.label.lower(): line for line in block.above}
    if not {"price", "ticker"} <= lines.keys():
        return None
    fields, tickers = lines["price"], lines["ticker"]
    if len(set(tickers.others)) == 1:
        return fields.cells
    return [f"{t} {f}".strip() for t, f in zip(tickers.cells, fields.cells, strict=True)]


def _shiller(block: Block, header: Line) -> list[str] | None:
    """Shiller writes a heading down several rows, and ends the main ones with a short name."""
    if header.cells[:5] != ["Date", "P", "D", "E", "CPI"]:
        return None
    return [
        heading
        if column < 5 or heading.endswith("CAPE")
        else " ".join(line.cells[column] for line in block.above if line.cells[column])
        for column, heading in enumerate(header.cells)
    ]


def _under_groups(groups: Line, header: Line, date_column: int) -> list[str]:
    """Prefix each heading with the group above it, which may span several columns."""
    headings, group = [], ""
    for column, (above, heading) in enumerate(zip(groups.cells, header.cells, strict=True)):
        group = "" if column == date_column else above or group
        headings.append(f"{group} {heading}".strip() if heading else "")
    return headings


def _is_detail(line: Line) -> bool:
    """A publisher's `Decimals; 4`, as opposed to a row of data whose date is mistyped."""
    has_fractions = any(re.fullmatch(r"[-+]?\d*[.,]\d+ ?%?", cell) for cell in line.others)
    return bool(line.label) and not has_fractions and not re.search(r"\d", line.label)


def read_header(block: Block) -> Header:
    """Choose the header among titles, units and a publisher's rows of details."""
    if headings := _yfinance(block):
        return Header(headings)
    used = np.flatnonzero(block.grid.filled.take(block.rows, axis=1).any(axis=1)).tolist()
    used.remove(block.date_column)
    candidates = [line for line in block.above if line.others]
    if not candidates:
        raise InputError(
            f"The data start in {block.grid.place(block.rows[0])} with no header above them. "
            "Add a row that names the columns."
        )
    # A row that heads the dates is the header even where it lacks a name, unless one below is.
    first = max((n for n, line in enumerate(candidates) if line.heads_dates), default=0)
    header = candidates[-1]
    if len(candidates) - first > 1:
        named = [line for line in candidates[first + 1 :] if not line.has_numbers]
        lines = [candidates[first], *named] if candidates[first].heads_dates else candidates
        header = max(reversed(lines), key=lambda line: _rank(line, used))
    codes = None
    for line in block.above:
        if line.row > header.row:
            if identifier(line.label) == "transform":
                codes = line.cells
            elif identifier(line.label) != "factors":  # FRED-QD marks the series it uses.
                block.leave_out(line, is_footer=_is_detail(line))
    headings = _shiller(block, header) or header.cells
    groups = [line for line in candidates if line.row == header.row - 1]
    if groups and _collide(headings):
        headings = _under_groups(groups[0], header, block.date_column)
    return Header(headings, codes)
