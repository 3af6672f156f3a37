"""The job queue: adding, finding and cancelling. `leases` has the workers' side."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from tailcast_store import audit, clock
from tailcast_store.errors import ConflictError, NotFoundError, QueueFullError
from tailcast_store.schema import Job, JobStatus, JobVintage, Lane, PinnedRecord
from tailcast_store.settings import settings

UNFINISHED = ("queued", "running")
_SHORT_SECONDS = 10


def get(session: Session, job_id: str) -> Job:
    """Raises `NotFoundError` for an unknown id."""
    if (job := session.scalar(select(Job).where(Job.id == job_id))) is None:
        raise NotFoundError(f"There is no job {job_id!r}.")
    return job


def count_queued(session: Session) -> int:
    """The jobs that are waiting, not those that are running."""
    return session.execute(select(func.count()).where(Job.status == "queued")).scalar_one()


def counts(session: Session) -> Sequence[tuple[str, JobStatus, int]]:
    """How many jobs there are of each analysis and status."""
    query = select(Job.analysis, Job.status, func.count()).group_by(Job.analysis, Job.status)
    return session.execute(query).all()


def with_key(session: Session, key: str) -> Job | None:
    """The job that was submitted with this idempotency key."""
    return session.scalar(select(Job).where(Job.idempotency_key == key))


def require_room(session: Session) -> None:
    """Raises `QueueFullError` if no more requests may wait. Runs that start by themselves do not
    count, since a model has only one."""
    waiting = select(func.count()).where(Job.status == "queued", Job.trigger == "request")
    if session.execute(waiting).scalar_one() >= (limit := settings().max_queued_jobs):
        raise QueueFullError(
            f"The queue is full: {limit} jobs are waiting (TAILCAST_MAX_QUEUED_JOBS). Try again "
            "later, cancel some, or add workers."
        )


def _lane(job: Job) -> Lane:
    if job.model_id is None:
        return "long" if (job.estimated_seconds or 0) > _SHORT_SECONDS else "short"
    if job.kind == "refresh":
        return "due_fetches"
    return "requested_runs" if job.trigger == "request" else "automatic_runs"


def _tie_vintages(session: Session, pinning: Collection[Job]) -> None:
    session.add_all(
        JobVintage(job_id=job.id, vintage_id=pin["vintage"])
        for job in pinning
        for pin in job.pins.values()
    )


def enqueue_all(session: Session, added: Collection[Job]) -> None:
    """Adds the jobs, ties their pinned vintages to them, and notes them in the audit trail."""
    for job in added:
        job.request_id, job.lane = audit.request_id(), _lane(job)
    session.add_all(added)
    session.flush()
    _tie_vintages(session, added)
    for job in added:
        audit.record(
            session, "job.submit", job.id, kind=job.kind, analysis=job.analysis, trigger=job.trigger
        )


def enqueue(session: Session, job: Job) -> Job:
    """`enqueue_all` for one job, which it returns."""
    enqueue_all(session, [job])
    return job


def waiting_runs(session: Session, model_ids: Collection[int]) -> dict[int | None, Job]:
    """By model, its newest run that has not started. No worker can claim it before the commit."""
    query = select(Job).filter_by(kind="refit", status="queued").where(Job.model_id.in_(model_ids))
    found = session.scalars(query.order_by(Job.number).with_for_update(key_share=True))
    return {job.model_id: job for job in found}


def amend(session: Session, changes: Mapping[Job, Mapping[str, Any]]) -> None:
    """Give waiting jobs other fields, pins among them. They keep their places in the queue."""
    session.execute(delete(JobVintage).where(JobVintage.job_id.in_([job.id for job in changes])))
    for job, fields in changes.items():
        for name, value in fields.items():
            setattr(job, name, value)
    _tie_vintages(session, changes)


def cancel(session: Session, job_id: str) -> Job:
    """End a job now. Its worker sees this at the next heartbeat, and can store nothing."""
    cancelled = session.scalar(
        update(Job)
        .where(Job.id == job_id, Job.status.in_(UNFINISHED))
        .values(status="cancelled", finished_at=clock.now())
        .returning(Job)
    )
    if cancelled:
        audit.record(session, "job.cancel", job_id)
    job = get(session, job_id)
    if job.status != "cancelled":
        raise ConflictError(f"The job {job_id} has already {job.status}.")
    return job


def remove(session: Session, job: Job) -> None:
    """Deletes a job that has no result, and lets go of what it pinned."""
    for pinned in (JobVintage, PinnedRecord):
        session.execute(delete(pinned).filter_by(job_id=job.id))
    session.delete(job)
    audit.record(session, "job.delete", job.id, kind=job.kind, analysis=job.analysis)
