"""Alembic's entry point. The service passes its own locked connection."""

from alembic import context
from sqlalchemy import Connection

from tailcast_store.database import database
from tailcast_store.schema import Base


def run(connection: Connection) -> None:
    """Apply the pending migrations on this connection."""
    context.configure(connection, target_metadata=Base.metadata, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with database().writer.begin() as own:
        run(own)
