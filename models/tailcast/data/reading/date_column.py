"""Decide which column of a grid holds the dates."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailcast.data.reading.dates import CALENDAR_NUMBER, NUMERIC_DATE, WRITTEN_DATE, formatted
from tailcast.data.reading.grid import LETTER, Grid, Texts, matches
from tailcast.data.reading.month_names import ENGLISH, month_numbers
from tailcast.numerics.arrays import Bools, Ints

DATE_HEADING = (
    r"(observation[_ ]|sas|cal|trade[_ ]|as[_ ]of[_ ])?dates?|date ?\(.*\)|datum|fecha|data|dato|"
    r"caldt|datadate|日付|年月日?|日期|날짜|дата|"
    r"(time[_ ])?period|(month|quarter|week)([_ ]?end(ing)?)?|day|monat|(date)?time(stamp)?|"
    r"y{4}(mm(dd)?|q)?|ym"
)
_SAMPLE_ROWS = 40
_GAP, _WORD = r"(?:[-/.,' ]+|,? de )", rf"{LETTER}{{3,}}"
_WITH_A_WORD = (
    rf"(\d\d?{_GAP}?)?{_WORD}{_GAP}?(\d\d?{_GAP})?\d\d(\d\d)?|\d{{4}}{_GAP}{_WORD}[.\d ]*"
)


def _is_dated(texts: Texts, date_format: str | None, *, numbers: bool = True) -> Bools:
    """Which cells are meant as dates."""
    dated = matches(texts, f"{WRITTEN_DATE}|{NUMERIC_DATE}" if numbers else WRITTEN_DATE)
    if date_format:
        others = np.flatnonzero(~dated & matches(texts, r".*\d\d.*"))
        dated[others] = [bool(formatted(t, date_format)) for t in texts.take(others).to_pylist()]
    return dated


def _sample(grid: Grid) -> tuple[Ints, Texts]:
    """Rows from the top and from all the way down, with their cells column after column."""
    rows = np.flatnonzero(grid.row_sizes)
    count = max(_SAMPLE_ROWS * 100 // max(grid.width, 100), 12)
    rows = np.union1d(rows[:count], rows[:: len(rows) // count + 1])
    return rows, grid.cells((np.arange(grid.width)[:, None] * grid.height + rows).ravel())


def find_dates(grid: Grid, date_format: str | None) -> tuple[Grid, int, Bools] | None:
    """The grid to read, its date column, and which of its rows are dated."""
    rows = np.arange(grid.height)
    if grid.date_column is not None:
        return grid, grid.date_column, grid.filled[grid.date_column] & (rows > 0)
    if not grid.row_sizes.any() or not (found := _date_column(grid, date_format)):
        return None
    grid, column = found
    return grid, column, _is_dated(grid.column(column, rows), date_format)


def _date_column(grid: Grid, date_format: str | None) -> tuple[Grid, int] | None:
    """The date column, in a grid where any separate year and month columns have become one."""
    rows, cells = _sample(grid)
    worded = matches(cells, _WITH_A_WORD).reshape(grid.width, -1).sum(axis=1)
    for column in np.flatnonzero(3 * worded > grid.filled[:, rows].sum(axis=1))[:3].tolist():
        grid = _in_english(grid, column)
        rows, cells = _sample(grid)

    def where(pattern: str) -> Bools:
        return matches(cells, pattern).reshape(grid.width, -1)

    filled = grid.filled[:, rows]
    written = _is_dated(cells, date_format, numbers=False).reshape(grid.width, -1)
    is_whole = written.any() or where("date|yyyymm(dd)?").any()
    if not is_whole and (joined := _join_parts(grid, rows, cells)):
        return joined
    headed = np.asarray(where(DATE_HEADING).any(axis=1))
    half_headed = np.asarray(where(r"(.*[_ ])?(date|year)([_ ].*)?|index").any(axis=1))
    leftmost = np.arange(grid.width) == filled.any(axis=1).argmax()
    dated = written | (where(NUMERIC_DATE) & headed[:, None])
    dated |= where(CALENDAR_NUMBER) & (leftmost | half_headed)[:, None]
    dated |= where(r"-?\d{9,13}") & (leftmost & half_headed)[:, None]
    counts = dated.sum(axis=1)
    from_first = (filled & np.logical_or.accumulate(dated, axis=1)).sum(axis=1)
    counts[(2 * counts < from_first) & ~headed] = 0
    if not counts.any():
        return None
    candidates = np.flatnonzero(2 * counts > counts.max())
    best = max(candidates, key=lambda c: (headed[c], written[c].any(), half_headed[c], -c))
    return grid, int(best)


def _in_english(grid: Grid, column: int) -> Grid:
    """The grid with the column's words in English, if they are the months of some language."""
    texts = grid.column(column, np.arange(grid.height))
    is_worded = pa.array(matches(texts, _WITH_A_WORD))
    found = pc.extract_regex(texts.filter(is_worded), rf"(?P<word>{_WORD})")
    words = found.field("word").unique().to_pylist()
    months = month_numbers(words) if len(words) <= 60 else {}
    if all(ENGLISH[month - 1].startswith(word.lower()) for word, month in months.items()):
        return grid
    # Through the months' numbers, so that no English name is taken for a foreign one.
    dates = pc.replace_substring(texts, " de ", " ")
    for word, month in months.items():
        dates = pc.replace_substring_regex(dates, rf"(^|\PL){word}(\PL|$)", rf"\1<{month}>\2")
    for month, name in enumerate(ENGLISH, 1):
        dates = pc.replace_substring(dates, f"<{month}>", name)
    return _replacing(grid, [column], pc.if_else(is_worded, dates, texts))


def _join_parts(grid: Grid, rows: Ints, cells: Texts) -> tuple[Grid, int] | None:
    """Join columns headed year, then quarter or month, then perhaps day."""

    def headed(pattern: str) -> dict[int, int]:
        found = matches(cells, rf"(obs[_ ]|calendar[_ ])?({pattern})").reshape(grid.width, -1)
        return {int(rows[row]): int(column) for column, row in np.argwhere(found)[::-1]}

    years, days = headed("year|yr|yyyy|jahr"), headed("day|dd|tag")
    for joint, parts in (("-", headed("month|mm|monat")), ("Q", headed("quarter|qtr"))):
        for header in sorted(years.keys() & parts.keys()):
            columns = [years[header], parts[header]]
            columns += [days[header]] if header in days and joint == "-" else []
            year, *rest = (grid.column(column, np.arange(grid.height)) for column in columns)
            if matches(rest[0], r"\d{5,}").any():
                continue
            rest = [pc.replace_substring_regex(part, r"(?i)^q(\d)|\.0$", r"\1") for part in rest]
            year = pc.replace_substring_regex(year, r"\.0$", "")
            dates = pc.binary_join_element_wise(year, *rest, joint)
            dates = pc.if_else(matches(year, r"\d+"), dates, year)
            dates = pc.if_else(np.arange(grid.height) == header, "date", dates)
            return _replacing(grid, columns, dates), columns[0]
    return None


def _replacing(grid: Grid, columns: list[int], dates: Texts) -> Grid:
    """The grid with `dates` in the first of `columns` and nothing in the others."""
    parts = [grid.texts.slice(column * grid.height, grid.height) for column in range(grid.width)]
    numbers = None if grid.numbers is None else grid.numbers.copy()
    for column in columns:
        parts[column] = dates if column == columns[0] else pa.repeat("", grid.height)
        if numbers is not None:
            numbers.reshape(grid.width, -1)[column] = np.nan
    return replace(grid, texts=pa.concat_arrays(parts), numbers=numbers)
