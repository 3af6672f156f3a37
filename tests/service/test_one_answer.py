"""For one backtest, every surface gives the same loss, skill, breaches and p-values."""

import re

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.analyses import all_analyses, get_analysis
from tailcast.engine.analysis import Forecasting
from testbed.service import ok

FORECASTING = [analysis.name for analysis in all_analyses() if isinstance(analysis, Forecasting)]
# Long enough for tests at the 5% level, and for news with a quarter left out.
LONGER = {"backtest": {"start": "2009-01"}, "estimation": {"refit_every": 36}}
CHANGES = {"news": {"backtest": {"start": "1980Q1"}, "particles": 300, "exclude": ["2008Q4"]}}
KEY = ["method", "measure", "level"]


@pytest.fixture(scope="module")
def samples(shared_deployment):
    client = shared_deployment(None).client
    ok(client.post("/samples"))
    return client


def keyed(rows, **defaults):
    rows = pd.DataFrame(rows)
    rows = rows.assign(**{name: value for name, value in defaults.items() if name not in rows})
    rows = rows.rename(columns={"mse": "loss", "r2_oos": "skill", "coverage_p": "kupiec_p"})
    rows = rows[rows["horizon"] == 1] if "horizon" in rows else rows
    return rows.assign(level=rows["level"].astype(float).fillna(0)).set_index(KEY).sort_index()


def assert_same(first, second, columns):
    shared = first.index.intersection(second.index)
    assert len(shared) > 1
    for column in first.columns.intersection(columns):
        ours, theirs = (rows.loc[shared, column].astype(float) for rows in (first, second))
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-14, err_msg=column)


@pytest.mark.parametrize("analysis", FORECASTING)
def test_scores_the_record_charts_and_encompassing_agree(samples, analysis):
    client, model = samples, f"one_answer_{analysis}"
    spec = {**get_analysis(analysis).example, **CHANGES.get(analysis, LONGER)}
    job = client.save_model(model, spec, analysis)["job"]["id"]
    tables = {"scores", *get_analysis(analysis).scores}
    for table in tables:
        of_record = client.frame(f"/v1/models/{model}/tables/{table}")
        pd.testing.assert_frame_equal(of_record, client.frame(f"/v1/jobs/{job}/tables/{table}"))

    scores = keyed(client.read(f"/v1/jobs/{job}/tables/scores"), measure="quantile", level=None)
    shared = ["n", "loss", "skill", "breaches", "coverage", "kupiec_p"]
    assert_same(
        scores, keyed(client.read(f"/v1/models/{model}/track-record", kind="backfill")), shared
    )
    for source in ({"job": job}, {"model": model}):
        contest = f"/v1/jobs/{client.run('encompassing', source)}/tables"
        assert_same(
            scores, keyed(client.read(f"{contest}/scores")), [*shared, "christoffersen_p", "dq_p"]
        )

    theirs = client.frame(f"{contest}/comparisons").rename(columns={"candidate": "method"})
    theirs = theirs.fillna({"level": 0}).set_index(["method", "level"])["diebold_mariano_p"]
    for key, p_value in loss_p_values(client, job, analysis).items():
        assert p_value == theirs[key]

    result = tailcast.run(analysis, spec, tailcast.sample_datasets())
    for text in (
        " ".join(chart.note for chart in tailcast.plot(result)),
        client.get(f"/models/{model}").text,
    ):
        skills = re.search(r"ends at its skill: (.*?)\. One jump", text)[1]
        measure, level = ("quantile", 0.05) if "breaches" in scores else ("mean", 0)
        for skill, method in re.findall(r"(\S+)% for (\w+)", skills.replace("\N{MINUS SIGN}", "-")):
            assert float(skill) == pytest.approx(
                100 * scores.loc[(method, measure, level), "skill"], abs=0.05
            )
        if measure == "quantile":
            method, *counts = re.search(
                r"forecast of (\w+) uses only earlier periods. (\d+) of (\d+)", text
            ).groups()
            assert (
                list(map(int, counts))
                == scores.loc[(method, measure, level), ["breaches", "n"]].tolist()
            )


def loss_p_values(client, job, analysis):
    """By method and level, the Diebold-Mariano tests that the analysis reports itself."""
    tables = f"/v1/jobs/{job}/tables"
    if analysis == "outlook":
        rows = client.read(
            f"{tables}/comparisons",
            benchmark="prevailing",
            horizon=1,
            score="tick",
            level=[0.05, 0.5],
        )
        return {("outlook", row["level"]): row["p_value"] for row in rows}
    if analysis == "risk_return":
        [row] = client.read(f"{tables}/comparisons", benchmark="prevailing", measure="mean")
        return {("boosted", 0): row["p_value"]}
    if analysis == "news":
        [row] = client.read(f"{tables}/point_scores", method="no_survey", measure="mean")
        return {("no_survey", 0): row["diebold_mariano_p"]}
    return {}
