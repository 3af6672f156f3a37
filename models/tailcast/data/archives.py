"""Many vintages of one table, held as the newest and the cells in which the others differ."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from tailcast.data.alignment import aligned
from tailcast.data.calendars import from_ordinals, ordinals
from tailcast.data.dataset import ColumnNote, Dataset, Release
from tailcast.data.limits import limits
from tailcast.data.revisions import differ
from tailcast.errors import InputError, LimitError
from tailcast.numerics.arrays import Floats, Ints


class Edition(NamedTuple):
    """All of a vintage but its values. `first` and `last` are the ordinals of its rows."""

    at: dt.datetime
    first: int
    last: int
    notes: Mapping[str, ColumnNote]
    """One for each column, in order."""


class Cells(NamedTuple):
    """The values of a column that the next vintage changed, newest vintage first."""

    editions: Ints
    periods: Ints
    values: Floats


def _columns(table: Dataset, periods: pd.Index, names: list[str]) -> Floats:
    return table.frame.reindex(periods, columns=names).to_numpy(np.float64).T


def _changed(table: Dataset, following: Dataset) -> Iterable[tuple[str, Ints, Floats]]:
    if table.frequency != following.frequency:
        raise InputError(
            f"The vintage of {table.as_of} is {table.frequency}, but a later one is "
            f"{following.frequency}. A publication history has one frequency."
        )
    periods = table.frame.index.union(following.frame.index)
    names = table.frame.columns.union(following.frame.columns, sort=False).tolist()
    old, new = _columns(table, periods, names), _columns(following, periods, names)
    for name, values, is_changed in zip(names, old, differ(old, new), strict=True):
        if is_changed.any():
            yield name, ordinals(periods)[is_changed], values[is_changed]


@dataclass(frozen=True, eq=False)
class Archive:
    """A vintage is read by putting back into `base` the cells of every edition down to its own."""

    base: Dataset
    editions: Sequence[Edition]
    """Newest first."""
    cells: Mapping[str, Cells]

    @classmethod
    def of(cls, base: Dataset, newest_first: Iterable[tuple[dt.datetime, Dataset]]) -> Self:
        """It holds only two of the tables at a time."""
        editions: list[Edition] = []
        parts, following, count = defaultdict(list), base, 0
        for at, table in newest_first:
            for name, periods, values in _changed(table, following):
                parts[name].append((np.full(len(periods), len(editions)), periods, values))
                count += len(periods)
            if count > limits().max_cells:
                raise LimitError(
                    f"The vintages change more than the limit of {limits().max_cells:,} cells "
                    "(TAILCAST_MAX_CELLS). Send them in several files."
                )
            first, last = ordinals(table.frame.index)[[0, -1]].tolist()
            notes = {name: table.note(name) for name in table.frame.columns.tolist()}
            editions.append(Edition(at, first, last, notes))
            following = table
        cells = {n: Cells(*map(np.concatenate, zip(*own, strict=True))) for n, own in parts.items()}
        return cls(base, editions, cells)

    @property
    def size(self) -> int:
        """In bytes, about."""
        return 8 * self.base.frame.size + sum(a.nbytes for own in self.cells.values() for a in own)

    @cached_property
    def _periods(self) -> Ints:
        changed = (np.unique(cells.periods) for cells in self.cells.values())
        return np.unique(np.concatenate([ordinals(self.base.frame.index), *changed]))

    def _column(self, name: str, number: int) -> Floats:
        values = np.full(len(self._periods), np.nan)
        if name in self.base.frame:
            values = aligned(self.base.frame[name], self._periods)
        if cells := self.cells.get(name):
            count = np.searchsorted(cells.editions, number, side="right")
            rows = np.searchsorted(self._periods, cells.periods[:count])
            oldest = np.full(len(values), -1)
            np.maximum.at(oldest, rows, np.arange(count))
            values = np.where(oldest < 0, values, cells.values[oldest])
        return values

    def table(self, number: int, wanted: Collection[str] | None) -> Dataset:
        """That edition's, with those of its columns that are wanted."""
        at, first, last, notes = self.editions[number]
        names = [name for name in notes if wanted is None or name in wanted]
        rows = (self._periods >= first) & (self._periods <= last)
        values = np.empty((len(names), rows.sum()))
        for position, name in enumerate(names):
            values[position] = self._column(name, number)[rows]
        periods = from_ordinals(self._periods[rows], self.base.frequency, "period")
        return Dataset(pd.DataFrame(values.T, periods, names, copy=False), notes, as_of=at.date())

    def releases(self) -> tuple[Release, ...]:
        """Oldest first."""
        return tuple(
            Release(edition.at, partial(self.table, number))
            for number, edition in reversed(list(enumerate(self.editions)))
        )


def with_history(releases: Sequence[Release]) -> Dataset:
    """The newest of the releases, which are in order, with all of them as its history."""
    if len(releases) > limits().max_vintages:
        raise LimitError(
            f"There are {len(releases):,} vintages; the limit is {limits().max_vintages:,} "
            "(TAILCAST_MAX_VINTAGES). Send them in several files."
        )
    return replace(releases[-1].read(None), history=tuple(releases))
