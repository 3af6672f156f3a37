"""Generated requests against the running service: no 500, and no reply outside the document."""

import subprocess
import sys
from pathlib import Path

from testbed.markets import simulated_market, small_spec
from testbed.service import Deployment

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
CONFIG = """
[dictionaries.names]
values = ["market"]
[dictionaries.jobs]
values = ["{job}"]
[dictionaries.tables]
values = ["forecast", "coefficients", "scores"]
[parameters]
"path.name" = {{ dictionary = "names", probability = 0.7 }}
"path.job_id" = {{ dictionary = "jobs", probability = 0.7 }}
"path.table" = {{ dictionary = "tables", probability = 0.7 }}
"query.wait" = 0  # Nothing runs the jobs, so a longer wait would only run out.
"""


def test_schemathesis_finds_nothing(backend, tmp_path):
    with Deployment(tmp_path, backend, workers=1) as service:
        service.client.upload("market", simulated_market())
        model = service.client.save_model(
            "market", small_spec("market", backtest={"start": "2019-01"})
        )
        service.stop_workers()
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(job=model["job"]["id"]))
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{service.url}/openapi.json",
        ]
        command += ["--checks", CHECKS, "--phases", "examples,fuzzing", "--mode", "all"]
        command += ["--max-examples", "12", "--seed", "0", "--generation-database", "none"]
        command += ["--exclude-path", "/readyz", "--suppress-health-check", "all", "--no-color"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-6000:]
        assert "request crashed" not in service.log()
