"""An engine for Postgres that gives up on a frozen server and lets go of a demoted one."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.errors import ConnectionTimeout, ReadOnlySqlTransaction
from sqlalchemy import URL, Engine, create_engine, event, exc
from sqlalchemy.engine import ExceptionContext

from tailcast.errors import InputError
from tailcast_store.settings import settings

Answer = TypeVar("Answer")


class _WatchfulConnection(psycopg.Connection[Any]):
    """A frozen server's machine still acknowledges packets, so no timeout of libpq's fires."""

    _another: Callable[[], Self]

    @classmethod
    def open(cls, *arguments: Any, **options: Any) -> Self:
        connection = cls.connect(*arguments, **options)
        connection._another = partial(cls.connect, *arguments, autocommit=True, **options)
        return connection

    def wait(self, gen: PQGen[Answer], *arguments: Any, **options: Any) -> Answer:
        return super().wait(self._watching(gen), *arguments, **options)

    def _watching(self, exchange: PQGen[Answer]) -> PQGen[Answer]:
        """psycopg resumes an exchange ten times a second, with `ready` false if nothing came."""
        heard = time.monotonic()
        try:
            awaited = next(exchange)
            while True:
                ready = yield awaited
                if ready or time.monotonic() - heard > settings().lease_seconds / 3:
                    if not (ready or self._is_only_slow()):
                        self.close()
                        raise ConnectionTimeout("the server has stopped answering")
                    heard = time.monotonic()
                awaited = exchange.send(ready)
        except StopIteration as end:
            answer: Answer = end.value
            return answer

    def _is_only_slow(self) -> bool:
        """A statement may take its time while the server answers others."""
        # Nothing but pings runs outside a transaction.
        if self.autocommit:
            return False
        try:
            with self._another() as another:
                another.execute("SELECT 1")
        except psycopg.OperationalError as error:
            # A refusal, as of one connection too many, is an answer.
            return not isinstance(error, ConnectionTimeout)
        return True


def _classify(context: ExceptionContext) -> Exception | None:
    """psycopg files some outages under internal errors, and NUL under the program's own."""
    error = context.original_exception
    if isinstance(error, psycopg.DataError) and "NUL (0x00)" in str(error):
        return InputError("The request holds a NUL character.")
    if isinstance(error, ReadOnlySqlTransaction):
        # After a failover, only new connections reach the new primary.
        context.is_disconnect = True
    if context.is_disconnect and isinstance(error, psycopg.InternalError):
        return exc.OperationalError(None, None, error, connection_invalidated=True)
    return None


def create(url: URL) -> Engine:
    """It keeps nothing in a session, so a pooler may hand each transaction to another."""
    engine = create_engine(
        url,
        pool_pre_ping=True,
        pool_size=5,
        max_overflow=15,
        pool_timeout=settings().lease_seconds / 3,
        hide_parameters=True,
        connect_args={
            "connect_timeout": 3,
            "tcp_user_timeout": 10_000,
            "keepalives_idle": 10,
            "prepare_threshold": None,
        },
    )

    @event.listens_for(engine, "do_connect")
    def connect(_: Any, __: Any, arguments: list[Any], options: dict[str, Any]) -> Any:
        return _WatchfulConnection.open(*arguments, **options)

    event.listen(engine, "handle_error", _classify)
    return engine
