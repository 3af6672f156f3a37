"""Which Celery workers and API processes are alive."""

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from tailcast_store.clock import DatabaseSeconds
from tailcast_store.schema import WorkerPresence
from tailcast_store.settings import settings


def withdraw(session: Session, name: str) -> None:
    """Forgets a worker, whether or not it was announced."""
    session.execute(delete(WorkerPresence).where(WorkerPresence.name == name))


def announce(session: Session, name: str, processes: int) -> None:
    """Marks a worker as alive now, and forgets any unseen for a day."""
    withdraw(session, name)
    session.execute(delete(WorkerPresence).where(WorkerPresence.seen < DatabaseSeconds() - 86_400))
    session.execute(
        insert(WorkerPresence).values(name=name, processes=processes, seen=DatabaseSeconds())
    )


def live_processes(session: Session) -> int:
    """Summed over the workers seen within a lease's length."""
    recent = func.abs(WorkerPresence.seen - DatabaseSeconds()) < settings().lease_seconds
    return session.scalar(select(func.sum(WorkerPresence.processes)).where(recent)) or 0
