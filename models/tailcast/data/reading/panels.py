"""Recognise a long table, in which one column says which series a row belongs to."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from tailcast.data.names import identifier
from tailcast.data.reading.dates import WRITTEN_DATE
from tailcast.data.reading.grid import LETTER, Grid, Texts, matches
from tailcast.data.reading.values import MISSING, count_numbers
from tailcast.numerics.arrays import Ints

_KEY_HEADING = re.compile(
    r"(series|variable|asset|fund|factor|portfolio|security|ticker|symbol|indicator)(_name|_id)?"
    r"|name|id|key|code|permno|isin|tic|cusip|sedol|gvkey|ric"
)
_PART_OF_A_DATE = (
    r"q[1-4]|[1-4]q|h[12]|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|jan(uary)?|may"
    r"|feb(ruary)?|mar(ch)?|apr(il)?|june?|july?|aug(ust)?|(sept?|nov|dec)(ember)?|oct(ober)?"
)


def encode(cells: Texts) -> tuple[Texts, Ints]:
    """The distinct cells, and which of them each cell is."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary, np.asarray(encoded.indices, dtype=np.int64)


def gaps_within(series: Ints, days: Ints) -> tuple[Ints, Ints]:
    """The days between each series' own rows, and whose each gap is."""
    order = np.lexsort((days, series))
    is_own = np.diff(series[order]) == 0
    return np.diff(days[order])[is_own], series[order][1:][is_own]


def _candidates(grid: Grid, rows: Ints, columns: Sequence[int]) -> Iterator[tuple[int, bool]]:
    """Columns that hold words or whole numbers, by a few of their rows, and which of the two."""
    some = rows[[0, len(rows) // 2, -1]]
    cells = grid.cells((np.array(columns, np.int64)[:, None] * grid.height + some).ravel())
    is_word = matches(cells, rf".*{LETTER}.*")
    if is_word.any():
        is_word &= ~matches(cells, rf"{MISSING}|[-+\d.]+e[-+]?\d+") | matches(cells, ".")
    has_word = np.asarray(is_word.reshape(-1, 3).any(axis=1))
    is_whole = matches(cells, r"\d+").reshape(-1, 3).all(axis=1)
    for position in np.flatnonzero(has_word | is_whole).tolist():
        yield columns[position], bool(has_word[position])


def _interleave(series: Ints, days: Ints, is_sorted: bool) -> bool:
    """Whether series that share no date still run side by side, unlike one series' labels."""
    gaps, whose = gaps_within(series, days)
    if not len(gaps) or 2 * (series.max() + 1) > len(series):
        return False
    in_time = series[np.argsort(days, kind="stable")]
    if np.count_nonzero(np.diff(in_time)) == series.max():
        return False
    if not is_sorted and np.count_nonzero(np.diff(series)) == series.max():
        return True
    changes = np.abs(np.diff(gaps))[np.diff(whose) == 0]
    return bool(gaps.min() >= 26 and changes.max(initial=0) <= 7)


def key_column(
    grid: Grid, rows: Ints, headings: Sequence[str], columns: Sequence[int], days: Ints
) -> int | None:
    """The column under which each date occurs once, if the dates alone do not make a series."""
    steps = np.diff(days)
    is_sorted = bool((steps > 0).all() or (steps < 0).all())
    repeats = 0 if is_sorted else len(days) - len(np.unique(days))
    ranked = []
    for column, is_word in _candidates(grid, rows, columns):
        if is_sorted and not is_word:
            continue
        is_headed = _KEY_HEADING.fullmatch(identifier(headings[column])) is not None
        names, series = encode(grid.column(column, rows))
        is_code = bool(matches(names, r"\d+").all())
        is_named = not matches(names, WRITTEN_DATE).any() and (
            not matches(names, r"[-+\d.,e]*").all()
            if is_headed
            else 2 * count_numbers(names[:50].to_pylist()) < len(names[:50])
        )
        if is_named and is_headed and len(columns) == 2 and not repeats:
            return column
        if len(names) < 2 or not (is_named or is_code):
            continue
        clashes = int((gaps_within(series, days)[0] == 0).sum())
        if 4 * repeats >= len(days) or (repeats and is_headed):
            fits = is_named or is_headed or (not clashes and 2 * len(names) <= len(days))
        else:
            is_label = matches(names, _PART_OF_A_DATE).all()
            fits = not is_label and not clashes and _interleave(series, days, is_sorted)
        if fits:
            ranked.append((clashes, not is_headed, not is_named, len(names), column))
    return min(ranked)[-1] if ranked else None
