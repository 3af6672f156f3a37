"""An engine for a SQLite file that several processes share."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

from tailcast_store.settings import settings


def write_ahead_log_is_safe() -> bool:
    """Other SQLite releases can corrupt a write-ahead log that several processes share."""
    version = sqlite3.sqlite_version_info
    return (
        version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)
    )


def _is_busy(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def _choose_journal(path: Path) -> None:
    """The mode is kept in the file, so one that another release chose has to be undone."""
    mode = "WAL" if write_ahead_log_is_safe() else "DELETE"
    # A log can be left only by its sole user, so each try has a connection of its own.
    tries = Retrying(
        retry=retry_if_exception(_is_busy),
        wait=wait_random(0, 0.2),
        stop=stop_after_delay(settings().lock_wait_seconds),
        reraise=True,
    )
    for attempt in tries:
        with attempt, closing(sqlite3.connect(path, timeout=0)) as connection:
            connection.execute(f"PRAGMA journal_mode = {mode}")


def create(url: URL) -> Engine:
    """Its connections take the write lock at the start if they have the option `writes`."""
    path = Path(url.database or "")
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    engine = create_engine(
        url,
        connect_args={"timeout": settings().lock_wait_seconds, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )
    event.listen(engine, "first_connect", lambda *_: _choose_journal(path))

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A read that turns into a write fails at once if another writer is active, so writers
        # take the lock first. Readers hold none between statements, as on Postgres.
        if connection.get_execution_options().get("writes"):
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine
