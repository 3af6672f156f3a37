"""The channels for people: alerts in a few lines of text, through Apprise."""

import hashlib
import logging
import textwrap
from collections import Counter
from collections.abc import Sequence

from apprise import Apprise, NotifyFormat, NotifyType

from tailcast.errors import InputError
from tailcast_store.schema import Event
from tailcast_store.settings import settings
from tailcast_workers.runtime.delivery import DeliveryError

_LONGEST_BODY = 3_000
_LONGEST_LINE = 400
# A month-end's alerts then come as a few messages, not as one for each fund.
_SWEEPS_BETWEEN_MESSAGES = 30


def _line(event: Event) -> str:
    if event.retracted_at:
        state = "Retracted after a correction: "
    else:
        state = "Since ended: " if event.ended_at and event.type != "forecast.breached" else ""
    about = " ".join(filter(None, (event.model, event.type)))
    return textwrap.shorten(f"{state}{about}: {event.message}", _LONGEST_LINE, placeholder=" ...")


def compose(events: Sequence[Event], longest: int) -> tuple[str, str]:
    """A title that counts them by type, and a line for each that fits in `longest` characters."""
    counts = Counter("retracted" if event.retracted_at else event.type for event in events)
    title = "Tailcast: " + ", ".join(f"{count} {type}" for type, count in counts.most_common())
    lines = [_line(event) for event in events]
    for shown in range(len(lines), 0, -1):
        rest = [f"And {len(lines) - shown} more at /v1/events."] if shown < len(lines) else []
        if len(body := "\n".join(lines[:shown] + rest)) <= longest:
            break
    return title, body[:longest]


class Notifier:
    """A `Channel` for one of Apprise's addresses."""

    def __init__(self, url: str) -> None:
        scheme = url.partition("://")[0][:20] if "://" in url else "unreadable"
        self._apprise = Apprise()
        # Apprise logs an address that it cannot read, secrets and all.
        logging.getLogger("apprise").disabled = True
        is_usable = self._apprise.add([url])
        logging.getLogger("apprise").disabled = False
        if not is_usable:
            raise InputError(f"Apprise cannot use the {scheme} address in TAILCAST_NOTIFY_URLS.")
        # Any reader sees the name, and the address may hold a password, hence a slow digest.
        digest = hashlib.pbkdf2_hmac("sha256", url.encode(), b"tailcast", 100_000).hex()
        self.name, self.batch = f"{scheme}-{digest[:8]}", 500
        self.pause_seconds = _SWEEPS_BETWEEN_MESSAGES * settings().sweep_seconds

    def send(self, events: Sequence[Event]) -> None:
        title, body = compose(events, min(self._apprise[0].body_maxlen, _LONGEST_BODY))
        # Declared as text, it is escaped for services that read markup.
        with self._apprise.notify(
            body, title, NotifyType.WARNING, body_format=NotifyFormat.TEXT, timeout=30
        ) as result:
            if not result:
                raise DeliveryError(f"Apprise reports {result.status.name.lower()}")
