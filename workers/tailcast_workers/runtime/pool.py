"""The default workers: supervised processes that poll the jobs table."""

import multiprocessing
import os
import signal
from multiprocessing.process import BaseProcess
from multiprocessing.synchronize import Semaphore

from tailcast_store import leases
from tailcast_store.database import UNAVAILABLE, database
from tailcast_store.schema import Job
from tailcast_workers.logs import configure_logging, log
from tailcast_workers.runtime.periodic import Periodic
from tailcast_workers.runtime.runner import run_job, worker_name
from tailcast_workers.runtime.watchdog import Watchdog, report_to_parent

_POLL_SECONDS = 0.5


def release_jobs_of(process_id: int, *, lost: bool) -> None:
    """Requeues what a process on this machine was running. `lost` counts against the job."""
    with database().write() as session:
        for job in leases.running(session, Job.worker == worker_name(process_id), lock=True):
            leases.release(session, job, lost=lost)


def set_up_worker(parent: int) -> None:
    """Show the supervisor that this process lives. If it dies, hand the job back and exit."""
    configure_logging()
    report_to_parent(parent, lambda: release_jobs_of(os.getpid(), lost=False))


def _work(work_arrived: Semaphore, supervisor: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    set_up_worker(supervisor)
    while True:
        try:
            with database().read() as session:
                job_id = leases.next_in_line(session)
            if job_id:
                run_job(job_id)
                continue
        except UNAVAILABLE as error:
            log.warning("database unavailable", error=str(error))
        work_arrived.acquire(timeout=_POLL_SECONDS)


class EmbeddedPool:
    """`Workers` as child processes of this one, each replaced when it dies or freezes."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._context = multiprocessing.get_context("spawn")
        self._work_arrived = self._context.Semaphore(0)
        self._processes: list[BaseProcess] = []
        self._supervisor = Periodic("supervisor", self._replace_dead, 0.2)
        self._watchdog = Watchdog(lambda: [each.pid for each in self._processes if each.pid])

    def start(self) -> None:
        self._supervisor.start()
        self._watchdog.start()

    def stop(self) -> None:
        self._watchdog.stop()
        self._supervisor.stop()
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.join()
            release_jobs_of(process.pid or 0, lost=False)

    def dispatch(self) -> None:
        """Wake the idle processes if work is waiting."""
        with database().read() as session:
            waiting = leases.next_in_line(session)
        for _ in range(self._size if waiting else 0):
            self._work_arrived.release()

    def checks(self) -> dict[str, bool]:
        return {"workers": self.live_processes() > 0}

    def live_processes(self) -> int:
        return self._watchdog.live_processes()

    def _replace_dead(self) -> None:
        dead = [process for process in self._processes if not process.is_alive()]
        self._processes = [process for process in self._processes if process not in dead]
        while len(self._processes) < self._size:
            arguments = (self._work_arrived, os.getpid())
            fresh = self._context.Process(target=_work, args=arguments, daemon=True)
            fresh.start()
            self._processes.append(fresh)
        for process in dead:
            release_jobs_of(process.pid or 0, lost=True)
