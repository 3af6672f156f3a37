"""A saved model, a job and an uploaded file, compared through HTTP."""

import pytest

from testbed.service import refusal
from tests.analyses.encompassing.contest_data import market


def test_a_notebook_meets_a_saved_model_and_a_job(client, name):
    data = market(200)
    client.upload(name, data[["r"]].assign(var95=-100 * data["right"]))
    study = {
        "target": f"{name}.r",
        "levels": [0.05, 0.5],
        "dynamics": "none",
        "benchmarks": ["prevailing"],
        "backtest": {"start": "1980-01"},
    }
    job = client.run("quantile", study)
    client.save_model(name, study)

    def spec(notebook):
        forecasts = {
            "notebook": {"levels": {"0.05": notebook}, "scale": 0.01},
            "saved": {"model": name, "method": "prevailing"},
        }
        return {"job": job, "forecasts": forecasts}

    assert "wrong tail" in refusal(
        client.post("/v1/analyses/encompassing", json=spec(f"{name}.var95"))
    )
    tables = f"/v1/jobs/{client.run('encompassing', spec(f'-{name}.var95'))}/tables"
    tests = client.frame(f"{tables}/tests", level=0.05).set_index("candidate")
    assert tests["n"].eq(80).all()
    assert tests.loc["saved", "note"] == "The two forecasts are the same."
    errors = (data["r"] - data["right"])["1980-01":]
    (score,) = client.read(f"{tables}/scores", method="notebook")
    assert score["loss"] == pytest.approx((errors * (0.05 - (errors < 0))).mean())
    assert client.read(f"{tables}/sources", method="saved")[0]["live"] == 0
