"""Fit a real-time file's vintages in among those that a dataset has."""

import datetime as dt
from bisect import bisect_right
from collections.abc import Sequence

from tailcast.data.calendars import last_day, parse_period
from tailcast.data.dataset import Dataset, Release
from tailcast.data.revisions import same_values
from tailcast_store import clock
from tailcast_store.schema import Vintage


def published_so_far(history: Sequence[Release]) -> list[Release]:
    """A vintage that is dated by custom may be out before its day."""
    now = clock.now()
    return [release._replace(at=min(release.at, now)) for release in history]


def publication_time(file: Dataset, current: Vintage | None) -> dt.datetime:
    """That of its newest vintage, or now if it is to replace data that count as published later.

    It replaces those that it reaches beyond, and undated ones unless they go on where it ends.
    """
    at = published_so_far(file.history[-1:])[0].at
    if current is None or current.published_at <= at:
        return at
    own, stored = (
        last_day(file.frame.index[-1]),
        str(parse_period(current.last_period, "daily", "end")),
    )
    is_alike = not set(current.column_names).isdisjoint(file.frame.columns)
    stays = own <= stored if current.is_dated else own < stored and is_alike
    return at if stays else max(clock.now(), current.published_at)


def new_releases(file: Dataset, stored: Sequence[Release]) -> list[Release]:
    """Those that differ from what would otherwise be in force on their day."""
    added: list[Release] = []
    held: tuple[Release, Dataset] | None = None
    for release in published_so_far(file.history):
        count = bisect_right(stored, release.at, key=lambda each: each.at)
        in_force = max([*added[-1:], *stored[:count][-1:]], key=lambda each: each.at, default=None)
        if in_force and not (held and held[0] is in_force):
            held = in_force, in_force.read(None)
        table = release.read(None)
        if not (held and same_values(held[1], table)):
            added.append(release)
            held = release, table
    return added
