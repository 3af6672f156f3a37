"""One number per row, for alerting rules."""

import datetime as dt
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tailcast_store import clock, jobs, outbox, saved_models
from tailcast_store.schema import Job, SavedModel
from tailcast_store.settings import settings
from tailcast_workers.operations.lateness import is_overdue, waiting_for


class Monitor(NamedTuple):
    model: str | None
    monitor: str
    value: float
    alert: bool
    meaning: str


def _positive(model: str | None, name: str, value: float, meaning: str) -> Monitor:
    return Monitor(model, name, value, value > 0, meaning)


def _of_model(model: SavedModel, failed: bool, now: dt.datetime) -> Iterator[Monitor]:
    name, health = model.name, model.health
    days_stale = saved_models.days_stale(model.current_through, now)
    overdue, meaning = is_overdue(model, now), "; an alert once its data are overdue"
    yield Monitor(
        name, "stale", days_stale > 0, overdue, f"1 if the period forecast has ended{meaning}"
    )
    yield Monitor(
        name, "days_stale", days_stale, overdue, f"Days since the period forecast ended{meaning}"
    )
    awaited = waiting_for(model, now)
    yield Monitor(
        name,
        "waiting",
        len({each.field for each in awaited}),
        any(each.late for each in awaited),
        "Inputs that hold back the next origin; an alert once one is later than usual",
    )
    yield _positive(name, "last_run_failed", failed, "1 if the latest finished run failed")
    for key, meaning in (
        ("degraded_fits", "Methods with a degraded or failed fit at the newest origin"),
        ("breaches", "New outcomes that fell below a loss quantile of the headline method"),
        ("regime_changes", "Series whose likeliest regime changed at the newest origin"),
    ):
        yield _positive(name, key, health.get(key, 0), meaning)
    revision = health.get("largest_revision", 0.0)
    yield Monitor(
        name,
        "largest_revision",
        revision,
        revision >= settings().large_revision,
        "Largest revision of an input at the newest origin, in standard deviations",
    )


def _of_service(session: Session, workers: int, now: dt.datetime) -> Iterator[Monitor]:
    queued = jobs.count_queued(session)
    oldest = session.scalar(select(func.min(Job.created_at)).where(Job.status == "queued"))
    waited = (now - oldest).total_seconds() if oldest else 0
    undelivered = outbox.count_undelivered(session)
    yield Monitor(None, "workers", workers, workers == 0, "Live worker processes")
    yield Monitor(None, "queued_jobs", queued, queued >= settings().max_queued_jobs, "Waiting jobs")
    yield Monitor(
        None, "queue_wait_seconds", waited, waited > 3600, "Age of the oldest waiting job"
    )
    yield _positive(None, "undelivered_events", undelivered, "Events that a channel has not taken")


def all_monitors(session: Session, workers: int) -> list[Monitor]:
    """The service's, then each active model's."""
    now = clock.now()
    last_outcome = (
        select(Job.status)
        .where(Job.model_id == SavedModel.id, Job.kind == "refit")
        .where(Job.status.in_(("succeeded", "failed")))
        .order_by(Job.number.desc())
        .limit(1)
        .scalar_subquery()
    )
    active = select(SavedModel, last_outcome).where(SavedModel.archived_at.is_(None))
    rows = list(_of_service(session, workers, now))
    for model, outcome in session.execute(active.order_by(SavedModel.name)):
        rows += _of_model(model, outcome == "failed", now)
    return rows
