"""`tailcast export` and `tailcast import`."""

from pathlib import Path
from typing import Annotated

import typer

from tailcast_app.cli.startup import open_store, open_store_as_user

commands = typer.Typer()


def _summary(counts: dict[str, int]) -> str:
    shown = ("datasets", "vintages", "models", "jobs", "forecasts")
    return ", ".join(f"{counts[table]:,} {table}" for table in shown)


@commands.command()
def export(file: Path) -> None:
    """Write a complete backup to a new file. The service may keep running."""
    from tailcast_store.backup import export_store

    print(f"Wrote {_summary(export_store(open_store(), file))} to {file}.")


@commands.command("import")
def import_backup(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Load a backup into an empty store, on SQLite or Postgres."""
    from tailcast_store.backup import import_store

    print(f"Loaded {_summary(import_store(open_store_as_user(), file))}.")
