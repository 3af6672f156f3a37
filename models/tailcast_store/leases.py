"""Claiming, holding and ending jobs. Every write is fenced by the attempt number."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, func, or_, select, update
from sqlalchemy.orm import Session, aliased

from tailcast_store import clock, events
from tailcast_store.clock import DatabaseSeconds
from tailcast_store.events import AlertType
from tailcast_store.jobs import UNFINISHED
from tailcast_store.schema import Job, Lane, SavedModel
from tailcast_store.settings import settings

MOST_LOST_WORKERS = 3
_CLAIMING_LOCK = int.from_bytes(b"claiming")
_RESEND_BATCH = 50
_LONGEST_RESEND_SECONDS = 60


class LeaseLostError(Exception):
    """The job was cancelled, or given to another worker."""


@cache
def _claimable() -> ColumnElement[bool]:
    """Queued, and not behind an earlier run of the same model, which must issue first.

    Due fetches go one at a time, so that each finds what those before it have fetched.
    """
    other = aliased(Job)
    is_behind = exists().where(
        other.model_id == Job.model_id, other.number < Job.number, other.status.in_(UNFINISHED)
    )
    fetching = exists().where(other.lane == "due_fetches", other.status == "running")
    return (Job.status == "queued") & ~is_behind & ((Job.lane != "due_fetches") | ~fetching)


def _in_line() -> Select[str]:
    return select(Job.id).where(_claimable()).order_by(Job.number)


@cache
def _first_of_each_lane() -> Select[Lane, str]:
    """Built once: every idle process asks, and building costs more than running it."""
    oldest = select(func.min(Job.number)).where(_claimable()).group_by(Job.lane)
    firsts = select(Job.lane, Job.id).where(Job.number.in_(oldest.correlate(None)))
    return firsts.order_by(Job.number)


def _rest_left(session: Session, lane: Lane) -> float:
    """After a job its lane gives way for as long as the job took. Negative once that is over."""
    done = select(Job.started_at, Job.finished_at).filter_by(lane=lane)
    now, left = clock.now(), -math.inf
    for status in ("succeeded", "failed"):
        last = done.filter_by(status=status).order_by(Job.number.desc()).limit(1)
        for started, finished in session.execute(last):
            if started and finished and started <= finished <= now:
                left = max(left, ((finished - started) - (now - finished)).total_seconds())
    return left


def next_in_line(session: Session) -> str | None:
    """The id of the job whose turn it is: the oldest in the lane that is owed a worker.

    Lanes share the workers evenly, and then their time, so that no kind of job starves another.
    """
    heads = dict(session.execute(_first_of_each_lane()).all())
    if len(heads) < 2:
        return next(iter(heads.values()), None)
    busy = Counter(session.scalars(select(Job.lane).filter_by(status="running")))

    def turn(lane: Lane) -> tuple[int, bool, float]:
        rest = _rest_left(session, lane)
        return busy[lane], lane != "short" or rest > 0, rest

    return heads[min(heads, key=turn)]


def claim(session: Session, called_for: str, worker: str) -> Job | None:
    """Starts a new attempt of the job whose turn it is, under a lease. None if all must wait.

    A broker delivers in the order of arrival, so that may not be the job that was `called_for`.
    """
    if session.get_bind().dialect.name == "postgresql":
        session.execute(select(func.pg_advisory_xact_lock(_CLAIMING_LOCK)))
    job = None
    # It may be cancelled between the two statements.
    while job is None and (job_id := next_in_line(session)):
        job = session.scalar(
            update(Job)
            .filter_by(id=job_id, status="queued")
            .values(
                status="running",
                attempt=Job.attempt + 1,
                worker=worker,
                lease_until=DatabaseSeconds() + settings().lease_seconds,
                started_at=clock.now(),
            )
            .returning(Job)
            .execution_options(synchronize_session=False)
        )
    if job is None or job.id != called_for:
        passed_over = select(Job).filter_by(id=called_for, status="queued")
        for unsent in session.scalars(passed_over.with_for_update(skip_locked=True)):
            unsent.times_sent = 0
    return job


def _fenced_update(session: Session, job: Job, **values: Any) -> None:
    changed = session.scalar(
        update(Job)
        .where(Job.id == job.id, Job.attempt == job.attempt, Job.status == "running")
        .values(**values)
        .returning(Job.id)
        .execution_options(synchronize_session=False)
    )
    if changed is None:
        raise LeaseLostError(job.id)


def renew(session: Session, job: Job, progress: float) -> None:
    """Extends the lease and records progress, or raises `LeaseLostError`."""
    until = DatabaseSeconds() + settings().lease_seconds
    _fenced_update(session, job, lease_until=until, progress=progress)


def succeed(session: Session, job: Job) -> None:
    """Open the transaction that stores a job's output."""
    _fenced_update(session, job, status="succeeded", progress=1.0, finished_at=clock.now())


def fail(session: Session, job: Job, error: str) -> None:
    """Ends the job, with an event if it was a refit or a refresh."""
    error = error.replace("\0", "")
    _fenced_update(session, job, status="failed", error=error, finished_at=clock.now())
    if job.kind in ("refit", "refresh"):
        type: AlertType = "fit.failed" if job.kind == "refit" else "refresh.failed"
        model = session.scalar(select(SavedModel.name).where(SavedModel.id == job.model_id))
        # Daily retries would otherwise pile up alerts that say the same.
        for earlier in events.lasting(session, type=type, model=model):
            if earlier.message == error:
                events.end(session, earlier)
        events.emit(session, type, error, occasion=job.id, model=model, job=job.id)


def release(session: Session, job: Job, *, lost: bool) -> None:
    """Put a running job back in the queue. A clean shutdown does not count against it."""
    if lost and job.lost_workers + 1 >= MOST_LOST_WORKERS:
        reason = (
            f"{MOST_LOST_WORKERS} workers died while running this job; it may need more memory."
        )
        return fail(session, job, reason)
    return _fenced_update(
        session,
        job,
        status="queued",
        progress=0.0,
        lost_workers=job.lost_workers + lost,
        times_sent=0,
        send_after=0.0,
    )


def expired() -> ColumnElement[bool]:
    """A condition for `running`: the lease has run out."""
    return Job.lease_until < DatabaseSeconds()


def running(session: Session, which: ColumnElement[bool], *, lock: bool = False) -> Sequence[Job]:
    """The running jobs that meet a condition. `lock` skips rows that others hold."""
    query = select(Job).where(Job.status == "running", which)
    # A locked row belongs to a worker that is storing its result this moment.
    return session.scalars(query.with_for_update(skip_locked=True) if lock else query).all()


@cache
def _due_for_sending() -> Select[str]:
    front = _in_line().limit(_RESEND_BATCH).correlate(None)
    too_far = clock.is_beyond(Job.send_after, 2 * _LONGEST_RESEND_SECONDS)
    again = (Job.send_after <= DatabaseSeconds()) | too_far
    due = or_(Job.times_sent == 0, Job.id.in_(front) & again)
    return _in_line().where(due)


def due_for_sending(session: Session) -> Sequence[str]:
    """Jobs never sent, and the front of the queue again in case the broker lost them."""
    return session.scalars(_due_for_sending()).all()


def mark_sent(session: Session, job_ids: Sequence[str]) -> None:
    """Doubles each job's pause before it is sent again, up to a minute."""
    query = select(Job).where(Job.id.in_(job_ids), Job.status == "queued")
    for job in session.scalars(query.with_for_update(skip_locked=True)):
        pause = settings().sweep_seconds * 2 ** min(job.times_sent + 1, 20)
        job.send_after = DatabaseSeconds() + min(pause, _LONGEST_RESEND_SECONDS)
        job.times_sent += 1
