"""The trail of who changed what."""

from typing import Any

from sqlalchemy.orm import Session
from structlog.contextvars import get_contextvars

from tailcast_store.database import outdate_replies
from tailcast_store.schema import AuditEntry


def request_id() -> str | None:
    """That of the request being served, or of the one that submitted the running job."""
    return get_contextvars().get("request_id")


def actor() -> str:
    """Who is acting: a key's name, or a word in brackets."""
    name: str = get_contextvars().get("actor", "(service)")
    return name


def record(session: Session, action: str, subject: str, /, **details: Any) -> None:
    """Note a change in the transaction that makes it. The actor is the log context's."""
    session.add(
        AuditEntry(
            actor=actor(),
            action=action,
            subject=subject,
            details=details,
            request_id=request_id(),
        )
    )
    if not action.startswith("job."):
        outdate_replies(session)
