"""Commands start in the environments that containers give them."""

import os
import pwd

import pytest
from structlog.contextvars import clear_contextvars
from typer.testing import CliRunner

from tailcast.errors import InputError
from tailcast_app.cli import app, startup
from tailcast_store import audit
from tailcast_store.settings import Settings


@pytest.mark.parametrize(
    "command", ["", "serve", "worker", "run", "apply", "keys create", "import"]
)
def test_help_is_shown(command):
    shown = CliRunner().invoke(app, [*command.split(), "--help"])
    assert shown.exit_code == 0 and "Usage" in shown.output


@pytest.mark.parametrize(("given", "port"), [("tcp://10.0.0.7:80", 8000), ("9000", 9000)])
def test_the_port_that_kubernetes_injects_is_not_ours(monkeypatch, given, port):
    monkeypatch.setenv("TAILCAST_PORT", given)
    assert Settings().port == port


def test_a_user_with_no_name_and_no_home_can_change_the_store(monkeypatch):
    for variable in ("HOME", "LOGNAME", "USER", "LNAME", "USERNAME", "TAILCAST_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.setattr(startup, "open_store", lambda: None)
    startup.open_store_as_user()
    assert audit.actor() == f"(command line: uid {os.getuid()})"
    clear_contextvars()
    assert Settings(database_url="postgresql://me@db/risk").store_url.database == "risk"
    with pytest.raises(InputError, match="TAILCAST_HOME"):
        _ = Settings().store_url
