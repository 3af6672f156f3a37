"""The `tailcast` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import sys

import typer

from tailcast_app.cli import analyses, keys, services, store

app = typer.Typer(
    help="Return forecasts and diagnostics. Settings are TAILCAST_ environment variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(services.commands)
app.add_typer(analyses.commands)
app.add_typer(store.commands)
app.add_typer(keys.commands, name="keys")


def _explain(error: Exception) -> str | None:
    from pydantic import ValidationError

    from tailcast.core.specs import explain_invalid
    from tailcast.errors import FitError, InputError
    from tailcast_store.database import UNAVAILABLE
    from tailcast_store.errors import ConflictError, NotFoundError, QueueFullError

    if isinstance(error, ValidationError):
        return f"{error.title}: {explain_invalid(error.errors())}"
    if isinstance(error, UNAVAILABLE):
        return f"The database is unavailable: {getattr(error, 'orig', error)}"
    refusals = (InputError, FitError, ConflictError, NotFoundError, QueueFullError, OSError)
    return str(error) if isinstance(error, refusals) else None


def main() -> None:
    """Runs a command. An expected error ends it with one line and no traceback."""
    # Searching the libraries for cycles at exit slows a short command.
    atexit.register(gc.freeze)
    try:
        app()
    except Exception as error:
        if (explanation := _explain(error)) is None:
            raise
        sys.exit(f"Error: {explanation}")
