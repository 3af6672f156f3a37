"""Run one job. The embedded pool and Celery both call `run_job`."""

import os
import socket
import time
from collections.abc import Callable

from structlog.contextvars import bound_contextvars
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from tailcast.errors import FitError, InputError
from tailcast.numerics.execution import Execution
from tailcast_store import leases
from tailcast_store.database import UNAVAILABLE, database
from tailcast_store.leases import LeaseLostError
from tailcast_store.schema import Job, JobKind
from tailcast_store.settings import settings
from tailcast_workers.logs import log
from tailcast_workers.operations.analysis_jobs import Commit, run_analysis, run_replay
from tailcast_workers.operations.model_runs import run_refit
from tailcast_workers.operations.refresh import run_refresh
from tailcast_workers.runtime.heartbeat import Heartbeat

_WORK: dict[JobKind, Callable[[Job, Execution], Commit]] = {
    "analysis": run_analysis,
    "replay": run_replay,
    "refit": run_refit,
    "refresh": run_refresh,
}


def worker_name(process_id: int) -> str:
    """How the jobs table identifies a process on this machine."""
    return f"{socket.gethostname()}:{process_id}"


def _patiently() -> Retrying:
    """Ride out a database restart. After a lease's length the job belongs to the sweeper."""
    return Retrying(
        retry=retry_if_exception_type(UNAVAILABLE),
        wait=wait_exponential(0.1, max=2),
        stop=stop_after_delay(settings().lease_seconds),
        reraise=True,
    )


def _transact(commit: Commit) -> None:
    with database().write() as session:
        commit(session)


def _work(job: Job) -> None:
    try:
        with Heartbeat(job) as heartbeat:
            execution = Execution(settings().threads, heartbeat.report)
            commit = _patiently()(_WORK[job.kind], job, execution)
            heartbeat.finishing()
            return _patiently()(_transact, commit)
    except LeaseLostError:
        raise
    except UNAVAILABLE as error:
        # A disk too full for the result is not the job's fault, so it costs no attempt.
        log.warning("database unavailable; handing the job back", error=str(error))
        return _transact(lambda session: leases.release(session, job, lost=False))
    except (InputError, FitError) as error:
        reason = str(error)
    except Exception as error:
        log.exception("job crashed")
        reason = f"Unexpected {type(error).__name__}. The worker's log has it under {job.id}."
    log.warning("job failed", error=reason)
    return _patiently()(_transact, lambda session: leases.fail(session, job, reason))


def run_job(job_id: str) -> None:
    """Claim, compute and store that job or, if it is another's turn, that one."""
    with database().write() as session:
        job = leases.claim(session, job_id, worker_name(os.getpid()))
    if job is None:
        return
    started = time.monotonic()
    with bound_contextvars(job=job.id, attempt=job.attempt, request_id=job.request_id):
        log.info("job started", kind=job.kind, analysis=job.analysis)
        try:
            _work(job)
        except LeaseLostError:
            log.warning("job was cancelled or handed on; nothing stored")
        else:
            log.info("job ended", seconds=round(time.monotonic() - started, 3))
