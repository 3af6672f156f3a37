"""Requeue the jobs of workers that are gone."""

import time

from tailcast_store import clock, leases
from tailcast_store.database import database
from tailcast_store.schema import Job
from tailcast_store.settings import settings
from tailcast_workers.logs import log


class LeaseSweeper:
    """An outage or a jump of the clock expires live workers' leases too, so they get a chance."""

    def __init__(self) -> None:
        self._found_at: dict[tuple[str, float | None], float] = {}
        too_far = clock.is_beyond(Job.lease_until, 2 * settings().lease_seconds)
        self._expired = leases.expired() | too_far

    def sweep(self) -> None:
        """Releases the leases that stayed expired for three heartbeats of a writable store."""
        earlier, self._found_at = self._found_at, {}
        with database().read() as session:
            if not leases.running(session, self._expired):
                return
        with database().write() as session:
            for job in leases.running(session, self._expired, lock=True):
                lease, now = (job.id, job.lease_until), time.monotonic()
                self._found_at[lease] = earlier.get(lease, now)
                if now - self._found_at[lease] > 3 * settings().heartbeat_seconds:
                    log.warning("lease expired", job=job.id, worker=job.worker)
                    leases.release(session, job, lost=True)
