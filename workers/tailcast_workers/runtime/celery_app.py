"""The Celery worker. A message carries only a job id; the jobs table owns retries."""

import os
from typing import Any

from celery import Celery, signals

from tailcast_store import presence
from tailcast_store.database import database
from tailcast_store.settings import settings
from tailcast_workers.logs import configure_logging
from tailcast_workers.runtime.broker import RUN_JOB, make_celery, send_due
from tailcast_workers.runtime.periodic import Periodic
from tailcast_workers.runtime.pool import set_up_worker
from tailcast_workers.runtime.runner import run_job, worker_name
from tailcast_workers.runtime.watchdog import Watchdog

app: Celery = make_celery()


def _run(job_id: str) -> None:
    run_job(job_id)
    # The job may have queued a fit, or unblocked its model's next run.
    send_due(app)


def _set_up_logging(**_: Any) -> None:
    configure_logging()


def _set_up_child(**_: Any) -> None:
    set_up_worker(os.getppid())


app.task(name=RUN_JOB)(_run)
signals.setup_logging.connect(_set_up_logging)
signals.worker_process_init.connect(_set_up_child)


def run_worker(concurrency: int) -> None:
    """Blocks until Celery shuts down, announcing its live processes meanwhile."""
    name = worker_name(os.getpid())

    pools: list[Any] = []
    watchdog = Watchdog(lambda: pools[0].info["processes"])

    def announce() -> None:
        with database().write() as session:
            presence.announce(session, name, watchdog.live_processes())

    announcer = Periodic("presence", announce, settings().lease_seconds / 3)

    def watch(sender: Any, **_: Any) -> None:
        pools.append(sender.pool)
        watchdog.start()
        announcer.start()

    signals.worker_ready.connect(watch)
    options = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    try:
        app.worker_main(["--quiet", "worker", f"--concurrency={concurrency}", *options])
    finally:
        watchdog.stop()
        announcer.stop()
        with database().write() as session:
            presence.withdraw(session, name)
