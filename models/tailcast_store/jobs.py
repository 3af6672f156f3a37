"""The job queue: adding, finding and cancelling. `leases` has the workers' side."""

from collections.abc import Sequence

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from tailcast_store import audit, clock
from tailcast_store.errors import ConflictError, NotFoundError, QueueFullError
from tailcast_store.schema import Job, JobStatus, JobVintage
from tailcast_store.settings import settings

UNFINISHED = ("queued", "running")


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
    """Raises `QueueFullError` if no more jobs may wait."""
    if count_queued(session) >= (limit := settings().max_queued_jobs):
        raise QueueFullError(
            f"The queue is full: {limit} jobs are waiting (TAILCAST_MAX_QUEUED_JOBS). Try again "
            "later, cancel some, or add workers."
        )


def enqueue(session: Session, job: Job) -> Job:
    """Adds the job, ties its pinned vintages to it, and notes it in the audit trail."""
    job.request_id = audit.request_id()
    session.add(job)
    session.flush()
    session.add_all(JobVintage(job_id=job.id, vintage_id=p["vintage"]) for p in job.pins.values())
    audit.record(
        session, "job.submit", job.id, kind=job.kind, analysis=job.analysis, trigger=job.trigger
    )
    return job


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
