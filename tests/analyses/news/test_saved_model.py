import numpy as np
import pandas as pd

from testbed.service import refusal
from tests.analyses.news.economy import SPEC, economy


def test_a_quarters_survey_is_issued_live_and_its_growth_restates_it(client, name):
    frame, base = economy(), f"/v1/models/{name}"
    spec = SPEC | {"growth": f"{name}.growth", "survey": f"{name}.survey", "compare": True}
    early = frame.copy()
    early.iloc[-1, 0] = np.nan
    client.upload(name, frame[:-1])
    client.save_model(name, spec, analysis="news")
    for vintage in (early, frame):
        client.upload(name, vintage)
        job = client.settle(name)
        assert client.read(f"{base}/changes")

    record = client.frame(f"{base}/forecasts", kind="all", method="news", measure="p_recession")
    assert sorted(zip(record["origin"], record["kind"], strict=True)) == [
        ("2004Q3", "live"),
        ("2004Q4", "live"),
        ("2004Q4", "restated"),
    ]
    calm, anxious = (
        client.frame(f"{base}/scenario", **{"set.survey": value}).query("method == 'news'")
        for value in (0.02, 0.8)
    )
    assert calm["value"].iloc[0] < 0.1 < 0.5 < anxious["value"].iloc[0]
    priced = client.run("asset_pricing", {"job": job, "learning": False, "draws": 20})
    paths = client.frame(f"/v1/jobs/{priced}/tables/paths")
    assert set(paths["case"]) == {"news", "no_news", "no_survey"}
    assert paths["period"].iloc[-1] == "2004Q4"
    in_percent = client.post("/v1/analyses/news", json=spec | {"survey": f"100 * {name}.survey"})
    assert "divide it by 100" in refusal(in_percent)


def test_a_stored_chart_file_is_moved_back_in_forecasts_and_scenarios(client, name):
    frame = economy()
    chart = pd.DataFrame({"anxious_index": 100 * frame["survey"], "recess": 0.0})
    client.upload(name, frame)
    client.upload(f"{name}_chart", chart.set_axis(frame.index + 1))
    survey = f"{name}_chart.anxious_index / 100"
    client.save_model(name, SPEC | {"growth": f"{name}.growth", "survey": survey}, analysis="news")
    design = client.frame(f"/v1/models/{name}/tables/design")
    np.testing.assert_allclose(design["survey"], frame["survey"])
    calm, anxious = (
        client.frame(f"/v1/models/{name}/scenario", **{"set.survey": value})["value"].iloc[0]
        for value in (0.02, 0.8)
    )
    assert calm < 0.1 < 0.5 < anxious
