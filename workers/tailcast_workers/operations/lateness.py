"""Which columns hold a model back, and whether they are later than they usually are."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tailcast.core.needs import SURVEYS, Need, series_of
from tailcast.core.specs import ForecastSpec
from tailcast.data.calendars import (
    Frequency,
    frequency_of,
    label,
    last_day,
    ordinals,
    parse_period,
    periods_of,
)
from tailcast.data.dataset import Dataset
from tailcast.data.expressions import columns_used, evaluate
from tailcast.engine.running import Prepared
from tailcast.engine.statuses import awaited_needs
from tailcast_store import datasets as stored
from tailcast_store import saved_models
from tailcast_store.database import Session
from tailcast_store.pins import Pin, load_pinned
from tailcast_store.schema import SavedModel

_DAYS_WITHOUT_HISTORY: dict[Frequency, int] = {
    "daily": 5,
    "weekly": 5,
    "monthly": 15,
    "quarterly": 45,
}
_VINTAGES_READ, _USUAL_SHARE, _WEEKEND = 40, 0.8, 2
_MOST_PATIENCE = 6


Publications = Sequence[tuple[dt.datetime, Mapping[str, Any]]]


class Awaited(NamedTuple):
    """A column that holds back a model's next origin."""

    field: str
    column: str
    through: str
    """The last origin that the field covers."""
    expected_by: str
    late: bool


@lru_cache(maxsize=4096)
def _last_finished(
    last: str | None, unfinished: str | None, frequency: Frequency
) -> dt.date | None:
    """The day on which that period ends. Most columns of a book share it."""
    if not (named := unfinished or last):
        return None
    return (parse_period(named, frequency, "end") - int(bool(unfinished))).end_time.date()


def _usual_days(history: Publications, column: str, frequency: Frequency) -> int:
    """How long after a period's end most of the column's recent periods have come."""
    delays, reached = [], None
    for published_at, notes in history:
        note = notes.get(column, {})
        if last := _last_finished(note.get("last"), note.get("unfinished"), frequency):
            if reached and last > reached:
                delays.append((published_at.date() - last).days)
            reached = max(last, reached or last)
    if not delays:
        return _DAYS_WITHOUT_HISTORY[frequency]
    return max(int(np.quantile(delays, _USUAL_SHARE, method="higher")), 0) + _WEEKEND


def _holding_back(
    need: Need,
    datasets: Mapping[str, Dataset],
    histories: Mapping[str, Publications],
    origin: pd.Period,
) -> Iterator[tuple[str, str]]:
    """The need's columns that stop short of the origin after this, and when each is expected."""
    wanted, short = last_day(origin + 1), {}
    for name, column in sorted(columns_used(need.expression)):
        data = datasets[name]
        periods, is_known = data.frame.index, ~np.isnan(data.frame[column].to_numpy())
        finished = np.flatnonzero(is_known & (ordinals(periods) < data.unfinished_from(column)))
        if len(finished):
            reach = last_day(periods[finished[-1]] + data.release_lag(column))
            if reach < wanted:
                short[name, column] = reach
    # One that ended long before the rest, as the first part of a splice does, is not awaited.
    recent = min(last_day(origin), max(short.values(), default=wanted))
    for (name, column), reach in short.items():
        if reach >= recent:
            data = datasets[name]
            needed = parse_period(wanted, data.frequency, "end") - data.release_lag(column)
            days = dt.timedelta(_usual_days(histories[name], column, data.frequency))
            yield f"{name}.{column}", str(needed.end_time.date() + days)


def _published_through(
    need: Need, prepared: Prepared, datasets: Mapping[str, Dataset]
) -> pd.Period:
    """Its last period before any release lag, which would put it ahead for good."""
    for name, column in columns_used(need.expression):
        data = datasets[name]
        is_unfinished = data.unfinished_from(column) <= data.frame.index[-1].ordinal
        if data.release_lag(column) or is_unfinished or need.role in SURVEYS:
            return periods_of(evaluate(need.expression, datasets))[-1]
    return periods_of(prepared.inputs.series[need.field])[-1]


def coverage(
    session: Session, pins: Mapping[str, Pin], prepared: Prepared, origins: Mapping[str, pd.Period]
) -> list[dict[str, Any]]:
    """How far each input reaches, and the columns that keep it short of the next origin."""
    assert isinstance(prepared.spec, ForecastSpec) and prepared.plan
    datasets, origin, entries = load_pinned(session, pins), min(origins.values()), []
    histories = {name: stored.publications(session, name, _VINTAGES_READ) for name in pins}
    running = (prepared.plan.roster.series[name] for name in origins)
    for need in awaited_needs(prepared.spec, prepared.inputs, running):
        usable = periods_of(prepared.inputs.series[need.field])[-1]
        through, newest = (
            parse_period(last_day(period), frequency_of(origin), "end")
            for period in (usable, _published_through(need, prepared, datasets))
        )
        behind = _holding_back(need, datasets, histories, origin) if through <= origin else ()
        entries.append(
            {
                "field": need.field,
                "through": label(through),
                "ahead": newest > origin,
                "expected_by": dict(behind),
            }
        )
    return entries


@lru_cache(maxsize=1024)
def _days_after(origin: str, expected: str, frequency: Frequency) -> int:
    ended = saved_models.current_through(origin, frequency)
    days = (dt.date.fromisoformat(expected) - dt.date.fromisoformat(ended)).days
    # Years of old data uploaded at once are no habit of the publisher's.
    return min(max(days, 0), _MOST_PATIENCE * _DAYS_WITHOUT_HISTORY[frequency])


def grace_days(model: SavedModel) -> dict[str | None, int]:
    """How long after a period's end its data usually come: by series, and under None for any."""
    frequency, found = model.health.get("frequency", "monthly"), dict[str | None, int]()
    unknown = _DAYS_WITHOUT_HISTORY[frequency]
    for entry in model.health.get("inputs", []):
        if entry["expected_by"]:
            days = _days_after(entry["through"], max(entry["expected_by"].values()), frequency)
            owner = series_of(entry["field"])
            found[owner] = max(days, found.get(owner, 0))
    shared = found.get(None, 0)
    own = {name: max(days, shared) for name, days in found.items()}
    return {None: max(found.values(), default=unknown), **own}


def due_by(through: str, series: str | None, grace: Mapping[str | None, int]) -> dt.date:
    """The last day on which nothing is amiss with a forecast that is current `through` then."""
    return dt.date.fromisoformat(through) + dt.timedelta(grace.get(series, grace[None]))


def is_overdue(model: SavedModel, at: dt.datetime) -> bool:
    """Whether its newest forecast would usually have been followed by another."""
    through = model.current_through
    return through is not None and at.date() > due_by(through, None, grace_days(model))


def waiting_for(model: SavedModel, at: dt.datetime) -> list[Awaited]:
    """What holds back the next origin, once it is due or another input has it."""
    inputs = model.health.get("inputs", [])
    if model.retry_at is None and not any(entry["ahead"] for entry in inputs):
        return []
    return [
        Awaited(entry["field"], column, entry["through"], day, at.date().isoformat() > day)
        for entry in inputs
        for column, day in entry["expected_by"].items()
    ]
