"""Ordinary slips that would give a confident wrong forecast, each worded as a clause."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailcast.data.calendars import label, ordinals
from tailcast.data.dataset import Dataset
from tailcast.data.names import listing
from tailcast.data.padding import padding
from tailcast.data.revisions import align
from tailcast.data.scale_checks import suspicions
from tailcast.errors import remedy
from tailcast.numerics.arrays import Bools, Floats

_COUNTED = re.compile(r"(\w+_)?(vol|volume|turnover|shares|trades|open_int\w*|weights?)(_\w+)?")
_LATEST_ROWS = 100
# The factor of a break, and bounds on the usual and the largest of the other log steps. Rates near
# zero and counts multiply too, but by steps of every size.
_KNOWN_PRICE, _STEADY, _VOLATILE = (5, 0.7, np.inf), (5, 0.2, 0.7), (40, 0.5, 1.4)
_FEWEST_MOVES = 12
_SMALLEST_PRICE, _SMALLEST_SPLIT = 1, 1.8
_SHORTEST_PAUSE = 3


def _breaks(steps: Floats, *, is_known_price: bool) -> Bools | None:
    """Which log steps are too large for a price. None if the others are not a price's either."""
    for factor, usual, largest in [_KNOWN_PRICE] if is_known_price else [_STEADY, _VOLATILE]:
        is_break: Bools = steps > np.log(factor)
        others = steps[~is_break]
        # A stale price stands still between its moves, and a policy rate has only a few.
        moves = others if is_known_price or np.median(steps) else others[others > 0]
        is_enough = len(moves) > (0 if len(moves) == len(others) else _FEWEST_MOVES)
        if is_enough and np.quantile(moves, 0.9) < usual and moves.max() < largest:
            return is_break
    return None


def _splits(steps: Floats) -> Bools:
    """Log steps by a whole factor, give or take a usual move, in a price that is far calmer."""
    is_large = steps > np.log(_SMALLEST_SPLIT)
    others = steps[~is_large]
    if len(others) < 2 * _FEWEST_MOVES or not np.median(others) or is_large.mean() > 0.05:
        return np.zeros(len(steps), np.bool_)
    beside_whole = np.abs(steps - np.log(np.exp(steps).round()))
    is_whole = beside_whole < 3 * np.sqrt(np.mean(others**2))
    return np.asarray(is_large & is_whole & (steps > 3 * others.max()))


def _bad_price(
    values: Floats, is_new: Bools, *, is_known_price: bool, may_split: bool
) -> tuple[int, int] | None:
    """The positions of a zero, or a step that only a split or a change of unit explains, and of
    the price before it. The values hold no NaN."""
    positive = np.flatnonzero(values > 0)
    if len(positive) < (3 if is_known_price else 8):
        return None
    steps = np.abs(np.diff(np.log(values[positive])))
    is_split = _splits(steps) & may_split
    if (is_break := _breaks(steps * ~is_split, is_known_price=is_known_price)) is None:
        return None
    is_break = (is_break | is_split) & (is_new[positive[1:]] | is_new[positive[:-1]])
    if is_break.any():
        return positive[is_break.argmax() + 1], positive[is_break.argmax()]
    zeros = np.flatnonzero((values == 0) & is_new & ~padding(values))
    if not len(zeros):
        return None
    nearest = max(int(np.searchsorted(positive, zeros[0])) - 1, 0)
    # A count that starts from zero, or a rate that sinks to it, moves in large steps nearby.
    is_sudden = (
        10 * len(zeros) < len(values) and steps[max(nearest - 2, 0) : nearest + 2].max() < 0.2
    )
    return (zeros[0], positive[nearest]) if is_known_price or is_sudden else None


def _may_be_bad(column: Floats) -> bool:
    """A quick look, which passes over returns and over prices that never jump."""
    latest = column[-50:]
    if np.count_nonzero(latest < 0) > 0.2 * len(latest):
        return False
    values = column[~np.isnan(column)]
    if 20 * np.count_nonzero(values < 0) > np.count_nonzero(values > 0):
        return False
    later, earlier = values[1:], values[:-1]
    return bool((np.maximum(later, earlier) >= _SMALLEST_SPLIT * np.minimum(later, earlier)).any())


def bad_prices(new: Dataset, old: Dataset | None = None) -> Iterator[str]:
    """Prices of zero, and jumps such as pence to pounds, that `old` did not hold already."""
    ended = ordinals(new.frame.index)
    table = new.frame.to_numpy()
    for position in [at for at, column in enumerate(table.T) if _may_be_bad(column)]:
        name = str(new.frame.columns[position])
        unit, column = new.unit(name), table[:, position]
        if unit not in (None, "level") or new.note(name).formula or _COUNTED.fullmatch(name):
            continue
        # Ratios and rates in decimals multiply as they near zero.
        if unit is None and np.nanmax(column) < _SMALLEST_PRICE:
            continue
        rows = np.flatnonzero(~np.isnan(column) & (ended < new.unfinished_from(name)))
        values, periods = column[rows], new.frame.index[rows]
        is_new = np.ones(len(rows), np.bool_)
        if old and name in old.frame and old.frequency == new.frequency:
            is_new = values != old.frame[name].reindex(periods).to_numpy()
        # A statistic, which comes with a lag, can double in a crisis.
        kind = {"is_known_price": unit == "level", "may_split": not new.note(name).release_lag}
        if is_new.any() and (found := _bad_price(values, is_new, **kind)):
            bad, good = (f"{values[at]:.6g} in {label(periods[at])}" for at in found)
            cause = "a split, or a price in another unit" if values[found[0]] else "a missing price"
            yield f"{name} is {bad} but {good}, which looks like {cause}"


def _repeats_by_custom(history: Floats) -> bool:
    """Prices repeat over holidays, and rounded daily returns by chance. One or two were slips."""
    rows = pd.DataFrame(history[history.any(axis=1)]).dropna()
    return bool(rows.duplicated().sum() > (2 if (history < 0).mean() > 0.1 else 0))


def repeated_rows(old: Dataset, new: Dataset) -> Iterator[str]:
    """New periods that hold an earlier one's values in several series, beyond coincidence."""
    periods, columns, before, after = align(old, new)
    # A template holds zeros until its period is filled in.
    is_added = (np.nan_to_num(before) == 0) & (np.nan_to_num(after) != 0)
    for row in np.flatnonzero(is_added.sum(axis=1) > 1)[-_LATEST_ROWS:]:
        given = np.flatnonzero(is_added[row])
        twins = np.flatnonzero(after[:row, given[0]] == after[row, given[0]])
        twins = twins[(after[np.ix_(twins, given)] == after[row, given]).all(axis=1)]
        if not len(twins):
            continue
        history = after[:row, given]
        expected = row * np.prod((history == after[row, given]).mean(axis=0))
        if expected < 0.1 and not _repeats_by_custom(history):
            names = listing((columns[column] for column in given), 4)
            yield f"{label(periods[row])} repeats {label(periods[twins[-1]])} exactly, in {names}"


def _seldom_zero_returns(data: Dataset) -> Bools:
    """The final cells, padding aside, of the returns that have few zeros or none.

    A strategy that is often out of the market has real ones, as have slow-moving weights.
    """
    table = data.frame.to_numpy()
    cells: Bools = _final(data) & np.logical_or.accumulate(np.abs(table) > 0)
    for column, kept in zip(table.T, cells.T, strict=True):
        kept &= ~padding(column)
        values = column[kept]
        kept &= (
            len(values) >= 2 * _FEWEST_MOVES
            and (values < 0).mean() > 0.1
            and (values == 0).sum() <= max(0.1 * len(values), _SHORTEST_PAUSE)
            and np.diff(values).std() > 0.7 * values.std()
        )
    return cells


def false_zeros(new: Dataset, old: Dataset | None) -> Iterator[str]:
    """Returns of exactly zero that stand for missing ones: a row of them, or a run in a column."""
    frame = new.frame
    is_new = frame.to_numpy() == 0
    if old and old.frequency == new.frequency:
        is_new &= old.frame.reindex(frame.index, columns=frame.columns).to_numpy() != 0
    # Daily returns are often filled with zeros on holidays.
    if new.frequency == "daily" or is_new.sum() < _SHORTEST_PAUSE:
        return
    returns = _seldom_zero_returns(new)
    zeros = returns & (frame.to_numpy() == 0)
    is_blank = (zeros == returns).all(axis=1) & ((zeros & is_new).sum(axis=1) > 2)
    if is_blank.any():
        period = label(frame.index[is_blank][0])
        yield f"every return is 0 in {period}, which looks like a missing row"
        return
    for column in np.flatnonzero(zeros.sum(axis=0) >= _SHORTEST_PAUSE).tolist():
        rows = np.flatnonzero(zeros[:, column])
        run = max(np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1), key=len)
        if len(run) >= max(_SHORTEST_PAUSE, len(rows) / 2) and is_new[run, column].all():
            span = " to ".join(map(label, frame.index[run[[0, -1]]]))
            yield f"{frame.columns[column]} is 0 from {span}, which looks like missing returns"


def doubts(old: Dataset | None, new: Dataset) -> list[str]:
    """Every reason in the numbers to hold `new` back, with one at most for each column."""
    found = suspicions(old, new) if old else []
    named = {clause.partition(" ")[0] for clause in found}
    found += [clause for clause in bad_prices(new, old) if clause.partition(" ")[0] not in named]
    found += false_zeros(new, old)
    if old and old.frequency == new.frequency:
        found += repeated_rows(old, new)
    return found


def _final(data: Dataset) -> Bools:
    unfinished = [data.unfinished_from(str(column)) for column in data.frame.columns.tolist()]
    is_finished = ordinals(data.frame.index)[:, None] < unfinished
    return np.asarray(data.frame.notna().to_numpy() & is_finished)


def _staying(old: Dataset, new: Dataset) -> Bools:
    return old.frame.index.isin(new.frame.index[new.frame.notna().any(axis=1)])


def removed_rows(old: Dataset, new: Dataset) -> Iterator[str]:
    """Those with final values that a replacement would take away, if there are any."""
    if len(rows := old.frame.index[_final(old).any(axis=1) & ~_staying(old, new)]):
        span = " to ".join(dict.fromkeys(map(label, rows[[0, -1]])))
        yield f"the file would remove {len(rows):,} of the {len(old.frame):,} stored rows ({span})"


def removals(old: Dataset, new: Dataset) -> Iterator[str]:
    """Rows and columns with final values that a replacement would take away."""
    appending = remedy("mode=append", on_screen="“Keep and update them”")
    for rows in removed_rows(old, new):
        yield f"{rows}; {appending} would keep them"
    held = _final(old) & _staying(old, new)[:, None]
    kept = new.frame.reindex(old.frame.index, columns=old.frame.columns).notna().to_numpy()
    is_gone = 2 * (held & ~kept).sum(axis=0) > held.sum(axis=0)
    if len(columns := old.frame.columns[is_gone]):
        yield (
            f"the file would remove the columns {listing(columns)}, or most of their values; "
            f"{appending} would keep them"
        )
