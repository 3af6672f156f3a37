"""Hold a job's lease while it runs, and end the process when the job must stop."""

import os
import threading
import time
from typing import Self

from tailcast_store import leases
from tailcast_store.database import UNAVAILABLE, database
from tailcast_store.leases import LeaseLostError
from tailcast_store.schema import Job
from tailcast_store.settings import settings
from tailcast_workers.logs import log


class Heartbeat:
    """A context in which a thread renews the job's lease and enforces its deadline."""

    def __init__(self, job: Job) -> None:
        self._job, self._progress = job, 0.0
        self._deadline = time.monotonic() + settings().job_deadline_seconds
        self._ended = threading.Event()
        self._interruptible = True
        self._exiting = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.finishing()
        self._ended.set()

    def report(self, progress: float) -> None:
        """Notes progress for the next beat. It never falls, nor reaches 1 before the commit."""
        self._progress = min(max(self._progress, float(progress)), 0.99)

    def finishing(self) -> None:
        """From here the job's own commit may end its lease, which is no reason to exit."""
        with self._exiting:
            self._interruptible = False

    def _beat(self) -> None:
        while not self._ended.wait(settings().heartbeat_seconds):
            try:
                self._renew()
            except LeaseLostError:
                return self._exit()
            except UNAVAILABLE as error:
                log.warning("heartbeat missed", job=self._job.id, error=str(error))
            except Exception:
                log.exception("heartbeat failed", job=self._job.id)
        return None

    def _renew(self) -> None:
        overdue = self._interruptible and time.monotonic() > self._deadline
        with database().write() as session:
            if not overdue:
                return leases.renew(session, self._job, self._progress)
            reason = (
                f"The job passed its deadline of {settings().job_deadline_seconds:g} seconds "
                "(TAILCAST_JOB_DEADLINE_SECONDS)."
            )
            leases.fail(session, self._job, reason)
        raise LeaseLostError(self._job.id)

    def _exit(self) -> None:
        with self._exiting:
            if self._interruptible:
                log.info("job stopped; replacing this worker process", job=self._job.id)
                # Nothing else can interrupt a compiled kernel.
                os._exit(1)
