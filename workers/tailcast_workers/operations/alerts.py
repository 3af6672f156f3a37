"""Keep a model's alerts true: raise what is new, and end or retract what no longer holds."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tailcast.data.calendars import parse_period
from tailcast_store import events
from tailcast_store.database import Session
from tailcast_store.events import AlertType, News
from tailcast_store.schema import Event, Job, SavedModel


class Alert(NamedTuple):
    """An event that has yet to be reported."""

    type: AlertType | News
    occasion: str
    message: str
    details: dict[str, Any]


def report(session: Session, model: SavedModel, job: Job | None, alerts: Iterable[Alert]) -> None:
    """Each occasion is reported once."""
    for type, occasion, message, details in alerts:
        events.emit(
            session,
            type,
            message,
            occasion=occasion,
            model=model.name,
            job=job.id if job else None,
            details=details,
        )


def replace_lasting(
    session: Session, model: SavedModel, job: Job | None, type: AlertType, true: Sequence[Alert]
) -> None:
    """Leave the model with just these alerts of the type."""
    occasions = {events.full_occasion(type, model.name, alert.occasion) for alert in true}
    for event in events.lasting(session, model=model.name, type=type):
        if event.occasion not in occasions:
            events.end(session, event)
    report(session, model, job, true)


def _numbers(details: dict[str, Any]) -> list[tuple[Any, ...]]:
    return sorted((r["method"], r["level"], r["value"], r["realized"]) for r in details["rows"])


def _is_news(model: SavedModel, breach: Event) -> bool:
    """Until the model moves past the origin at which it was noticed."""
    noticed = breach.details.get("noticed_at", breach.details["date"])
    then, now = (parse_period(each, "daily", "end") for each in (noticed, model.origin or noticed))
    return then >= now


def settle_breaches(
    session: Session, model: SavedModel, job: Job, true: Iterable[Alert], after: str
) -> None:
    """A breach stays on record while it is true, and needs attention while it is news.

    `true` has all whose outcome is later than the day `after`; earlier ones stand as they are.
    """
    unreported = {events.full_occasion(a.type, model.name, a.occasion): a for a in true}
    for event in events.breaches(session, model.name, after):
        if event.ended_at and event.details["date"] <= after:
            continue
        alert = unreported.get(event.occasion)
        # Only a recent one is reported again with corrected numbers.
        is_news = _is_news(model, event)
        is_gone = alert is None and event.details["date"] > after
        if is_gone or (alert and is_news and _numbers(alert.details) != _numbers(event.details)):
            events.end(session, event, retracted=True)
            continue
        unreported.pop(event.occasion, None)
        if is_news:
            event.ended_at = None
        elif event.ended_at is None:
            events.end(session, event)
    noticed = {"noticed_at": model.origin}
    report(
        session, model, job, (a._replace(details=a.details | noticed) for a in unreported.values())
    )
