"""Install the committed code into clean environments, and use it from outside the checkout."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from testbed.markets import simulated_market, small_spec
from testbed.reference_data import ROOT
from testbed.service import Deployment


def run(*command):
    subprocess.run(list(map(str, command)), check=True)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request):
    """A folder that any user can read, with the install in `env`."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        # Root's own interpreter may be closed to the user that the last test runs as.
        python = shutil.which("python3", path=os.defpath) if os.geteuid() == 0 else sys.executable
        run(python, "-m", "venv", "--without-pip", folder / "env")
        pip, source = [sys.executable, "-m", "pip", "--quiet"], f"git+{ROOT.as_uri()}"
        if request.param == "wheel":
            run(*pip, "wheel", "--no-deps", "--wheel-dir", folder, source)
            [source] = folder.glob("tailcast-*.whl")
        run(*pip, "--python", folder / "env/bin/python", "install", source)
        yield folder


def among_decoys(installed, name, postgres=None):
    deployment = Deployment(installed / name, postgres, command=installed / "env/bin/tailcast")
    for decoy in ("app", "models", "workers", "migrations"):
        (deployment.folder / f"{decoy}.py").write_text("raise SystemExit('a decoy was imported')")
    return deployment


def assert_demo_works(service, **options):
    try:
        output = service.run_demo(**options)
        assert "Forecast of the US market" in output and "Error" not in output, (
            output + service.log()
        )
        for page in ("/", "/docs", "/v1/pack"):
            assert service.client.get(page).is_success
    finally:
        service.close()


def test_the_demo_runs(installed):
    assert_demo_works(among_decoys(installed, "demo"))


def test_a_celery_job_runs_on_postgres(installed, postgres):
    with among_decoys(installed, "celery", postgres) as service:
        service.client.upload("market", simulated_market())
        job = service.client.run("quantile", small_spec("market"))
        assert service.client.read(f"/v1/jobs/{job}/tables/forecast")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run it as another user")
def test_it_runs_read_only_as_a_user_with_no_home(installed, monkeypatch):
    service = among_decoys(installed, "read_only")
    service.settings["home"].mkdir()
    shutil.chown(service.settings["home"], "nobody")
    for variable in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", "/nonexistent")
    assert_demo_works(service, user="nobody")
