"""What each channel is owed. An event is owed to the channels known when it is made."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import ColumnElement, delete, func, insert, literal, select, true, update
from sqlalchemy.orm import Session

from tailcast_store import clock
from tailcast_store.clock import DatabaseSeconds
from tailcast_store.database import insert_if_absent
from tailcast_store.schema import Channel, Delivery, Event
from tailcast_store.settings import settings

WEBHOOK = "webhook"
MOST_ATTEMPTS = 84
"""Three days' worth."""
_HOLD_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 3600
_FORGET_SECONDS = 30 * 86_400


def announce(session: Session, channels: Collection[str]) -> None:
    """Note that this process serves them, and forget any that none has for a month."""
    for name in sorted(channels):
        if not insert_if_absent(session, Channel, name=name, seen=DatabaseSeconds()):
            session.execute(update(Channel).filter_by(name=name).values(seen=DatabaseSeconds()))
    gone = delete(Channel).where(Channel.seen < DatabaseSeconds() - _FORGET_SECONDS)
    if names := session.scalars(gone.returning(Channel.name)).all():
        owed = update(Delivery).where(Delivery.channel.in_(names), Delivery.send_after.is_not(None))
        session.execute(owed.values(send_after=None))


def owe(session: Session, occasion: str, *, is_news: bool) -> None:
    """Queue a new event's deliveries. People are not sent mere news."""
    pairs = select(Event.number, Channel.name, literal(0.0), literal(0)).join(Channel, true())
    pairs = pairs.where(Event.occasion == occasion)
    pairs = pairs.where(Channel.name == WEBHOOK) if is_news else pairs
    session.execute(
        insert(Delivery).from_select(["event", "channel", "send_after", "attempts"], pairs)
    )


def owe_retraction(session: Session, event: Event) -> None:
    """Whoever was told of an alert, or was about to be, is told that it was never true."""
    told = update(Delivery).where(Delivery.event == event.number, Delivery.channel != WEBHOOK)
    session.execute(told.values(send_after=0.0, attempts=0, delivered_at=None, error=None))


def _is_due() -> ColumnElement[bool]:
    too_far = clock.is_beyond(Delivery.send_after, 2 * _LONGEST_PAUSE_SECONDS)
    return (Delivery.send_after <= DatabaseSeconds()) | too_far


def due(session: Session, channel: str, limit: int) -> Sequence[int]:
    """The numbers of events to deliver, those tried least first."""
    query = select(Delivery.event).where(Delivery.channel == channel, _is_due())
    return session.scalars(query.order_by(Delivery.attempts, Delivery.event).limit(limit)).all()


def claim(session: Session, channel: str, numbers: Collection[int]) -> dict[Event, int]:
    """Hold events for one attempt, given by number. If the sender dies, they fall due again."""
    held = session.execute(
        update(Delivery)
        .where(Delivery.channel == channel, Delivery.event.in_(numbers), _is_due())
        .values(send_after=DatabaseSeconds() + _HOLD_SECONDS, attempts=Delivery.attempts + 1)
        .returning(Delivery.event, Delivery.attempts)
    )
    attempts = dict(iter(held))
    events = select(Event).where(Event.number.in_(attempts)).order_by(Event.number)
    return {event: attempts[event.number] for event in session.scalars(events)}


def settle(
    session: Session, channel: str, claimed: Mapping[Event, int], error: str | None, *, final: bool
) -> None:
    """Note how an attempt went. After an error that is not `final`, the pause doubles."""
    for event, attempt in claimed.items():
        again = error and not final and attempt < MOST_ATTEMPTS
        pause = min(2 ** (attempt - 1), _LONGEST_PAUSE_SECONDS)
        session.execute(
            update(Delivery)
            .filter_by(event=event.number, channel=channel, attempts=attempt)
            .values(
                error=error,
                delivered_at=None if error else clock.now(),
                send_after=DatabaseSeconds() + pause if again else None,
            )
        )


def of_events(session: Session, numbers: Collection[int]) -> Sequence[Delivery]:
    """Made, owed or given up, by channel."""
    query = select(Delivery).where(Delivery.event.in_(numbers))
    return session.scalars(query.order_by(Delivery.channel)).all()


def count_undelivered(session: Session) -> int:
    """Events that failed on a channel in use: still tried, or given up with no success since."""
    failed: set[int] = set()
    in_use = Channel.seen > DatabaseSeconds() - 2 * settings().lease_seconds
    for channel in session.scalars(select(Channel.name).where(in_use)).all():
        own = select(Delivery.event).filter_by(channel=channel)
        taken = own.with_only_columns(func.max(Delivery.event)).where(
            Delivery.delivered_at.is_not(None)
        )
        matters = Delivery.send_after.is_not(None) | (Delivery.event > (session.scalar(taken) or 0))
        failed.update(session.scalars(own.where(Delivery.error.is_not(None), matters)))
    return len(failed)
