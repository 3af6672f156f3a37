"""Column types that behave the same on SQLite and Postgres."""

import datetime as dt
from typing import Any

import orjson
from sqlalchemy import BigInteger, DateTime, Dialect, Double, Integer, Text, TypeDecorator

# SQLite numbers rows by itself only in a column declared INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")


class Instant(TypeDecorator[dt.datetime]):
    """SQLite drops the offset, so instants are stored in UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: dt.datetime | None, dialect: Dialect) -> dt.datetime | None:
        return value and value.astimezone(dt.UTC)

    def process_result_value(self, value: Any, dialect: Dialect) -> dt.datetime | None:
        if value is None:
            return None
        instant: dt.datetime = value
        return instant.astimezone(dt.UTC) if instant.tzinfo else instant.replace(tzinfo=dt.UTC)


class Document(TypeDecorator[Any]):
    """JSON kept as text, so key order and floats survive. NaN becomes null."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS | orjson.OPT_UTC_Z
        return None if value is None else orjson.dumps(value, option=options).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else orjson.loads(value)


class QuantileLevel(TypeDecorator[float]):
    """No level is stored as 0, because NULLs would slip through a unique constraint."""

    impl = Double
    cache_ok = True
    should_evaluate_none = True

    def process_bind_param(self, value: float | None, dialect: Dialect) -> float:
        return value or 0.0

    def process_result_value(self, value: float | None, dialect: Dialect) -> float | None:
        return value or None
