"""`tailcast run` and `tailcast apply`."""

import io
import json

import pandas as pd
import pytest

import tailcast
from testbed.markets import simulated_market, small_spec
from testbed.service import Deployment

MARKET = simulated_market()
SETUP = """
[datasets.market]
file = "market.csv"
release_lags = { z = 1 }

[models.tails]
analysis = "quantile"
spec = { target = "market.r", levels = [0.05], benchmarks = ["prevailing"] }

[models.mistaken]
analysis = "quantile"
spec.target = "market.returns"

[jobs.first]
analysis = "quantile"
spec = { target = "market.r", levels = [0.5], backtest.start = "2015-01" }

[jobs.second]
analysis = "encompassing"
spec = { job = "first", benchmark = "prevailing" }
"""


@pytest.fixture
def shell(tmp_path):
    MARKET.to_csv(tmp_path / "market.csv", index_label="date")
    deployment = Deployment(tmp_path, workers=1)
    yield deployment
    deployment.close()


def test_run_gives_the_librarys_numbers_with_no_server(shell, tmp_path):
    (tmp_path / "spec.json").write_text(
        json.dumps({"analysis": "quantile", "spec": small_spec("m")})
    )
    outputs = ["--table", "forecast", "--out", "tables", "--report", "report.html"]
    printed = shell.cli("run", "spec.json", "--data", "m=market.csv", *outputs)
    expected = tailcast.run("quantile", small_spec("m"), {"m": MARKET})
    assert (
        pd.read_csv(io.StringIO(printed))["value"].tolist()
        == expected["forecast"]["value"].tolist()
    )
    assert {path.stem for path in (tmp_path / "tables").iterdir()} == set(expected.tables)
    assert "<html" in (tmp_path / "report.html").read_text()
    assert not (tmp_path / "home").exists()

    refusal = shell.cli("run", "spec.json", "--data", "other=market.csv", succeeds=False)
    assert refusal.strip() == "Error: There is no dataset 'm'. Give it as --data m=FILE."


def test_apply_is_idempotent_and_one_fault_holds_up_nothing_else(shell, tmp_path):
    (tmp_path / "setup.toml").write_text(SETUP)
    assert "Error in model mistaken: target" in shell.cli("apply", "setup.toml", succeeds=False)
    stored = [f"SELECT * FROM {table}" for table in ("jobs", "vintages", "forecasts", "models")]
    before = [shell.sql(query) for query in stored]
    assert shell.sql("SELECT analysis, status FROM jobs ORDER BY number") == [
        (analysis, "succeeded") for analysis in ("quantile", "quantile", "encompassing")
    ]
    shell.cli("apply", "setup.toml", succeeds=False)
    assert [shell.sql(query) for query in stored] == before
