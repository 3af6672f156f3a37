"""API keys. Only their digests are stored."""

import hashlib
import re
import secrets
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from tailcast.errors import InputError
from tailcast_store import audit, clock
from tailcast_store.database import insert_if_absent
from tailcast_store.errors import ConflictError, NotFoundError
from tailcast_store.schema import ApiKey, Role


def digest(key: str) -> str:
    """What is stored and looked up in place of the key."""
    # A key is 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()


def create(session: Session, name: str, role: Role) -> str:
    """Returns the key, which cannot be recovered later. A name is never reused."""
    if not re.fullmatch(r"[\w.@-]{1,63}", name):
        raise InputError("A key's name has up to 63 letters, digits and the marks . @ - _")
    key = f"tck_{secrets.token_hex(32)}"
    if not insert_if_absent(session, ApiKey, name=name, role=role, digest=digest(key)):
        raise ConflictError(
            f"A key named {name} exists or existed. The audit trail refers to keys by name, so "
            "choose a new one."
        )
    audit.record(session, "key.create", name, role=role)
    return key


def revoke(session: Session, name: str) -> None:
    """Keeps the row, and the first date if it was revoked before."""
    if (key := session.get(ApiKey, name)) is None:
        raise NotFoundError(f"There is no key named {name}.")
    key.revoked_at = key.revoked_at or clock.now()
    audit.record(session, "key.revoke", name)


def list_all(session: Session) -> Sequence[ApiKey]:
    """By name, revoked ones included."""
    return session.scalars(select(ApiKey).order_by(ApiKey.name)).all()
