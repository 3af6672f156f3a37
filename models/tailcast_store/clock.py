"""Two clocks: the calendar's, which dates the record, and the database's, which times leases."""

import datetime as dt
from typing import Any

from sqlalchemy import ColumnElement, Double, SQLColumnExpression
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from tailcast_store.settings import settings


def now() -> dt.datetime:
    """The present, or the instant in `TAILCAST_CLOCK_FILE` during a rehearsal."""
    if clock_file := settings().clock_file:
        return dt.datetime.fromisoformat(clock_file.read_text().strip()).astimezone(dt.UTC)
    return dt.datetime.now(dt.UTC)


class DatabaseSeconds(FunctionElement[float]):
    """Unix time by the database's clock, the one that all machines agree on."""

    type = Double()
    inherit_cache = True


def is_beyond(time: SQLColumnExpression[Any], seconds: float) -> ColumnElement[bool]:
    """Further ahead than it is ever set, which shows that the database's clock was put back."""
    return time > DatabaseSeconds() + seconds


@compiles(DatabaseSeconds, "sqlite")
def _on_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(DatabaseSeconds, "postgresql")
def _on_postgres(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"
