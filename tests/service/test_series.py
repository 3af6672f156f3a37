"""A model's series each have their own origin, and a month costs only its own forecasts."""

import numpy as np
import pandas as pd

from testbed.markets import simulated_market, small_spec
from testbed.reading import visible
from testbed.service import ok, refusal

MARKET = simulated_market()
FUNDS = pd.DataFrame({fund: simulated_market(seed=seed)["r"] for seed, fund in enumerate("abc")})


def book(name, **fields):
    return {"targets": {fund: f"{name}.{fund}" for fund in FUNDS}, "starts": 4, **fields}


def states(client, name):
    rows = client.read(f"/v1/models/{name}")["series"]
    return {row["series"]: (row["origin"], row["status"]) for row in rows}


def test_a_series_that_has_ended_or_is_late_holds_back_no_other(client, name):
    base, funds = f"/v1/models/{name}", FUNDS.assign(b=FUNDS["b"][:"2017-06"])
    client.upload(name, funds[:"2019-11"])
    client.save_model(name, book(name), "regime")
    client.upload(name, funds.loc[["2019-12"], ["a"]], mode="append")
    client.settle(name)
    assert states(client, name) == {
        "a": ("2019-12", "ok"),
        "b": ("2017-06", "ended"),
        "c": ("2019-11", "waiting"),
    }
    served = client.frame(f"{base}/forecast")
    assert set(zip(served["series"], served["origin"], strict=True)) == {
        (fund, origin) for fund, (origin, _) in states(client, name).items()
    }
    assert client.read(f"{base}/forecast", as_of="2999-01-01") == client.read(f"{base}/forecast")
    assert [entry["field"] for entry in client.read(base)["waiting_for"]] == ["targets.c"]
    assert "b stops in 2017-06" in client.get(f"/models/{name}").text
    [regime] = client.read(f"{base}/tables/regimes", series="a", regime="high_vol")
    page = client.get(f"/models/{name}", params={"series": "a"}).text
    assert f"Benchmark {regime['share']:.1%} of history" in page

    client.upload(name, funds.loc[["2019-12"], ["c"]], mode="append")
    client.settle(name)
    record = client.frame(f"{base}/forecasts", series="c", method="regime", measure="mean")
    assert record[["origin", "kind"]].to_numpy().tolist() == [
        ["2019-11", "live"],
        ["2019-12", "live"],
    ]
    moves = client.frame(f"{base}/changes").groupby("series")["previous_origin"].first()
    assert moves.to_dict() == {"a": "2019-11", "c": "2019-11"}
    assert set(client.frame(f"{base}/scenario")["series"]) == {"a", "b", "c"}


def test_a_refused_series_is_named_and_gets_its_backtest_when_it_can_run(client, name):
    spec = book(name, backtest={"start": "2019-07"})
    client.upload(name, FUNDS.assign(b=FUNDS["b"].mask(FUNDS.index == "2010-01")))
    client.save_model(name, spec, "regime")
    [refused] = client.read(f"/v1/models/{name}/tables/series", status="refused")
    assert "targets.b has no value for 2010-01" in refused["detail"]
    assert (
        client.read("/v1/events", model=name, type="fit.failed")[0]["message"] == refused["detail"]
    )

    client.upload(name, FUNDS)
    run = client.settle(name)
    assert set(client.frame(f"/v1/jobs/{run}/tables/backtest")["series"]) == {"b"}
    scores = client.frame(f"/v1/models/{name}/tables/scores")
    assert scores.groupby("series")["n"].max().to_dict() == {"a": 6, "b": 6, "c": 6}

    misspelt = book(name) | {"targets": {"a": f"{name}.a", "b": f"{name}.bb"}}
    assert "no column 'bb'" in refusal(client.post("/v1/analyses/regime", json=misspelt))


def test_a_new_month_forecasts_one_origin_and_the_scores_come_from_the_record(client, name):
    base, spec = f"/v1/models/{name}", small_spec(name, backtest={"start": "2010-01"})
    client.upload(name, MARKET.iloc[:-1])
    client.save_model(name, spec)
    client.upload(name, MARKET.iloc[-1:], mode="append")
    run = client.settle(name)
    assert set(client.frame(f"/v1/jobs/{run}/tables/origins")["origin"]) == {"2019-12"}
    assert "backtest" not in client.read(f"/v1/jobs/{run}/result")["tables"]

    whole = f"/v1/jobs/{client.run('quantile', spec)}/tables"
    for table in ("backtest", "scores", "cumulative_loss"):
        expected = client.frame(f"{whole}/{table}")
        pd.testing.assert_frame_equal(
            client.frame(f"{base}/tables/{table}")[list(expected)], expected
        )
    replay = client.wait(ok(client.post(f"/v1/jobs/{run}/replay"))["id"])
    assert client.read(f"/v1/jobs/{replay}/result")["summary"]["replay_matches"]


def test_a_filtered_table_of_scores_is_part_of_the_whole(client, name):
    base = f"/v1/models/{name}"
    spec = {"targets": f"{name}.*", "horizons": [1, 3], "levels": [0.05, 0.5]}
    spec |= {"predictors": {"x": f"{name}_x.x"}, "backtest": {"start": "2018-01"}}
    client.upload(name, FUNDS)
    client.upload(f"{name}_x", MARKET[["x"]])
    job = client.save_model(name, spec, "outlook")["job"]["id"]
    for table in ("scores", "shortfall_scores"):
        assert client.read(f"{base}/tables/{table}") == client.read(
            f"/v1/jobs/{job}/tables/{table}"
        )

    # A revised predictor restates the outlook, but not the benchmark.
    client.upload(f"{name}_x", MARKET[["x"]].iloc[-1:] + 0.1, mode="append")
    client.settle(name)
    tail = {"method": "prevailing", "level": 0.05, "horizon": 1}
    assert not client.read(f"{base}/forecasts", kind="restated", series="a", **tail)
    assert client.read(f"{base}/track-record", series="a", **tail)[0]["restated"] == 1
    queries = tail, {"series": "b", "method": "outlook"}, {"series": "nobody"}
    for table in ("track-record", "tables/scores", "tables/shortfall_scores"):
        whole = client.read(f"{base}/{table}")
        for query in *queries, *[{"measure": "expected_shortfall"}] * (table == "track-record"):
            part = [row for row in whole if query.items() <= row.items()]
            assert client.read(f"{base}/{table}", **query) == part
            assert part or "nobody" in query.values()
    for table in ("tables/comparisons", "changes"):
        assert client.read(f"{base}/{table}", series="nobody") == []


def test_a_portfolios_own_scores_come_before_its_holdings(client, name):
    spec = {"holdings": f"{name}.*", "weights": {"a": 0.6, "b": 0.4}, "horizons": [1]}
    client.upload(name, FUNDS[["a", "b"]].iloc[:-1])
    client.save_model(name, spec | {"backtest": {"start": "2019-06"}}, "portfolio")
    client.upload(name, FUNDS[["a", "b"]])
    client.settle(name)
    series = client.frame(f"/v1/models/{name}/tables/scores", level=0.05)["series"]
    assert series.tolist() == ["portfolio"] * 3 + ["a", "b"] * 2


def test_outcomes_that_cannot_be_read_say_why(client, name):
    base = f"/v1/models/{name}"
    client.upload(name, MARKET)
    client.save_model(name, small_spec(name, backtest={"start": "2019-01"}), refit_on_data=False)
    before = client.frame(f"{base}/forecasts")
    assert before["outcome_error"].isna().all()

    client.upload(name, MARKET.rename(columns={"r": "ret"}), confirm="true")
    np.testing.assert_array_equal(client.frame(f"{base}/forecasts")["realized"], before["realized"])
    for view in ("forecast", "forecasts", "track-record"):
        assert all("no column 'r'" in row["outcome_error"] for row in client.read(f"{base}/{view}"))
    assert "newest data give none" in client.get(f"/models/{name}").text


def test_a_scenario_cannot_set_the_published_states(client, name):
    client.upload(name, MARKET.assign(state=1.0 * (MARKET["x"].shift(fill_value=0) > 0)))
    ok(client.put(f"/v1/datasets/{name}", json={"release_lags": {"state": 2}}))
    client.save_model(name, {"target": f"{name}.r", "observed_states": f"{name}.state"}, "regime")
    assert "no predictor 'published'" in refusal(
        client.get(f"/v1/models/{name}/scenario?set.published=1")
    )
    assert "set.published" not in client.get(f"/models/{name}").text


def test_funds_join_and_leave_a_saved_book_by_themselves(client, name):
    base, spec = f"/v1/models/{name}", {"targets": f"{name}.*", "horizons": [1], "benchmarks": []}
    spec |= {"backtest": {"start": "2019-01"}}
    client.upload(name, FUNDS.loc[:"2019-10", ["a", "b"]])
    client.save_model(name, spec, "outlook")
    client.upload(name, FUNDS.loc[:"2019-11"].assign(c=100 * FUNDS["c"]))
    client.settle(name)
    client.upload(name, FUNDS[["a", "c"]].assign(c=100 * FUNDS["c"]), confirm="true")
    client.settle(name)
    assert states(client, name) == {
        "a": ("2019-12", "ok"),
        "c": ("2019-12", "ok"),
        "b": ("2019-11", "ended"),
    }
    assert client.save_model(name, spec, "outlook")["version"] == 1
    headline = {"method": "outlook", "level": 0.05}
    scores = client.frame(f"{base}/tables/scores", **headline)
    assert dict(scores[["series", "n"]].to_numpy()) == {"a": 12, "c": 12}
    assert set(client.frame(f"{base}/tables/comparisons")["series"]) == {"a", "c"}
    assert set(client.frame(f"{base}/track-record", **headline)["series"]) == {"a", "b", "c"}
    assert set(client.frame(f"{base}/changes")["series"]) == {"a", "b", "c"}
    assert {"a", "c"} <= set(client.frame(f"{base}/scenario")["series"])
    [row] = client.read(f"{base}/forecast", series="c", measure="quantile", **headline)
    assert row["unit"] == "percent"
    assert f"{row['value']:.2f}%" in visible(client.get(f"/models/{name}?series=c"))
    assert f" c 2020-01 {row['value']:.2f}%" in visible(client.get(f"/v1/pack?model={name}"))


def test_a_large_saved_book_stores_forecasts_and_scores_alone(client, name):
    funds = pd.DataFrame({f"f{n}": simulated_market(100, seed=n)["r"] for n in range(51)})
    client.upload(name, funds)
    spec = {
        "targets": f"{name}.*",
        "levels": [0.05],
        "benchmarks": [],
        "backtest": {"start": "2008-01"},
    }
    job = client.save_model(name, spec)["job"]["id"]
    result = client.read(f"/v1/jobs/{job}/result")
    assert result["summary"]["method"] == "base" and "coefficients" not in result["tables"]
    assert len(client.read(f"/v1/models/{name}/tables/scores", method="base")) == 51
    assert "The 5% quantile by series" in visible(client.get(f"/jobs/{job}"))
    replay = client.wait(ok(client.post(f"/v1/jobs/{job}/replay"))["id"])
    assert client.read(f"/v1/jobs/{replay}/result")["summary"]["replay_matches"]
