"""The ends of what pyproject.toml allows: each dependency's lowest version, the newest Python."""

import os
import shutil
import subprocess
import sys

import pytest

from testbed.reference_data import ROOT
from testbed.servers import ProgramMissingError

TEST_TOOLS = ["aiosmtpd", "hypothesis", "psutil", "pytest"]
SAMPLE = [
    "tests/cli/test_startup.py",
    "tests/cli/test_manual.py::test_the_demo_prints_a_labelled_forecast_and_runs_every_analysis",
    "tests/service/test_connections.py",
    "tests/slow/test_stalls.py::test_frozen_postgres_gives_503_and_a_slow_statement_does_not",
]


def newest_python(folder):
    if named := os.environ.get("NEWEST_PYTHON"):
        return named
    if not shutil.which("micromamba"):
        raise ProgramMissingError("Set NEWEST_PYTHON to an interpreter, or install micromamba")
    command = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge", "python"]
    subprocess.run([*command, "--prefix", folder], check=True)
    return folder / "bin/python"


@pytest.mark.parametrize("resolution", ["lowest-direct", "highest"])
def test_a_sample_of_the_tests_passes(resolution, tmp_path):
    base = newest_python(tmp_path / "newest") if resolution == "highest" else sys.executable
    uv, python = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "env/bin/python"
    install = [*uv, "pip", "install", "--python", python]
    for command in (
        [*uv, "venv", "--python", base, tmp_path / "env"],
        [*install, "--resolution", resolution, "--editable", ROOT],
        [*install, *TEST_TOOLS],
        [python, "-m", "pytest", "--quiet", "--basetemp", tmp_path / "tests", *SAMPLE],
    ):
        subprocess.run(command, cwd=ROOT, check=True)
