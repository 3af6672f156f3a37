"""Browsers' sessions. Each stands for a key until it expires, and only its digest is stored."""

import datetime as dt
import secrets

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from tailcast_store import clock
from tailcast_store.database import outdate_replies
from tailcast_store.keys import digest
from tailcast_store.schema import Login
from tailcast_store.settings import settings


def _lifetime() -> dt.timedelta:
    return dt.timedelta(hours=settings().session_hours)


def start(session: Session, key: str) -> str:
    """The token for a new session under this key. Expired sessions are cleared away."""
    session.execute(delete(Login).where(Login.created_at < clock.now() - _lifetime()))
    token = secrets.token_hex(32)
    session.add(Login(digest=digest(token), key_digest=digest(key)))
    outdate_replies(session)
    return token


def end(session: Session, token: str) -> None:
    """So that a copy of the cookie is worth nothing either."""
    session.execute(delete(Login).filter_by(digest=digest(token)))
    outdate_replies(session)


def by_digest(session: Session) -> dict[str, Login]:
    """Some may have expired."""
    return {login.digest: login for login in session.scalars(select(Login))}


def is_current(login: Login) -> bool:
    """One that began under a clock far ahead does not last until then."""
    return abs(clock.now() - login.created_at) < _lifetime()
