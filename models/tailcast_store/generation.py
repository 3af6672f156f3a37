"""Ask, as cheaply as the driver allows, whether the store has changed."""

from typing import Any

from tailcast_store.database import GENERATION_QUERY, Database


class GenerationWatch:
    """One kept connection, for one thread."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: Any = None
        self.is_instant = database.is_sqlite
        """Whether an event loop may ask, since there is no server to wait for."""

    def _connect(self) -> Any:
        pooled = self._database.engine.connect()
        connection: Any = pooled.connection.driver_connection
        pooled.detach()
        # Held because dropping the wrapper would close the connection.
        self._pooled = pooled
        if self._database.is_sqlite:
            connection.execute("PRAGMA busy_timeout = 0")
        else:
            connection.autocommit = True
        return connection

    def still_at(self, generation: int) -> bool:
        """False also where the store is busy or the connection broke; the ordinary path decides."""
        self._connection = self._connection or self._connect()
        try:
            rows = self._connection.execute(GENERATION_QUERY).fetchall()
        except self._database.engine.dialect.loaded_dbapi.Error:
            if not self._database.is_sqlite:
                self._connection.close()
                self._connection = None
            return False
        return bool(rows == [(generation,)])
