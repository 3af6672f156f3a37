"""Connections and transactions, set up so that SQLite and Postgres behave alike."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import repeat
from typing import Any, TypeVar

from sqlalchemy import (
    URL,
    BigInteger,
    Engine,
    exc,
    literal,
    orm,
    select,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite

from tailcast_store.schema import AuditEntry, Base, Event, Generation, Job, Pack, Vintage
from tailcast_store.settings import settings
from tailcast_store.sqlite import create as create_sqlite

Numbered = TypeVar("Numbered", Job, Event, AuditEntry, Vintage, Pack)
Session = orm.Session
CLASH = exc.IntegrityError
"""Another transaction wrote the same thing first."""
UNAVAILABLE = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)
"""The database is down, full, busy or read-only. The statement itself may be sound."""


GENERATION_QUERY = "SELECT number FROM generation"


def _engine(url: URL) -> Engine:
    if url.get_backend_name() == "sqlite":
        return create_sqlite(url)
    # Importing psycopg takes a tenth of a second.
    from tailcast_store import postgres

    return postgres.create(url)


def _transaction_limits() -> str:
    """So that on Postgres a frozen process neither holds locks nor is waited on for ever."""
    return (
        f"SET LOCAL idle_in_transaction_session_timeout = {1000 * settings().lease_seconds:.0f}; "
        f"SET LOCAL lock_timeout = {1000 * settings().lock_wait_seconds:.0f}"
    )


class Database:
    """One store's engine, and the two kinds of session on it."""

    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _engine(url)
        self.writer = self.engine.execution_options(writes=True)

    def read(self) -> Session:
        """A session that holds no lock between statements, so each sees the newest commit."""
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, committed on leaving. Do no slow work inside: SQLite has one writer."""
        with Session(self.writer, expire_on_commit=False) as session, session.begin():
            if not self.is_sqlite:
                session.connection().exec_driver_sql(_transaction_limits())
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


def insert_columns(
    session: Session, table: type[Base], columns: Mapping[str, Sequence[Any]], **shared: Any
) -> None:
    """Many rows of plain numbers and text, which go to the driver as they are, and of `shared`
    values, which are converted once. Converting each cell takes twice as long as storing it.
    """
    connection, types = session.connection(), table.__table__.c
    dialect, cells = connection.dialect, list[Any](columns.values())
    for name, value in shared.items():
        convert = types[name].type.dialect_impl(dialect).bind_processor(dialect)
        cells.append(repeat(convert(value) if convert else value))
    names = map(dialect.identifier_preparer.quote, [*columns, *shared])
    marks = ["?" if dialect.name == "sqlite" else "%s"] * len(cells)
    statement = f"INSERT INTO {table.__tablename__} ({','.join(names)}) VALUES ({','.join(marks)})"
    connection.exec_driver_sql(statement, list(zip(*cells, strict=False)))


def newest_first(
    session: Session, table: type[Numbered], limit: int, before: int | None = None, **equal: Any
) -> Sequence[Numbered]:
    """A page of the rows numbered below `before`. A filter of None is left out."""
    query = select(table).filter_by(**{k: v for k, v in equal.items() if v is not None})
    if before:
        query = query.where(table.number < literal(before, BigInteger))
    return session.scalars(query.order_by(table.number.desc()).limit(limit)).all()
