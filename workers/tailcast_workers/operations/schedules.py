"""Start due runs from the database, and wait for periods that are not yet published."""

import datetime as dt
from collections.abc import Iterator
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from cronsim import CronSim, CronSimError
from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from tailcast.core.needs import series_of
from tailcast.core.specs import Fields
from tailcast.data.calendars import PANDAS_CODES, Frequency, label, parse_period
from tailcast.data.names import listing
from tailcast_store import clock, jobs, saved_models
from tailcast_store.database import UNAVAILABLE, database, outdate_replies
from tailcast_store.pins import pin_available
from tailcast_store.schema import Job, SavedModel, StoredDataset, Trigger
from tailcast_workers.logs import log
from tailcast_workers.operations.alerts import Alert, replace_lasting
from tailcast_workers.operations.lateness import waiting_for
from tailcast_workers.operations.refits import queue_refit

RETRY_AFTER = dt.timedelta(days=1)
# Machines' clocks differ a little, and one that lags must not undo another's tick.
_CLOCK_TOLERANCE = dt.timedelta(hours=1)


class Schedule(Fields):
    cron: str = Field("0 6 1 * *", max_length=100)
    """Five fields: minute, hour, day of month, month, day of week."""
    timezone: str = Field("UTC", max_length=100)

    @model_validator(mode="after")
    def _can_tick(self) -> Self:
        if self.timezone != "UTC" and self.timezone not in available_timezones():
            raise ValueError("timezone must be an IANA name, such as America/New_York")
        if len(self.cron.split()) != 5:
            raise ValueError('cron needs five fields, as in "0 6 1 * *"')
        try:
            self.next_tick(dt.datetime.now(dt.UTC))
        except (CronSimError, StopIteration) as error:
            raise ValueError(f"cron names no time that occurs. {error}") from None
        return self

    def next_tick(self, after: dt.datetime) -> dt.datetime:
        """In UTC."""
        ticks = CronSim(self.cron, after.astimezone(ZoneInfo(self.timezone)))
        # In the hour that repeats when clocks go back, the first tick can lie in the past.
        return next(t for tick in ticks if (t := tick.astimezone(dt.UTC)) > after)


def schedule_of(model: SavedModel) -> Schedule | None:
    """As it was saved, without checking it again."""
    if model.cron is None or model.timezone is None:
        return None
    return Schedule.model_construct(cron=model.cron, timezone=model.timezone)


def expected_origin(frequency: Frequency, at: dt.datetime) -> pd.Period:
    """The newest period that had ended by `at`. Daily data get a weekday's grace, for holidays."""
    if frequency == "daily":
        return pd.Period(str(np.busday_offset(at.date(), -2, roll="forward")), "D")
    return pd.Period(at.date(), PANDAS_CODES[frequency]) - 1


def awaited_origin(session: Session, model: SavedModel) -> str | None:
    """The origin that a due run still has to issue, if any."""
    running = [state for name, state in model.series.items() if model.is_running(name)]
    origins = [state["origin"] for state in running if state["origin"]]
    if not (model.waiting_since and origins):
        return None
    frequency = model.health["frequency"]
    local = model.waiting_since.astimezone(ZoneInfo(model.timezone or "UTC"))
    expected = expected_origin(frequency, local)
    if end := saved_models.current_version(session, model).spec["sample"]["end"]:
        expected = min(expected, parse_period(end, frequency, "end"))
    return label(expected) if parse_period(min(origins), frequency, "end") < expected else None


def settle_wait(session: Session, model: SavedModel, job: Job | None) -> None:
    """After a run or a check: stop retrying if the due period is issued, and say what is late."""
    if (awaited := awaited_origin(session, model)) is None:
        model.retry_at = model.waiting_since = None
    late = [each for each in waiting_for(model, clock.now()) if each.late]
    true = []
    if late:
        columns = list(dict.fromkeys(each.column for each in late))
        through, expected = min(each.through for each in late), min(e.expected_by for e in late)
        message = (
            f"{model.name} cannot move on from {through}: it waits for {listing(columns)}, which "
            f"would usually have come by {expected}."
        )
        owners = list(dict.fromkeys(series_of(each.field) for each in late))
        details = {
            "awaited_origin": awaited
            or label(parse_period(through, model.health["frequency"], "end") + 1),
            "inputs": list(dict.fromkeys(each.field for each in late)),
            "columns": columns,
            "series": None if None in owners else owners,
            "expected_by": expected,
        }
        true.append(Alert("data.late", f"{through} {' '.join(columns)}"[:500], message, details))
    replace_lasting(session, model, job, "data.late", true)


def fit_when_due(
    session: Session, model: SavedModel, trigger: Trigger, due_at: dt.datetime
) -> None:
    """Queue a due run's fit. A daily retry fits only on new data or after a failure."""
    last = session.scalar(saved_models.runs(model).limit(1))
    pins = pin_available(session, saved_models.current_version(session, model).datasets)
    is_done = last and last.status == "succeeded" and last.pins == pins
    if trigger == "retry" and is_done and not model.health.get("owes_run"):
        settle_wait(session, model, None)
    else:
        queue_refit(session, model, trigger, due_at)


def _is_ahead(schedule: Schedule, next_tick_at: dt.datetime, now: dt.datetime) -> bool:
    return next_tick_at > schedule.next_tick(now + _CLOCK_TOLERANCE)


def _retries_by(now: dt.datetime) -> dt.datetime:
    return now + RETRY_AFTER + _CLOCK_TOLERANCE


def _follow_the_clock_back(model: SavedModel, now: dt.datetime) -> None:
    """Undo the times that were set while the clock was ahead."""
    schedule = schedule_of(model)
    if schedule and model.next_tick_at and _is_ahead(schedule, model.next_tick_at, now):
        log.warning("the clock was put back; rescheduling", model=model.name)
        model.next_tick_at = schedule.next_tick(now)
    if model.retry_at and model.retry_at > _retries_by(now):
        # A check at once also ends any alert that data are late.
        model.retry_at = model.waiting_since = now


def _left_ahead(session: Session, now: dt.datetime) -> Iterator[ColumnElement[bool]]:
    """Conditions that find such models, with one calculation for each distinct schedule."""
    yield SavedModel.retry_at > _retries_by(now)
    fields = (SavedModel.cron, SavedModel.timezone, SavedModel.next_tick_at)
    for cron, zone, at in session.execute(select(*fields).distinct()):
        if (
            cron
            and zone
            and at
            and _is_ahead(Schedule.model_construct(cron=cron, timezone=zone), at, now)
        ):
            yield SavedModel.next_tick_at == at


def _start(session: Session, model: SavedModel, now: dt.datetime) -> None:
    _follow_the_clock_back(model, now)
    trigger: Trigger
    if (schedule := schedule_of(model)) and model.next_tick_at and model.next_tick_at <= now:
        trigger, due_at = "schedule", model.next_tick_at
        # Ticks missed during downtime collapse into this run, which backfills their origins.
        model.next_tick_at, model.waiting_since = schedule.next_tick(now), now
    elif model.retry_at and model.retry_at <= now:
        trigger, due_at = "retry", model.retry_at
    else:
        return
    # Set first and cleared on success, so that a run that dies is still tried again.
    model.retry_at, model.checked_at = now + RETRY_AFTER, now
    outdate_replies(session)
    names = saved_models.current_version(session, model).datasets
    sourced = select(StoredDataset.name).where(
        StoredDataset.name.in_(names), StoredDataset.source.is_not(None)
    )
    if fetched := session.scalars(sourced.order_by(StoredDataset.name)).all():
        refresh = Job(
            kind="refresh",
            trigger=trigger,
            analysis="refresh",
            spec={"datasets": list(fetched)},
            model_id=model.id,
            due_at=due_at,
        )
        jobs.enqueue(session, refresh)
    else:
        fit_when_due(session, model, trigger, due_at)


def _due(now: dt.datetime) -> ColumnElement[bool]:
    return or_(SavedModel.next_tick_at <= now, SavedModel.retry_at <= now)


def start_due_runs() -> None:
    """Each model has its own transaction, and its row lock makes a tick happen once."""
    now = clock.now()
    with database().read() as session:
        due = session.scalars(
            select(SavedModel.id).where(or_(_due(now), *_left_ahead(session, now)))
        ).all()
    for model_id in due:
        try:
            with database().write() as session:
                model = saved_models.lock(session, model_id)
                # An instant from before the lock could pass for a clock that was put back.
                _start(session, model, clock.now())
        except UNAVAILABLE:
            raise
        except Exception:
            log.exception("could not start a due run", model_id=model_id)
