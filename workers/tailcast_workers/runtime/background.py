"""What every API process does besides answering: dispatch, sweep, schedule and deliver."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Protocol

from tailcast_store import outbox, presence
from tailcast_store.database import UNAVAILABLE, database
from tailcast_store.settings import settings
from tailcast_workers.operations.schedules import start_due_runs
from tailcast_workers.runtime.delivery import Channel, deliver_due
from tailcast_workers.runtime.periodic import Periodic
from tailcast_workers.runtime.pool import EmbeddedPool
from tailcast_workers.runtime.runner import worker_name
from tailcast_workers.runtime.sweeper import LeaseSweeper
from tailcast_workers.runtime.webhook import Webhook


class Workers(Protocol):
    """What an API process needs of the embedded pool or of Celery."""

    def start(self) -> None:
        """Returns at once; processes may come up later."""

    def stop(self) -> None:
        """Ends what `start` began, and hands back any jobs that it was running."""

    def dispatch(self) -> None:
        """Tells the workers of any jobs that are due."""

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


def configured_channels() -> list[Channel]:
    """Raises `InputError` for an address that cannot work."""
    channels: list[Channel] = []
    if (url := settings().webhook_url) and (secret := settings().webhook_secret):
        channels.append(Webhook(str(url), secret.get_secret_value()))
    if addresses := settings().notify_urls.get_secret_value().split():
        from tailcast_workers.runtime.notifier import Notifier

        channels += map(Notifier, dict.fromkeys(addresses))
    return channels


class Background:
    """Each chore has its own thread, so a frozen broker or channel holds up nothing else."""

    def __init__(self) -> None:
        self.workers = configured_workers()
        self._channels = configured_channels()
        self._dispatcher = Periodic("dispatcher", self.workers.dispatch, settings().sweep_seconds)
        self._announcer = Periodic("presence", self._announce, settings().lease_seconds / 3)
        self._written_at = time.monotonic()

    def work_arrived(self) -> None:
        """Call after committing a job. Losing this call only delays the job by one sweep."""
        self._dispatcher.wake()

    def _announce(self) -> None:
        with database().write() as session:
            presence.announce(session, worker_name(os.getpid()), processes=0)
            outbox.announce(session, [channel.name for channel in self._channels])
        self._written_at = time.monotonic()

    def store_takes_writes(self) -> bool:
        """Whether it took this process's regular write within a lease. It answers at once."""
        if time.monotonic() - self._written_at < settings().lease_seconds:
            return True
        self._announcer.wake()
        return False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Starts the workers and chores, and stops them in reverse on leaving."""
        # Before any worker can make an event that they are owed.
        with suppress(*UNAVAILABLE):
            self._announce()
        parts: list[Workers | Periodic] = [
            self.workers,
            self._announcer,
            self._dispatcher,
            Periodic("sweeper", LeaseSweeper().sweep, settings().sweep_seconds),
            Periodic("scheduler", start_due_runs, settings().sweep_seconds),
            *(Periodic(c.name, partial(deliver_due, c), c.pause_seconds) for c in self._channels),
        ]
        with ExitStack() as stack:
            for part in parts:
                part.start()
                stack.callback(part.stop)
            yield
