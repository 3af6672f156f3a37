"""Alerts, and the outbox that delivers each at least once."""

import datetime as dt
from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from tailcast_store import clock
from tailcast_store.clock import DatabaseSeconds
from tailcast_store.database import insert_if_absent
from tailcast_store.schema import Event

EventType = Literal[
    "forecast.issued",
    "forecast.restated",
    "forecast.breached",
    "fit.failed",
    "fit.degraded",
    "data.late",
    "data.revised",
    "refresh.failed",
    "regime.changed",
]

_DELIVERY_LEASE_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 3600


def emit(
    session: Session,
    type: EventType,
    message: str,
    *,
    occasion: str,
    model: str | None,
    job: str | None,
    details: dict[str, Any] | None = None,
) -> None:
    insert_if_absent(
        session,
        Event,
        occasion=f"{type} {model} {occasion}",
        type=type,
        model=model,
        job=job,
        message=message,
        details=details or {},
    )


def alerts_between(session: Session, start: dt.datetime, end: dt.datetime) -> Sequence[Event]:
    """Newest first, without the news of each forecast."""
    query = select(Event).where(
        Event.created_at.between(start, end), Event.type != "forecast.issued"
    )
    return session.scalars(query.order_by(Event.number.desc())).all()


def next_due(session: Session) -> int | None:
    due = select(Event.number).where(Event.send_after <= DatabaseSeconds())
    return session.scalar(due.order_by(Event.attempts, Event.number).limit(1))


def claim(session: Session, number: int) -> Event | None:
    """Hold an event for one delivery. If the sender dies, it falls due again."""
    return session.scalar(
        update(Event)
        .where(Event.number == number, Event.send_after <= DatabaseSeconds())
        .values(send_after=DatabaseSeconds() + _DELIVERY_LEASE_SECONDS, attempts=Event.attempts + 1)
        .returning(Event)
    )


def settle(session: Session, event: Event, error: str | None) -> None:
    pause = min(2 ** min(event.attempts - 1, 20), _LONGEST_PAUSE_SECONDS)
    session.execute(
        update(Event)
        .where(Event.number == event.number, Event.delivered_at.is_(None))
        .values(
            delivery_error=error,
            delivered_at=None if error else clock.now(),
            send_after=DatabaseSeconds() + pause if error else None,
        )
    )


def close_outbox(session: Session) -> None:
    """With no webhook, nothing is owed; one added later is not sent years of history."""
    session.execute(update(Event).where(Event.send_after.is_not(None)).values(send_after=None))
