"""What commands do before they touch the store."""

import getpass
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tailcast_store.database import Database


def override_settings(**options: object) -> None:
    """Options go through the environment, so that child processes see them too."""
    for name, value in options.items():
        if value is not None:
            os.environ[f"TAILCAST_{name.upper()}"] = str(value)


def open_store() -> "Database":
    """Sets up logging, and migrates the store if it is behind."""
    from tailcast_store.database import database
    from tailcast_store.migrate import migrate
    from tailcast_workers.logs import configure_logging

    configure_logging()
    migrate(database())
    return database()


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # Containers often run under a number that has no name.
        return f"uid {os.getuid()}"


def open_store_as_user() -> "Database":
    """For commands that change the store, which the audit trail credits to the login name."""
    from structlog.contextvars import bind_contextvars

    bind_contextvars(actor=f"(command line: {_user()})")
    return open_store()
