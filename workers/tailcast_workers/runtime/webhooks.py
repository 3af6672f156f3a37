"""Deliver events to the webhook, signed, at least once."""

import hashlib
import hmac
import time
from importlib.metadata import version

import httpx
import orjson

from tailcast_store import events
from tailcast_store.database import database
from tailcast_store.schema import Event
from tailcast_store.settings import settings
from tailcast_workers.logs import log


def _post(event: Event, url: str, secret: str) -> str | None:
    """What went wrong, if anything. The address stays out of it, since it can be a secret."""
    fields = ("id", "type", "created_at", "model", "job", "message", "details")
    body = orjson.dumps({name: getattr(event, name) for name in fields}, option=orjson.OPT_UTC_Z)
    timestamp = str(int(time.time()))
    signed = hmac.new(secret.encode(), f"{timestamp}.".encode() + body, hashlib.sha256)
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"tailcast/{version('tailcast')}",
        "Tailcast-Event": event.id,
        "Tailcast-Timestamp": timestamp,
        "Tailcast-Signature": f"sha256={signed.hexdigest()}",
    }
    try:
        with httpx.stream("POST", url, content=body, headers=headers, timeout=10) as reply:
            return None if reply.is_success else f"HTTP {reply.status_code}"
    except httpx.HTTPError as error:
        return type(error).__name__


def deliver_due() -> None:
    """Posts every due event, with no transaction open. With no webhook it closes the outbox."""
    url, secret = settings().webhook_url, settings().webhook_secret
    while True:
        with database().read() as session:
            if (number := events.next_due(session)) is None:
                return
        with database().write() as session:
            if url is None or secret is None:
                events.close_outbox(session)
                return
            event = events.claim(session, number)
        if event:
            if error := _post(event, str(url), secret.get_secret_value()):
                log.warning("webhook not delivered", event_id=event.id, error=error)
            with database().write() as session:
                events.settle(session, event, error)
