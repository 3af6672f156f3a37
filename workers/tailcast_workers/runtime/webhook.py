"""The channel for programs: each event as signed JSON."""

import hashlib
import hmac
import time
from collections.abc import Sequence
from importlib.metadata import version

import httpx
import orjson

from tailcast_store.outbox import WEBHOOK
from tailcast_store.schema import Event
from tailcast_store.settings import settings
from tailcast_workers.runtime.delivery import DeliveryError

_FIELDS = ("id", "type", "created_at", "model", "job", "message", "details")
# A wrong address or secret (401, 403, 404) is worth waiting out, since somebody can mend it.
_FINAL_STATUSES = (400, 410, 413, 415, 422)


class Webhook:
    """A `Channel`."""

    def __init__(self, url: str, secret: str) -> None:
        self.name, self.batch, self.pause_seconds = WEBHOOK, 1, settings().sweep_seconds
        self._url, self._secret = url, secret.encode()

    def send(self, events: Sequence[Event]) -> None:
        [event] = events
        fields = {name: getattr(event, name) for name in _FIELDS}
        body, timestamp = orjson.dumps(fields, option=orjson.OPT_UTC_Z), str(int(time.time()))
        signed = hmac.new(self._secret, f"{timestamp}.".encode() + body, hashlib.sha256)
        headers = {
            "Content-Type": "application/json",
            "User-Agent": f"tailcast/{version('tailcast')}",
            "Tailcast-Event": event.id,
            "Tailcast-Timestamp": timestamp,
            "Tailcast-Signature": f"sha256={signed.hexdigest()}",
        }
        try:
            with httpx.stream(
                "POST", self._url, content=body, headers=headers, timeout=10
            ) as reply:
                status = reply.status_code
        except httpx.HTTPError as error:
            raise DeliveryError(type(error).__name__) from None
        if not reply.is_success:
            raise DeliveryError(f"HTTP {status}", final=status in _FINAL_STATUSES)
