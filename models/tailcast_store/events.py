"""News and alerts. `outbox` has their way out."""

import datetime as dt
from collections.abc import Collection, Sequence
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from tailcast_store import clock, outbox
from tailcast_store.database import insert_if_absent, outdate_replies
from tailcast_store.schema import Event

News = Literal["forecast.issued", "forecast.restated", "forecast.withdrawn", "forecast.reinstated"]
AlertType = Literal[
    "forecast.breached",
    "limit.breached",
    "fit.failed",
    "fit.degraded",
    "data.late",
    "data.revised",
    "refresh.failed",
    "regime.changed",
]


def emit(
    session: Session,
    type: News | AlertType,
    message: str,
    *,
    occasion: str,
    model: str | None,
    job: str | None,
    details: dict[str, Any] | None = None,
) -> None:
    """Report it, unless this occasion is reported already. An alert lasts until it is ended."""
    now, occasion = clock.now(), full_occasion(type, model, occasion)
    is_news = type in get_args(News)
    is_new = insert_if_absent(
        session,
        Event,
        occasion=occasion,
        type=type,
        model=model,
        job=job,
        message=message,
        details=details or {},
        created_at=now,
        ended_at=now if is_news else None,
    )
    if is_new:
        outbox.owe(session, occasion, is_news=is_news)
    outdate_replies(session)


def full_occasion(type: str, model: str | None, occasion: str) -> str:
    """As it is stored."""
    return f"{type} {model} {occasion}"


def end(session: Session, event: Event, *, retracted: bool = False) -> None:
    """Stop asking for attention. The occasion is freed, so that it can be reported again."""
    now = clock.now()
    event.ended_at = event.ended_at or now
    if retracted and not event.retracted_at:
        outbox.owe_retraction(session, event)
    event.retracted_at = now if retracted else None
    # A breach that is true stays one, and is reported only once.
    if retracted or event.type != "forecast.breached":
        event.occasion = event.id
    session.flush()
    outdate_replies(session)


def lasting(session: Session, at: dt.datetime | None = None, **equal: Any) -> Sequence[Event]:
    """The alerts that need attention now, or that did then, newest first."""
    unended: ColumnElement[bool] = Event.ended_at.is_(None)
    if at:
        unended = (unended | (Event.ended_at > at)) & (Event.created_at <= at)
    query = select(Event).filter_by(**equal).where(unended)
    return session.scalars(query.order_by(Event.number.desc())).all()


def end_all(session: Session, model: str, **equal: Any) -> None:
    """End a model's alerts, or some of them."""
    for event in lasting(session, model=model, **equal):
        end(session, event)


def breaches(session: Session, model: str, after: str) -> Sequence[Event]:
    """Those that are not retracted. Of the ended ones, only any reported since that day."""
    query = select(Event).filter_by(model=model, type="forecast.breached", retracted_at=None)
    if after:
        since = dt.datetime.fromisoformat(after).replace(tzinfo=dt.UTC)
        query = query.where(Event.ended_at.is_(None) | (Event.created_at > since))
    return session.scalars(query).all()


def between(
    session: Session,
    model: str,
    types: Collection[str],
    start: dt.datetime | None,
    stop: dt.datetime,
) -> Sequence[Event]:
    """A model's from after `start` through `stop`, unless retracted by then, oldest first."""
    true = Event.retracted_at.is_(None) | (Event.retracted_at > stop)
    query = select(Event).where(Event.type.in_(types), Event.created_at <= stop, true)
    query = query.where(Event.model == model)
    query = query.where(Event.created_at > start) if start else query
    return session.scalars(query.order_by(Event.number)).all()
