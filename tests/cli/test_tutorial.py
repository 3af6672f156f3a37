"""The tutorial's commands, as a reader pastes them."""

import os
import re
import subprocess
from pathlib import Path

import pandas as pd

from testbed.reference_data import ROOT
from testbed.service import COMMAND, Client, Deployment


def test_the_tutorial_ends_with_an_approved_pack(tmp_path):
    page = (ROOT / "docs" / "tutorial.md").read_text()
    script = "".join(re.findall(r"^```sh tutorial\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    with Deployment(tmp_path / "service", workers=1) as service:
        script = script.replace("http://127.0.0.1:8000", service.url) + 'echo "$KEY"'
        run = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=tmp_path,
            env=service.environment | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert run.returncode == 0, run.stdout[-1000:] + run.stderr
        with Client(service.url) as client:
            client.headers["Authorization"] = f"Bearer {run.stdout.split()[-1]}"
            [pack] = client.read("/v1/packs")
            frozen = client.frame("/v1/forecasts", pack="approved")
            scores = client.frame("/v1/models/book/tables/scores", level=0.05, method="outlook")
    assert (pack["status"], pack["author"], pack["approved_by"]) == ("approved", "maker", "checker")
    assert set(frozen["origin"]) == {"2026-01"} and set(frozen["unit"]) == {"percent"}
    assert run.stdout.count(",live,") >= 1 and run.stdout.count(",restated,") == 1
    assert set(scores["zone"]) == {"cannot_tell"}
    assert "February 2026" in (tmp_path / "pack.html").read_text()
    assert len(pd.ExcelFile(tmp_path / "pack.xlsx", engine="calamine").sheet_names) > 1
