"""Bring a store up to this release's schema."""

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from tailcast_store.database import Database
from tailcast_store.errors import ConflictError

_ADVISORY_LOCK = int.from_bytes(b"tailcast")


def alembic_config(connection: Connection | None = None) -> Config:
    """Points Alembic at the installed migrations, with no `alembic.ini`."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "tailcast_migrations:.")
    return config


def stored_revision(connection: Connection) -> str | None:
    """None for a database that has never been migrated."""
    return MigrationContext.configure(connection).get_current_revision()


def migrate(database: Database) -> None:
    """Apply all migrations in one transaction, under a lock, so processes may start together."""
    scripts = ScriptDirectory.from_config(alembic_config())
    with database.engine.connect() as connection:
        revision = stored_revision(connection)
    if revision == scripts.get_current_head():
        return
    if revision and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise ConflictError(f"A newer Tailcast wrote this store (schema {revision}). Upgrade.")
    with database.writer.connect() as connection:
        if database.is_sqlite:
            # Altering a table rebuilds it, which would cascade deletes to its children.
            connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
        try:
            with connection.begin():
                if not database.is_sqlite:
                    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
                command.upgrade(alembic_config(connection), "head")
                check = "PRAGMA foreign_key_check"
                if database.is_sqlite and connection.exec_driver_sql(check).first():
                    raise ConflictError("The migration would break a foreign key.")
        finally:
            connection.invalidate()
