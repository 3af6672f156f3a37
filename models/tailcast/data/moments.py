"""Read the ways in which a user can name a time."""

import datetime as dt
import re
from typing import Literal

from tailcast.data.calendars import PERIOD_PATTERN, parse_period
from tailcast.errors import InputError


def parse_moment(name: str, text: str, edge: Literal["start", "end"]) -> dt.datetime:
    """An instant in UTC. A period or date stands for its first or last instant."""
    try:
        if re.fullmatch(r"-?[0-9]{11,}", text):
            return dt.datetime.fromtimestamp(0, dt.UTC) + dt.timedelta(milliseconds=int(text))
        if re.fullmatch(PERIOD_PATTERN, text):
            day = dt.date.fromisoformat(str(parse_period(text, "daily", edge)))
            return dt.datetime.combine(day, dt.time.min if edge == "start" else dt.time.max, dt.UTC)
        # An unescaped + in a query arrives as a space.
        instant = dt.datetime.fromisoformat(re.sub(r"(T.*) (\d\d:?\d\d)$", r"\1+\2", text))
        return instant.astimezone(dt.UTC) if instant.tzinfo else instant.replace(tzinfo=dt.UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f"{name} must be a period (2008-10, 2008Q4), an ISO date or time, or epoch "
            "milliseconds."
        ) from None


def parse_as_of(text: str | None) -> dt.datetime | None:
    """A period or date includes all of its last day. None stays None."""
    return None if text is None else parse_moment("as_of", text, "end")
