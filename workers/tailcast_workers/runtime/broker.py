"""Tell Celery workers which jobs to run."""

import ssl

from celery import Celery
from kombu.exceptions import OperationalError
from redis import RedisError

from tailcast_store import leases, presence
from tailcast_store.database import database
from tailcast_store.settings import settings
from tailcast_workers.logs import log
from tailcast_workers.runtime.watchdog import START_SECONDS

RUN_JOB = "tailcast.run_job"


def _broker_url() -> str:
    url = settings().broker_url
    assert url is not None
    return url.get_secret_value()


def make_celery() -> Celery:
    """An app that only carries job ids, with no results and no retries of its own."""
    app = Celery("tailcast", broker=_broker_url(), include=["tailcast_workers.runtime.celery_app"])
    app.conf.update(
        task_default_queue="tailcast",
        accept_content=["json"],
        task_ignore_result=True,
        # The sweeper resends what is lost; a second retry mechanism would only add duplicates.
        task_acks_late=False,
        task_publish_retry=False,
        task_time_limit=settings().job_deadline_seconds + 30,
        broker_transport_options={
            "socket_connect_timeout": 2,
            "socket_timeout": 5,
            "max_retries": 0,
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # A forked child would inherit database connections and OpenMP state.
        worker_pool_start_method="spawn",
        worker_proc_alive_timeout=START_SECONDS,
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
    )
    if app.conf.broker_url.lower().startswith("rediss:"):
        # kombu would accept any certificate. `ssl_` options in the address replace this, and
        # redis-py then checks unless they say not to.
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    return app


def send_due(app: Celery) -> None:
    """One message for each job that is due. If the broker is away, they stay queued."""
    with database().read() as session:
        due = leases.due_for_sending(session)
    sent = []
    try:
        for job_id in due:
            app.send_task(RUN_JOB, args=[job_id])
            sent.append(job_id)
    except (OperationalError, RedisError) as error:
        log.warning("broker unavailable; jobs stay queued", error=str(error))
    if sent:
        with database().write() as session:
            leases.mark_sent(session, sent)


class CeleryWorkers:
    """The API's side of workers that run elsewhere."""

    def __init__(self) -> None:
        self._app = make_celery()

    def start(self) -> None:
        """They are started by `tailcast worker`."""

    def stop(self) -> None:
        self._app.close()

    def dispatch(self) -> None:
        send_due(self._app)

    def _broker_answers(self) -> bool:
        """Asked as jobs are sent, so that the two cannot disagree about the address."""
        try:
            with self._app.connection_for_write() as connection:
                return bool(connection.default_channel.client.ping())
        except (OperationalError, RedisError) as error:
            log.warning("broker unavailable", error=str(error))
            return False

    def checks(self) -> dict[str, bool]:
        return {"broker": self._broker_answers(), "workers": self.live_processes() > 0}

    def live_processes(self) -> int:
        with database().read() as session:
            return presence.live_processes(session)
