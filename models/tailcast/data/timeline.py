"""Step through what several datasets held at each time."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from tailcast.data.dataset import Dataset
from tailcast.data.expressions import columns_used
from tailcast.errors import InputError

ALWAYS, NEVER = dt.datetime.min.replace(tzinfo=dt.UTC), dt.datetime.max.replace(tzinfo=dt.UTC)


class Spell(NamedTuple):
    """A time without a new vintage, from `start` up to but not including `stop`."""

    start: dt.datetime
    stop: dt.datetime


class Timeline:
    """The vintages that some expressions read. A dataset's first also stands for all before it."""

    def __init__(self, datasets: Mapping[str, Dataset], expressions: Iterable[str]) -> None:
        self.datasets = datasets
        self.columns: dict[str, set[str]] = {}
        """Those that are read, by dataset that has a history."""
        for expression in expressions if any(data.history for data in datasets.values()) else ():
            for name, column in columns_used(expression):
                if name in datasets and datasets[name].history:
                    self.columns.setdefault(name, set()).add(column)
        self._held: dict[str, tuple[int, Dataset]] = {}

    @property
    def begins(self) -> dt.datetime:
        """When every history has started."""
        return max((self.datasets[name].history[0].at for name in self.columns), default=ALWAYS)

    def spells(self) -> list[Spell]:
        """In order. The first has no start and the last no end."""
        histories = (self.datasets[name].history for name in self.columns)
        changes = sorted({each.at for own in histories for each in own if each.at > own[0].at})
        return list(map(Spell, [ALWAYS, *changes], [*changes, NEVER]))

    def at(self, moment: dt.datetime) -> dict[str, Dataset]:
        """All of the datasets, as they stood then."""
        for name, columns in self.columns.items():
            data = self.datasets[name]
            number = data.vintages_by(max(moment, data.history[0].at)) - 1
            if name not in self._held or self._held[name][0] != number:
                self._held[name] = number, data.vintage(number, None if "*" in columns else columns)
        return {**self.datasets, **{name: table for name, (_, table) in self._held.items()}}

    def readings(
        self, read: Callable[[Mapping[str, Dataset]], pd.Series]
    ) -> Iterator[tuple[dt.datetime, pd.Series]]:
        """What `read` makes of each vintage that it can read at all, and when that came."""
        for spell in self.spells():
            with suppress(InputError):
                yield max(spell.start, self.begins), read(self.at(spell.start))
