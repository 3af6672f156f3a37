"""Complete backups. A backup is itself a SQLite store, so migrations keep old ones readable."""

import shutil
import tempfile
from pathlib import Path

from sqlalchemy import URL, Connection, LargeBinary, Table, delete, exc, func, insert, select

from tailcast.errors import InputError
from tailcast_store import audit
from tailcast_store.database import Database
from tailcast_store.errors import ConflictError
from tailcast_store.migrate import migrate, stored_revision
from tailcast_store.schema import Base, Channel, Generation, Login, WorkerPresence

_OF_THE_MOMENT = (WorkerPresence, Channel, Login)
_TABLES = [
    table
    for table in Base.metadata.sorted_tables
    if table.name not in [each.__tablename__ for each in (Generation, *_OF_THE_MOMENT)]
]


def _open_file(path: Path) -> Database:
    return Database(URL.create("sqlite", database=str(path)))


def _copy_table(table: Table, source: Connection, target: Connection) -> int:
    has_blobs = any(isinstance(column.type, LargeBinary) for column in table.columns)
    query = select(table).order_by(*table.primary_key)
    stream = source.execute(query.execution_options(yield_per=4 if has_blobs else 10_000))
    copied = 0
    for batch in stream.mappings().partitions():
        target.execute(insert(table), [dict(row) for row in batch])
        copied += len(batch)
    serial = table.autoincrement_column
    if copied and serial is not None and target.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        target.execute(select(func.setval(sequence, func.max(serial))))
    return copied


def _copy_store(source: Connection, target: Connection) -> dict[str, int]:
    return {table.name: _copy_table(table, source, target) for table in _TABLES}


def _write_snapshot(database: Database, backup: Database) -> None:
    """A job that ends meanwhile is either whole in the copy or absent from it."""
    with database.engine.connect() as source:
        if database.is_sqlite:
            # Copying pages holds writers off for a moment; copying rows would for minutes.
            with backup.engine.connect() as target:
                source.connection.backup(target.connection.dbapi_connection)
        else:
            migrate(backup)
            with backup.writer.begin() as target:
                _copy_store(source.execution_options(isolation_level="REPEATABLE READ"), target)


def export_store(database: Database, path: Path) -> dict[str, int]:
    """Write everything to a new file, which appears only when complete. Returns row counts."""
    if path.exists():
        raise ConflictError(f"{path} exists. A backup never overwrites a file.")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        backup = _open_file(partial := Path(folder) / "backup.db")
        _write_snapshot(database, backup)
        with backup.writer.begin() as copy:
            for table in _OF_THE_MOMENT:
                copy.execute(delete(table))
            counts = {
                t.name: copy.scalar(select(func.count()).select_from(t)) or 0 for t in _TABLES
            }
        backup.engine.dispose()
        partial.chmod(0o600)
        partial.replace(path)
    return counts


def import_store(database: Database, path: Path) -> dict[str, int]:
    """Load a backup into an empty store, in one transaction."""
    with tempfile.TemporaryDirectory() as folder:
        backup = _open_file(Path(shutil.copyfile(path, Path(folder) / "backup.db")))
        try:
            with backup.engine.connect() as source:
                sound = source.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
                sound = sound and stored_revision(source) is not None
        except exc.DatabaseError:
            sound = False
        if not sound:
            raise InputError(f"{path} is not a complete Tailcast backup.")
        migrate(backup)
        with backup.engine.connect() as source, database.write() as session:
            for table in _TABLES:
                if session.execute(select(*table.primary_key).limit(1)).first():
                    raise ConflictError(
                        f"The store is not empty (it has {table.name}). Import into a new "
                        "TAILCAST_HOME or database."
                    )
            counts = _copy_store(source, session.connection())
            audit.record(session, "store.import", path.name, rows=counts)
        backup.engine.dispose()
    return counts
