"""Connections and transactions, set up so that SQLite and Postgres behave alike."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import (
    URL,
    BigInteger,
    Connection,
    Engine,
    create_engine,
    event,
    exc,
    literal,
    orm,
    select,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite

from tailcast_store.schema import AuditEntry, Base, Event, Generation, Job, Pack, Vintage
from tailcast_store.settings import settings

Numbered = TypeVar("Numbered", Job, Event, AuditEntry, Vintage, Pack)
Session = orm.Session
CLASH = exc.IntegrityError
"""Another transaction wrote the same thing first."""
UNAVAILABLE = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)
"""Errors that say the database is down, full or busy, not that the statement is wrong."""


GENERATION_QUERY = "SELECT number FROM generation"


def _write_ahead_log_is_safe() -> bool:
    """Other SQLite releases can corrupt a write-ahead log that several processes share."""
    version = sqlite3.sqlite_version_info
    return (
        version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)
    )


def _sqlite_engine(url: URL) -> Engine:
    Path(url.database or "").parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    engine = create_engine(
        url,
        connect_args={"timeout": 30, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        if _write_ahead_log_is_safe():
            connection.execute("PRAGMA journal_mode = WAL")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A read that turns into a write fails at once if another writer is active, so writers
        # take the lock first. Readers hold none between statements, as on Postgres.
        if connection.get_execution_options().get("writes"):
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def _postgres_engine(url: URL) -> Engine:
    return create_engine(
        url,
        pool_pre_ping=True,
        pool_size=5,
        max_overflow=15,
        pool_timeout=10,
        hide_parameters=True,
        connect_args={"connect_timeout": 3, "tcp_user_timeout": 10_000},
    )


class Database:
    """One store's engine, and the two kinds of session on it."""

    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(url) if self.is_sqlite else _postgres_engine(url)
        self.writer = self.engine.execution_options(writes=True)

    def read(self) -> Session:
        """A session that holds no lock between statements, so each sees the newest commit."""
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, committed on leaving. Do no slow work inside: SQLite has one writer."""
        with Session(self.writer, expire_on_commit=False) as session, session.begin():
            if not self.is_sqlite:
                # Otherwise a frozen process would hold its row locks for ever.
                timeout = round(2000 * settings().lease_seconds)
                session.connection().exec_driver_sql(
                    f"SET LOCAL idle_in_transaction_session_timeout = {timeout}"
                )
            yield session
            if session.info.get("outdates_replies"):
                session.flush()
                session.execute(update(Generation.__table__).values(number=Generation.number + 1))  # type: ignore[arg-type]

    def generation(self) -> int:
        """The counter that rises whenever cached replies may be out of date."""
        with self.engine.connect() as connection:
            number: int = connection.exec_driver_sql(GENERATION_QUERY).scalar_one()
            return number


@cache
def database() -> Database:
    """The store named by this process's settings."""
    return Database(settings().store_url)


def outdate_replies(session: Session) -> None:
    """Make every API process drop its cached replies once this transaction commits."""
    session.info["outdates_replies"] = True


def insert_if_absent(session: Session, table: type[Base], **values: Any) -> bool:
    """Insert unless a unique constraint objects, even one held by a concurrent transaction."""
    insert = sqlite.insert if session.get_bind().dialect.name == "sqlite" else postgresql.insert
    statement = insert(table).values(**values).on_conflict_do_nothing()
    return session.execute(statement.returning(*table.__table__.primary_key)).first() is not None


def newest_first(
    session: Session, table: type[Numbered], limit: int, before: int | None = None, **equal: Any
) -> Sequence[Numbered]:
    """A page of the rows numbered below `before`. A filter of None is left out."""
    query = select(table).filter_by(**{k: v for k, v in equal.items() if v is not None})
    if before:
        query = query.where(table.number < literal(before, BigInteger))
    return session.scalars(query.order_by(table.number.desc()).limit(limit)).all()
