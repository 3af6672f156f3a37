"""How one version of a dataset follows from another, and how they differ."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.data.calendars import label, ordinals
from tailcast.data.dataset import ColumnNote, Dataset
from tailcast.data.publishers import goyal_welch
from tailcast.data.reading.grid import require_size
from tailcast.errors import InputError, remedy
from tailcast.numerics.arrays import Bools, Floats


class Aligned(NamedTuple):
    """Two versions on the periods of either and the columns of both."""

    periods: pd.Index
    columns: list[str]
    old: Floats
    new: Floats


def align(old: Dataset, new: Dataset) -> Aligned:
    """Set two versions of one frequency side by side."""
    periods = old.frame.index.union(new.frame.index)
    columns = [str(column) for column in new.frame if column in old.frame]
    before, after = (d.frame.reindex(periods, columns=columns).to_numpy() for d in (old, new))
    return Aligned(periods, columns, before, after)


def differ(before: Floats, after: Floats) -> Bools:
    """Cell by cell. Two missing values are alike."""
    differs: Bools = (before != after) & ~(np.isnan(before) & np.isnan(after))
    return differs


def same_values(old: Dataset, new: Dataset) -> bool:
    """Whether they have the same columns and the same value in every period."""
    if old.frequency != new.frequency or set(old.frame) != set(new.frame):
        return False
    _, _, before, after = align(old, new)
    return not differ(before, after).any()


@dataclass(frozen=True)
class Revision:
    """One cell that changed."""

    column: str
    period: str
    was: float | None
    now: float | None


@dataclass(frozen=True)
class Changes:
    """Rows added, revised and removed, against the vintage before."""

    added: int = 0
    revised: int = 0
    removed: int = 0
    revised_cells: int = 0
    columns_added: list[str] = field(default_factory=list)
    columns_removed: list[str] = field(default_factory=list)
    latest_revisions: list[Revision] = field(default_factory=list)
    """Up to ten revised cells, from the latest periods."""


def compare(old: Dataset | None, new: Dataset) -> Changes:
    """What `new` adds, revises and removes."""
    gained = [str(column) for column in new.frame if old is None or column not in old.frame]
    if old is None:
        return Changes(added=len(new.frame), columns_added=gained)
    lost = [str(column) for column in old.frame if column not in new.frame]
    if old.frequency != new.frequency:
        return Changes(len(new.frame), 0, len(old.frame), 0, gained, lost)
    periods, columns, before, after = align(old, new)
    was_there, is_there = periods.isin(old.frame.index), periods.isin(new.frame.index)
    differs = differ(before, after) & (was_there & is_there)[:, None]
    rows = np.flatnonzero(differs.any(axis=1))
    cells = [(row, column) for row in rows[::-1][:10] for column in np.flatnonzero(differs[row])]
    return Changes(
        added=int((~was_there).sum()),
        revised=len(rows),
        removed=int((~is_there).sum()),
        revised_cells=int(differs.sum()),
        columns_added=gained,
        columns_removed=lost,
        latest_revisions=[
            Revision(columns[c], label(periods[r]), _number(before[r, c]), _number(after[r, c]))
            for r, c in cells[:10]
        ],
    )


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def same_notes(old: Dataset, new: Dataset) -> bool:
    """Whether the columns mean the same, however their headings were spelt."""
    return all(
        replace(old.note(column), source_name=note.source_name) == note
        for column, note in new.notes.items()
    )


def upsert(old: Dataset, rows: Dataset) -> Dataset:
    """`old` with the values in `rows` added or put in place. An empty cell erases nothing."""
    if rows.frequency != old.frequency:
        raise InputError(
            f"These rows are {rows.frequency}, but the dataset is {old.frequency}. Append rows of "
            "the same frequency, or "
            + remedy("use mode=replace.", on_screen="choose “Replace them” for the stored rows.")
        )
    given = _under_known_names(rows, old)
    periods = old.frame.index.union(given.frame.index)
    columns = old.frame.columns.union(given.frame.columns, sort=False)
    require_size(len(periods), len(columns))
    before, supplied = (d.frame.reindex(periods, columns=columns) for d in (old, given))
    values = np.where(supplied.isna(), before, supplied)
    frame = pd.DataFrame(values, periods.rename("period"), columns)
    notes = {**given.notes, **old.notes}
    _derive_again(frame, before, supplied, notes)
    # Time does not finish a month-to-date value; only sending the period again does.
    is_left = (before.notna() & supplied.isna()).to_numpy()
    rows_left = supplied.isna().all(axis=1).to_numpy()
    for column, left in zip(columns, is_left.T, strict=True):
        note, arrived = notes.get(column, ColumnNote()), given.note(column)
        is_open = ordinals(periods) >= old.unfinished_from(column)
        stale = np.flatnonzero(left & is_open & (rows_left if note.formula else True))
        starts = [arrived.unfinished, label(periods[stale[0]]) if len(stale) else None]
        unfinished = min(filter(None, starts), default=None)
        notes[column] = replace(note, unit=note.unit or arrived.unit, unfinished=unfinished)
    return replace(old, frame=frame, notes=notes)


def with_earlier_rows(old: Dataset, new: Dataset) -> Dataset | None:
    """`new` after the rows of `old` that precede it. None if the two are on different bases."""
    earlier = old.frame[old.frame.index < new.frame.index[0]]
    _, columns, before, after = align(old, new)
    for was, now in zip(before.T, after.T, strict=True):
        both = np.abs(was * now) > 0
        if both.any() and abs(np.median(now[both] / was[both]) - 1) > 1e-3:
            return None
    frame = pd.concat([earlier[columns].dropna(how="all"), new.frame])[new.frame.columns]
    return replace(new, frame=frame)


def _under_known_names(rows: Dataset, old: Dataset) -> Dataset:
    """A few columns of Goyal and Welch's classic layout are too few to be recognised alone."""
    if not goyal_welch.is_layout(list(old.frame.columns)):
        return rows
    names = {
        classic: name
        for classic, name in goyal_welch.CLASSIC_NAMES.items()
        if classic not in old.frame and name not in rows.frame
    }
    notes = {names.get(column, column): note for column, note in rows.notes.items()}
    return replace(rows, frame=rows.frame.rename(columns=names), notes=notes)


def _derive_again(
    frame: pd.DataFrame,
    before: pd.DataFrame,
    supplied: pd.DataFrame,
    notes: Mapping[str, ColumnNote],
) -> None:
    """Update derived columns wherever their inputs changed, unless a value came with them."""
    for name, note in notes.items():
        if note.formula:
            fresh = goyal_welch.derive(name, note.formula, frame)
            stale = goyal_welch.derive(name, note.formula, before)
            outdated = fresh.notna() & (fresh != stale) & supplied[name].isna()
            frame[name] = frame[name].mask(outdated, fresh)
