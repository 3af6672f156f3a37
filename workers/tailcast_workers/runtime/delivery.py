"""Empty the outbox into the channels that this process has the settings for."""

from collections.abc import Sequence
from typing import Protocol

from tailcast_store import outbox
from tailcast_store.database import database
from tailcast_store.schema import Event
from tailcast_workers.logs import log


class DeliveryError(Exception):
    """Its text is stored and shown, so it never holds the address, which can be a secret."""

    def __init__(self, reason: str, *, final: bool = False) -> None:
        super().__init__(reason)
        self.final = final
        """Whether it is the message that is refused, so that sending it again cannot help."""


class Channel(Protocol):
    """Somewhere that events go."""

    name: str
    batch: int
    """The most events in one message."""
    pause_seconds: float
    """Between looks at the outbox."""

    def send(self, events: Sequence[Event]) -> None:
        """Raises `DeliveryError` unless they were taken."""


def deliver_due(channel: Channel) -> None:
    """Sends all that is due, at least once, with no transaction open meanwhile."""
    while True:
        with database().read() as session:
            numbers = outbox.due(session, channel.name, channel.batch)
        if not numbers:
            return
        with database().write() as session:
            claimed = outbox.claim(session, channel.name, numbers)
        error, final = None, False
        try:
            if claimed:
                channel.send(list(claimed))
        except DeliveryError as failure:
            error, final = str(failure), failure.final
            ids = [event.id for event in claimed]
            log.warning("events not delivered", channel=channel.name, ids=ids, error=error)
        with database().write() as session:
            outbox.settle(session, channel.name, claimed, error, final=final)
        if len(numbers) < channel.batch:
            return
