"""What every API process does besides answering: dispatch, sweep, schedule and deliver."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from tailcast_store import leases
from tailcast_store.database import database
from tailcast_store.settings import settings
from tailcast_workers.logs import log
from tailcast_workers.operations.schedules import start_due_runs
from tailcast_workers.runtime.periodic import Periodic
from tailcast_workers.runtime.pool import EmbeddedPool
from tailcast_workers.runtime.webhooks import deliver_due


class Workers(Protocol):
    """What an API process needs of the embedded pool or of Celery."""

    def start(self) -> None:
        """Returns at once; processes may come up later."""

    def stop(self) -> None:
        """Ends what `start` began, and hands back any jobs that it was running."""

    def dispatch(self) -> None:
        """Tells the workers of any jobs that are due."""

    def abandon(self, workers: Collection[str]) -> None:
        """Gives up on workers whose leases expired."""

    def checks(self) -> dict[str, bool]:
        """What readiness depends on, by name, and whether each part answers."""

    def live_processes(self) -> int:
        """How many could be running jobs now."""


def configured_workers() -> Workers:
    """Celery if a broker is set, and otherwise the embedded pool."""
    if settings().broker_url is None:
        return EmbeddedPool(settings().workers)
    from tailcast_workers.runtime.broker import CeleryWorkers

    return CeleryWorkers()


class Background:
    """Each chore has its own thread, so a frozen broker or webhook holds up nothing else."""

    def __init__(self) -> None:
        self.workers = configured_workers()
        self._dispatcher = Periodic("dispatcher", self.workers.dispatch, settings().sweep_seconds)

    def work_arrived(self) -> None:
        """Call after committing a job. Losing this call only delays the job by one sweep."""
        self._dispatcher.wake()

    def _sweep(self) -> None:
        with database().read() as session:
            any_expired = bool(leases.running(session, leases.expired()))
        if any_expired:
            with database().write() as session:
                lost = leases.running(session, leases.expired(), lock=True)
                for job in lost:
                    log.warning("lease expired", job=job.id, worker=job.worker)
                    leases.release(session, job, lost=True)
            self.workers.abandon({job.worker for job in lost if job.worker})
        start_due_runs()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Starts the workers and chores, and stops them in reverse on leaving."""
        sweeper = Periodic("sweeper", self._sweep, settings().sweep_seconds)
        courier = Periodic("webhooks", deliver_due, settings().sweep_seconds)
        with ExitStack() as stack:
            for part in (self.workers, self._dispatcher, sweeper, courier):
                part.start()
                stack.callback(part.stop)
            yield
