"""`tailcast keys`."""

from typing import Literal

import typer

from tailcast_app.cli.startup import open_store, open_store_as_user

commands = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


@commands.command()
def create(name: str, role: Literal["read", "write"] = "read") -> None:
    """Print a new key, once. From then on every call needs a key."""
    from tailcast_store import keys

    with open_store_as_user().write() as session:
        key = keys.create(session, name, role)
    print(key)


@commands.command("list")
def list_keys() -> None:
    """Each key's name, role and state."""
    from tailcast_store import keys

    with open_store().read() as session:
        for key in keys.list_all(session):
            state = f"revoked {key.revoked_at:%Y-%m-%d}" if key.revoked_at else "active"
            print(f"{key.name}\t{key.role}\tcreated {key.created_at:%Y-%m-%d}\t{state}")


@commands.command()
def revoke(name: str) -> None:
    """Refuse a key from the next request on."""
    from tailcast_store import keys

    with open_store_as_user().write() as session:
        keys.revoke(session, name)
