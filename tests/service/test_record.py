"""The forecast record, and what explains it."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from sqlalchemy.exc import DBAPIError

import tailcast
from testbed.markets import simulated_market, small_spec
from testbed.service import ok, refusal

MARKET = simulated_market()
KEY = ["method", "level"]


def revised(table, period="2015-06", by=-0.1):
    return table.assign(r=table["r"] + by * (table.index == period))


def values(rows, column="value"):
    return pd.DataFrame(rows).set_index(KEY)[column].sort_index()


def test_the_database_refuses_to_change_the_record(service, client, name):
    client.upload(name, MARKET)
    client.save_model(name, small_spec(name, backtest={"start": "2019-06"}))
    wipe = "TRUNCATE {0} CASCADE" if service.postgres else "REPLACE INTO {0} SELECT * FROM {0}"
    kept = {"forecasts": "method", "backfills": "series", "issues": "unit", "audit": "actor"}
    for table, column in kept.items():
        for statement in ("UPDATE {0} SET {1} = 'other'", "DELETE FROM {0}", wipe):
            with pytest.raises(DBAPIError, match="append-only"):
                service.sql(statement.format(table, column))


def test_a_revision_restates_and_as_of_gives_what_was_said(client, name):
    base = f"/v1/models/{name}"
    client.upload(name, MARKET)
    client.save_model(name, small_spec(name))
    issued = client.read(f"{base}/forecasts")

    client.wait(ok(client.post(f"{base}/refit"))["id"])
    assert client.read(f"{base}/forecasts", kind="all") == issued

    client.upload(name, revised(MARKET))
    client.settle(name)
    assert client.read(f"{base}/forecasts", kind="first") == issued
    restated = client.read(f"{base}/forecasts", kind="restated")
    assert restated and all(values(restated) != values(issued)[values(restated).index])
    fresh = tailcast.run("quantile", small_spec(name), {name: revised(MARKET)})["forecast"]
    np.testing.assert_allclose(values(client.read(f"{base}/forecast")), values(fresh), rtol=1e-9)
    assert values(client.read(f"{base}/forecasts")).equals(values(client.read(f"{base}/forecast")))
    assert len(client.read(f"{base}/forecast", shape="wide")) == fresh["method"].nunique()

    then = issued[0]["issued_at"]
    assert client.read(f"{base}/forecasts", kind="all", as_of=then) == issued
    assert values(client.read(f"{base}/forecast", as_of=then)).equals(values(issued))
    assert client.read(f"{base}/forecasts", as_of="2001-01-01") == []
    assert client.read(f"{base}/forecast", as_of="2001-01-01") == []
    assert "data.revised" in {event["type"] for event in client.read("/v1/events", model=name)}


def test_skipped_origins_are_backfilled_once_and_scored_apart(client, name):
    base = f"/v1/models/{name}"
    client.upload(name, MARKET.loc[:"2019-08"])
    client.save_model(name, small_spec(name, backtest={"start": "2012-01"}))
    client.upload(name, revised(MARKET))
    client.settle(name)

    record = client.frame(f"{base}/forecasts", method="x", level=0.05)
    assert record["origin"].is_unique and len(record) == 97
    assert record.loc[record["kind"] == "live", "origin"].tolist() == ["2019-08", "2019-12"]
    assert record["late"].all()

    scores = client.frame(f"{base}/track-record", method="x", level=0.05).set_index("kind")
    assert scores[["n", "pending"]].T.to_dict("list") == {"live": [1, 1], "backfill": [95, 0]}
    backfill = record[record["kind"] == "backfill"]
    error = backfill["realized"] - backfill["value"]
    breaches = (error < 0).sum()
    assert scores.loc["backfill", "loss"] == pytest.approx(
        np.maximum(0.05 * error, -0.95 * error).mean()
    )
    assert scores.loc["backfill", "breaches"] == breaches
    counts = np.arange(96)
    ratios = binom.logpmf(counts, 95, counts / 95) - binom.logpmf(counts, 95, 0.05)
    as_extreme = binom.pmf(counts[ratios >= ratios[breaches]], 95, 0.05).sum()
    assert scores.loc["backfill", "coverage_p"] == pytest.approx(as_extreme)


def test_a_new_version_leaves_history_to_the_version_that_served_it(client, name):
    base = f"/v1/models/{name}"
    client.upload(name, MARKET.iloc[:-1])
    first = client.save_model(name, small_spec(name))
    assert client.save_model(name, small_spec(name))["job"]["id"] == first["job"]["id"]
    client.upload(name, MARKET.iloc[-1:], mode="append")
    client.settle(name)

    doubled = small_spec(name, target=f"2 * {name}.r", backtest={"start": "2019-11"})
    assert client.save_model(name, doubled)["version"] == 2
    record = client.frame(f"{base}/forecasts", method="x", level=0.5)
    assert record[["origin", "version", "kind"]].to_numpy().tolist() == [
        ["2019-10", 2, "backfill"],
        ["2019-11", 1, "live"],
        ["2019-12", 2, "live"],
    ]
    first = client.frame(f"{base}/forecasts", method="x", level=0.5, kind="first")
    assert first["version"].tolist() == [2, 1, 1]
    assert record["realized"].iloc[:2].tolist() == [2 * MARKET["r"].iloc[-2], MARKET["r"].iloc[-1]]
    assert {row["version"] for row in client.read(f"{base}/forecast")} == {2}
    assert client.frame(f"{base}/track-record")["version"].unique().tolist() == [2, 1]
    client.save_model(name, small_spec(name, levels=[0.1]))
    assert client.read(f"{base}/forecasts", level=0.1, kind="first") == []
    assert [version["version"] for version in client.read(f"{base}/versions")] == [3, 2, 1]


def test_a_model_waits_for_every_input_but_joins_the_outcome(client, name):
    base = f"/v1/models/{name}"
    client.upload(name, MARKET.iloc[:-1])
    client.upload(f"{name}_slow", MARKET.iloc[:-1])
    client.save_model(name, small_spec(name, predictors={"x": f"{name}.x", "z": f"{name}_slow.z"}))
    assert client.read(base)["waiting_for"] == []

    client.upload(name, MARKET.iloc[-1:], mode="append")
    client.settle(name)
    assert [entry["field"] for entry in client.read(base)["waiting_for"]] == ["predictors.z"]
    current = client.read(f"{base}/forecast")
    assert {(r["origin"], r["realized"]) for r in current} == {("2019-11", MARKET["r"].iloc[-1])}

    client.upload(f"{name}_slow", MARKET.iloc[-1:], mode="append")
    client.settle(name)
    assert (client.read(base)["origin"], client.read(base)["waiting_for"]) == ("2019-12", [])


def test_unusable_new_data_fail_the_run_and_leave_the_record_readable(client, name):
    client.upload(name, MARKET.iloc[:-2])
    client.save_model(name, small_spec(name))
    record = client.read(f"/v1/models/{name}/forecasts")
    client.upload(name, MARKET.iloc[-1:], mode="append")
    job = client.settle(name, "failed")
    assert "2019-11" in refusal(client.get(f"/v1/jobs/{job}/result"), 409)
    assert client.read(f"/v1/models/{name}/forecasts") == record
    assert client.read("/v1/events", model=name)[0]["type"] == "fit.failed"
    assert client.read("/v1/monitors", model=name, monitor="last_run_failed")[0]["alert"]


def test_outcomes_arrive_without_the_predictors_and_past_the_samples_end(client, name):
    client.upload(name, MARKET.iloc[:-1])
    client.save_model(name, small_spec(name, sample={"end": "2019-11"}), refit_on_data=False)
    client.upload(name, MARKET[["r"]], confirm="true")
    assert {r["realized"] for r in client.read(f"/v1/models/{name}/forecasts")} == {
        MARKET["r"].iloc[-1]
    }


def test_archiving_keeps_the_record_and_a_put_revives(client, name):
    base = f"/v1/models/{name}"
    client.upload(name, MARKET.iloc[:-1])
    client.save_model(name, small_spec(name))
    ok(client.delete(base))
    client.upload(name, MARKET.iloc[-1:], mode="append")
    assert len(client.read(f"{base}/runs")) == 1
    assert name not in {model["name"] for model in client.read("/v1/models")}
    assert client.read(f"{base}/forecast")[0]["origin"] == "2019-11"
    assert "archived" in refusal(client.post(f"{base}/refit"), 409)

    assert client.save_model(name, small_spec(name))["version"] == 1
    assert client.read(f"{base}/forecast")[0]["origin"] == "2019-12"


def test_changes_follow_the_static_models_arithmetic(client, name):
    base = f"/v1/models/{name}"
    client.upload(name, MARKET.iloc[:-1])
    client.save_model(name, small_spec(name, dynamics="none"))
    assert client.read(f"{base}/changes") == []
    slope = values(client.read(f"{base}/tables/coefficients", term="x"), "estimate")["x"]

    newer = MARKET.assign(x=MARKET["x"] + 0.25 * (MARKET.index == "2019-11"))
    client.upload(name, newer)
    client.settle(name)
    rows = client.frame(f"{base}/changes")
    steps = rows["data_revisions"] + rows["new_observation"] + rows["reestimation"]
    assert steps.tolist() == rows["change"].tolist()
    np.testing.assert_allclose(steps, rows["value"] - rows["previous_value"], atol=1e-15)
    np.testing.assert_allclose(values(rows, "data_revisions")["x"], 0.25 * slope, atol=1e-12)
    moved = newer["x"].iloc[-1] - newer["x"].iloc[-2]
    np.testing.assert_allclose(values(rows, "new_observation")["x"], moved * slope, atol=1e-12)
    assert (values(rows, "new_observation")["prevailing"] == 0).all()


def test_a_scenario_uses_the_stored_fit_and_flags_extrapolation(client, name):
    base = f"/v1/models/{name}"
    client.upload(name, MARKET)
    client.save_model(name, small_spec(name))
    slope = values(client.read(f"{base}/tables/coefficients", term="x"), "estimate")["x"]

    inside = client.frame(f"{base}/scenario", **{"set.x": 0.5})
    assert values(inside, "baseline").equals(values(client.read(f"{base}/forecast")))
    expected = (0.5 - MARKET["x"].iloc[-1]) * slope
    np.testing.assert_allclose(values(inside, "change")["x"], expected, atol=1e-12)
    assert not inside["extrapolated"].any()

    outside = values(client.frame(f"{base}/scenario", **{"set.x": 9}), "extrapolated")
    assert outside["x"].all() and not outside["prevailing"].any()
    assert len(client.read(f"{base}/runs")) == 1
    assert "can set x" in refusal(client.get(f"{base}/scenario?set.y=1"))
    assert "finite" in refusal(client.get(f"{base}/scenario?set.x=nan"))


def test_a_breach_is_reported_once(client, name):
    client.upload(name, MARKET.iloc[:-1])
    client.save_model(name, small_spec(name))
    client.upload(name, MARKET.iloc[-1:].assign(r=-0.22), mode="append")
    client.settle(name)
    client.wait(ok(client.post(f"/v1/models/{name}/refit"))["id"])
    [event] = client.read("/v1/events", model=name, type="forecast.breached")
    assert f"{name}.r came in at -22.00% in 2019-12, below the 5% quantile" in event["message"]
    assert client.read("/v1/monitors", model=name, monitor="breaches")[0]["value"] == 1


def test_a_change_of_regime_is_reported(client, name):
    turbulent = np.arange(len(MARKET)) // 20 % 3 == 1
    switching = MARKET.assign(r=MARKET["z"] * np.where(turbulent, 0.08, 0.02))
    client.upload(name, switching)
    client.save_model(name, {"target": f"{name}.r"}, analysis="regime")
    assert client.read("/v1/events", model=name, type="regime.changed") == []
    client.upload(name, "date,r\n2020-01,-0.18\n", mode="append")
    client.settle(name)
    [event] = client.read("/v1/events", model=name, type="regime.changed")
    assert (event["details"]["was"], event["details"]["now"]) == ("low_vol", "high_vol")


def test_a_degraded_fit_is_reported(client, name):
    client.upload(name, MARKET.assign(x=MARKET["x"].where(MARKET.index < "2012-01", 0.25)))
    client.save_model(name, small_spec(name, estimation={"window": "rolling", "size": 60}))
    [event] = client.read("/v1/events", model=name, type="fit.degraded")
    assert "x is constant in this window" in event["message"]
    assert client.read("/v1/monitors", model=name, monitor="degraded_fits")[0]["value"] == 1


def test_a_models_run_replays_without_issuing(client, name):
    client.upload(name, MARKET.iloc[:-3])
    client.save_model(name, small_spec(name))
    client.upload(name, MARKET)
    run = client.settle(name)
    record = client.read(f"/v1/models/{name}/forecasts", kind="all")
    replay = client.wait(ok(client.post(f"/v1/jobs/{run}/replay"))["id"])
    assert client.read(f"/v1/jobs/{replay}/result")["summary"]["replay_matches"]
    assert client.read(f"/v1/models/{name}/forecasts", kind="all") == record
