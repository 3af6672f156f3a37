"""Publication histories in the service: the live record, later uploads, replay and outcomes."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

from tailcast.data.samples import SAMPLE_UNITS
from tailcast.forecasting.tracks import FORECAST_KEY
from testbed.cases.vintages import alfred_long, alfred_wide, fred_md_zip, revised_vintages
from testbed.service import ok, refusal
from tests.support.vintages import FORECASTING, example_vintages

MONTHS = pd.period_range("2010-01", "2019-12", freq="M")
DAYS = [f"{month}-10" for month in pd.period_range("2019-05", "2020-01", freq="M")]
RETURNS = pd.DataFrame({"r": 0.04 * np.random.default_rng(0).standard_normal(120)}, MONTHS)
VINTAGES = {day: own["r"] for day, own in revised_vintages(RETURNS, DAYS, size=0.1).items()}


def history(days=DAYS, layout=alfred_wide):
    return layout("R", {day: VINTAGES[day] for day in days})


def read(client, name, as_of=None):
    rows = client.frame("/v1/series", expr=f"{name}.r", **({"as_of": as_of} if as_of else {}))
    return rows["value"].tolist()


def values(rows):
    rows = pd.DataFrame(rows).astype({"level": float})
    return rows.set_index(FORECAST_KEY)["value"].sort_index()


@pytest.mark.parametrize("analysis", FORECASTING)
def test_the_backtest_is_the_record_of_a_model_fed_the_vintages(shared_deployment, name, analysis):
    client = shared_deployment(None).client
    spec, histories, days = example_vintages(analysis)
    spec = json.loads(json.dumps(spec).replace("sample_", f"{name}_"))
    for day in days:
        for dataset, own in histories.items():
            query = {"published_at": day, "unit": SAMPLE_UNITS[dataset], "confirm": True}
            client.upload(dataset.replace("sample_", f"{name}_"), own[day], **query)
        # Left to itself, a live model would catch up through the very code that is on trial.
        live = spec | {"backtest": spec["backtest"] | {"data": "latest"}}
        if day == days[0]:
            before = pd.Period(spec["backtest"]["start"]) - 1
            live["backtest"]["start"] = str(before)
            client.save_model(name, live, analysis, refit_on_data=False)
        else:
            client.wait(ok(client.post(f"/v1/models/{name}/refit"))["id"])
    job = client.run(analysis, spec)
    backtest = values(client.read(f"/v1/jobs/{job}/tables/backtest"))
    record = values(client.read(f"/v1/models/{name}/forecasts"))
    assert backtest.index.get_level_values("origin").nunique() == 4
    assert backtest.to_numpy().tolist() == record[backtest.index].to_numpy().tolist()
    assert client.frame(f"/v1/jobs/{job}/tables/hindsight")["largest_change"].max() > 0


def test_a_history_is_one_upload_and_a_later_file_adds_only_what_is_new(client, name):
    first = client.upload(name, history(DAYS[2:6]))
    assert first["columns"] == ["r"] and first["published_at"].startswith(DAYS[5])
    assert first["history"] == {"vintages": 4, "first": DAYS[2], "last": DAYS[5]}
    assert not client.upload(name, history(DAYS[2:5], alfred_long))["stored"]
    assert client.upload(name, history())["history"]["vintages"] == 5
    assert not client.upload(name, history())["stored"]
    assert len(client.read(f"/v1/datasets/{name}/vintages")) == 2
    assert client.read(f"/v1/datasets/{name}")["history"]["vintages"] == len(DAYS)
    for before, day in itertools.pairwise(DAYS):
        assert read(client, name, day) == VINTAGES[day].tolist()
        assert read(client, name, f"{day[:-2]}09") == VINTAGES[before].tolist()
    for query in ({"mode": "append"}, {"published_at": "2020-02-01"}):
        reply = client.post(f"/v1/datasets/{name}/vintages", content=history(), params=query)
        assert "dates its own vintages" in refusal(reply)


def test_corrections_and_restores_join_the_history_without_rewriting_it(client, name):
    first = client.upload(name, history())["vintage"]
    client.upload(name, b"date,r\n2019-12,0.01\n2020-01,0.02\n", mode="append")
    assert read(client, name)[-2:] == [0.01, 0.02]
    assert not client.upload(name, history())["stored"] and read(client, name)[-1] == 0.02
    ok(client.post(f"/v1/datasets/{name}/vintages/{first}/restore"))
    assert read(client, name) == VINTAGES[DAYS[-1]].tolist()
    assert read(client, name, DAYS[3]) == VINTAGES[DAYS[3]].tolist()
    assert f"/plot/revisions?expr={name}.r" in client.get(f"/data/{name}").text
    assert "First release" in client.get("/plot/revisions", params={"expr": f"{name}.r"}).text
    rows = client.frame("/v1/series/revisions", expr=f"{name}.r", period="2019-12")
    assert rows["value"].tolist() == [read(client, name)[-1], 0.01, read(client, name)[-1]]


def test_a_history_replaces_undated_data_only_if_it_reaches_as_far(client, name):
    client.upload(name, VINTAGES[DAYS[5]].to_frame() + 0.001)
    assert client.read(f"/v1/datasets/{name}")["history"] is None
    client.upload(name, history(DAYS[:3]))
    assert read(client, name) == (VINTAGES[DAYS[5]] + 0.001).tolist()
    client.upload(name, history(DAYS[:7]))
    assert read(client, name) == read(client, name, DAYS[6]) == VINTAGES[DAYS[6]].tolist()


def test_a_newer_file_that_lacks_stored_rows_is_held_back(client, name):
    client.upload(name, history(DAYS[:-1]))
    recent = alfred_wide("R", {DAYS[-1]: VINTAGES[DAYS[-1]]["2018-01":]})
    reply = client.post(f"/v1/datasets/{name}/vintages", content=recent)
    assert "would remove 96 of the 119 stored rows" in refusal(reply, 409)


@pytest.mark.parametrize("reaches", [DAYS, DAYS[:-1]], ids=["current", "backdated"])
def test_a_history_that_comes_after_a_model_makes_its_backtest_again(client, name, reaches):
    client.upload(name, VINTAGES[DAYS[-1]].to_frame())
    spec = {"target": f"{name}.r", "backtest": {"start": "2019-06"}}
    client.save_model(name, spec, "outlook")
    client.upload(name, history([reaches[0], *reaches[2:]]))
    client.settle(name)
    model = client.read(f"/v1/models/{name}")
    assert (model["version"], model["reason"]) == (2, f"Earlier vintages of {name} arrived.")
    fresh = client.read(f"/v1/jobs/{client.run('outlook', spec)}/tables/backtest")
    assert values(client.read(f"/v1/models/{name}/tables/backtest")).equals(values(fresh))
    client.upload(name, history())
    client.settle(name)
    assert client.read(f"/v1/models/{name}")["version"] == 2


def test_a_second_zip_may_drop_a_column_and_its_newest_file_is_the_original(client, name):
    frames = {day: own.to_frame("R") for day, own in VINTAGES.items()}
    client.upload(
        name,
        fred_md_zip(
            (d, frames.pop(d).assign(GONE=1 + np.arange(len(VINTAGES[d])))) for d in DAYS[:2]
        ),
    )
    reply = client.upload(name, fred_md_zip(frames.items(), code=1))
    assert any("only '2020-01.csv'" in warning for warning in reply["warnings"])
    original = client.get(f"/v1/datasets/{name}/vintages/{reply['vintage']}/original")
    assert (
        original.text.startswith("sasdate")
        and "2020-01.csv" in original.headers["content-disposition"]
    )
    assert read(client, name, "2019-08-30") == VINTAGES["2019-07-10"].tolist()


def test_a_models_backfill_and_outcomes_are_as_published_and_replay_pins_them(client, name):
    client.upload(name, history([*DAYS[:3], *DAYS[4:-1]]))
    spec = {"target": f"{name}.r", "backtest": {"start": "2019-06", "outcomes": "first_release"}}
    run = client.save_model(name, spec, "outlook")["job"]["id"]
    job = client.run("outlook", spec)
    for table in ("backtest", "scores"):
        ours, theirs = (
            client.frame(f"/v1/{owner}/tables/{table}")
            for owner in (f"jobs/{job}", f"models/{name}")
        )
        pd.testing.assert_frame_equal(theirs[list(ours)], ours)
    rows = client.frame(f"/v1/models/{name}/forecasts", period="2019-09", horizon=1, measure="mean")
    assert set(rows["realized"]) == {VINTAGES["2019-10-10"].iloc[-1]}
    steps = client.frame(f"/v1/models/{name}/changes", method="outlook")
    assert (steps["data_revisions"] != 0).any()

    client.upload(name, history())
    client.settle(name)
    hindsight = client.read(f"/v1/models/{name}/tables/hindsight")
    assert hindsight == client.read(f"/v1/jobs/{job}/tables/hindsight")
    for earlier in (job, run):
        replay = client.wait(ok(client.post(f"/v1/jobs/{earlier}/replay"))["id"])
        assert client.read(f"/v1/jobs/{replay}/result")["summary"]["replay_matches"]
    later = client.frame(f"/v1/jobs/{client.run('outlook', spec)}/tables/origins", origin="2019-07")
    assert set(later["data_as_of"]) == {DAYS[3]}
