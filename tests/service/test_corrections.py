"""Slips and their corrections, as every surface must show them."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import tailcast
from testbed.markets import simulated_market, small_spec
from testbed.reading import as_percent, as_points, visible
from testbed.service import ok, refusal

MARKET = simulated_market()
HEADLINE = {"method": "x", "level": 0.05}


def with_return(period, value, through=None):
    table = MARKET.loc[: through or period].copy()
    table.loc[period, "r"] = value
    return table


def fresh_quantile(name, table, **fields):
    rows = tailcast.run("quantile", small_spec(name, **fields), {name: table})["forecast"]
    return rows.query("method == 'x' and level == 0.05")["value"].item()


class Model:
    """A model on a dataset of the same name."""

    def __init__(self, client, name, table, **fields):
        self.client, self.name, self.base = client, name, f"/v1/models/{name}"
        self.first_vintage = client.upload(name, table)["vintage"]
        client.save_model(name, small_spec(name, **fields), schedule=None)

    def upload(self, table, **query):
        vintage = self.client.upload(self.name, table, confirm="true", **query)["vintage"]
        self.client.settle(self.name)
        return vintage

    def restore(self, vintage):
        reply = self.client.post(f"/v1/datasets/{self.name}/vintages/{vintage}/restore")
        self.client.settle(self.name)
        return reply

    def rows(self, route, **query):
        return self.client.frame(f"{self.base}/{route}", **HEADLINE | query)

    def row(self, route, **query):
        [row] = self.client.read(f"{self.base}/{route}", **HEADLINE | query)
        return row

    def events(self, type):
        return self.client.read("/v1/events", model=self.name, type=type)

    def page(self):
        return visible(self.client.get(f"/models/{self.name}"))

    def pack(self):
        return visible(self.client.get(f"/v1/pack?model={self.name}"))


def test_a_corrected_month_is_what_the_next_is_measured_from(client, name):
    # The predictor follows the return, so that a slip in the return moves the forecast far.
    fields = {"predictors": {"x": f"{name}.x + 40 * abs({name}.r)"}}
    model = Model(client, name, MARKET.loc[:"2019-08"], **fields)
    model.upload(with_return("2019-09", -0.3))
    mistaken = model.row("forecast")["value"]
    model.upload(corrected := with_return("2019-09", -0.005))
    printed = model.row("forecast")["value"]
    assert printed == pytest.approx(fresh_quantile(name, corrected, **fields))
    assert mistaken < printed - 0.001
    [september] = model.events("forecast.breached")
    assert september["retracted_at"] and "Quantile breached" not in model.page()
    [restated] = model.events("forecast.restated")
    assert f"was {as_percent(mistaken)} and is {as_percent(printed)}" in restated["message"]

    october = round((mistaken + printed) / 2, 6)
    model.upload(with_return("2019-10", october).iloc[-1:], mode="append")
    breach = model.events("forecast.breached")[0]
    assert breach["ended_at"] is None and as_percent(printed) in breach["message"]
    move = model.row("changes")
    assert move["previous_value"] == printed == model.row("forecasts", origin="2019-09")["value"]
    assert model.row("forecasts", origin="2019-09", kind="first")["value"] == mistaken
    standing, first = model.row("track-record"), model.row("track-record", kind="first")
    assert (standing["breaches"], standing["restated"], first["breaches"]) == (1, 1, 0)
    for text in (model.page(), model.pack()):
        assert as_points(move["value"] - printed) in text and "Quantile breached" in text


def test_removing_a_wrong_row_withdraws_its_forecast(client, name):
    model = Model(client, name, MARKET.loc[:"2019-08"])
    august = model.row("forecast")
    model.upload(with_return("2019-09", -0.3).iloc[-1:], mode="append")
    wrong = model.row("forecast")
    model.upload(MARKET.loc[:"2019-08"])
    assert model.row("forecast") == august and client.read(model.base)["origin"] == "2019-08"
    assert model.rows("forecasts")["origin"].tolist() == ["2019-08"]
    assert model.rows("forecasts", kind="all")["withdrawn_at"].notna().tolist() == [False, True]
    assert model.row("forecast", as_of=wrong["issued_at"])["value"] == wrong["value"]
    assert "2019-09" in model.events("forecast.withdrawn")[0]["message"]
    assert model.events("forecast.breached")[0]["retracted_at"]

    model.upload(MARKET.loc[["2019-09"]], mode="append")
    real = model.row("forecasts", origin="2019-09")
    assert real["kind"] == "live"
    assert real["value"] == pytest.approx(fresh_quantile(name, MARKET.loc[:"2019-09"]))


def test_days_after_a_future_dated_row_is_removed_are_all_forecast(client, name):
    days = MARKET.set_axis(pd.PeriodIndex(pd.bdate_range("2019-01-01", periods=240), freq="D"))
    model = Model(client, name, days.iloc[:-10])
    model.upload(days.iloc[-1:].set_axis([days.index[-1] + 7]), mode="append")
    model.upload(days.iloc[:-7])
    model.upload(days.iloc[:-6])
    record = model.rows("forecasts")
    assert record["origin"].tolist() == [str(day) for day in days.index[-11:-6]]
    assert record["kind"].tolist() == ["live", "backfill", "backfill", "live", "live"]


def test_a_new_version_on_shorter_data_serves_its_own_forecast(client, name):
    model = Model(client, name, MARKET)
    client.upload(f"{name}_short", MARKET.iloc[:-1])
    ok(client.delete(model.base))
    client.save_model(name, small_spec(f"{name}_short"), reason="Another supplier")
    now = model.row("forecast")
    assert (now["version"], now["origin"], now["kind"]) == (2, "2019-11", "live")
    assert now["value"] == pytest.approx(fresh_quantile(name, MARKET.iloc[:-1]))
    assert client.read(model.base)["origin"] == "2019-11" and "data through 2019-11" in model.page()
    assert model.row("forecast", as_of="2999-01-01")["value"] == now["value"]
    versions = client.read(f"{model.base}/versions")
    assert [(v["author"], v["reason"]) for v in versions] == [
        ("(local)", "Another supplier"),
        ("(local)", ""),
    ]


def test_a_new_version_fills_in_every_origin_after_its_own_last(client, name):
    model = Model(client, name, MARKET.iloc[:-1], backtest={"start": "2018-01"})
    client.upload(f"{name}_slow", MARKET.loc[:"2019-03"])
    spec = small_spec(name, predictors={"x": f"{name}_slow.z"}, backtest={"start": "2018-01"})
    client.save_model(name, spec)
    client.upload(f"{name}_slow", MARKET)
    model.upload(MARKET)
    assert model.row("tables/scores")["n"] == 24


def fan_of(client, name):
    figures = re.findall(r'"application/json">(.*?)</script>', client.get(f"/models/{name}").text)
    traces = json.loads(figures[0])["data"]
    return np.concatenate([np.array(trace["y"], dtype=float) for trace in traces])


@pytest.mark.parametrize("converted_in", ["spec", "file"])
def test_a_change_of_unit_never_joins_the_old_rows_to_the_new(client, name, converted_in):
    percent, backtest = MARKET.assign(r=100 * MARKET["r"]), {"start": "2015-01"}
    model = Model(client, name, percent.iloc[:-2], unit="percent", backtest=backtest)
    model.upload(percent.iloc[:-1])
    target = f"{name}.r / 100" if converted_in == "spec" else f"{name}.r"
    if converted_in == "file":
        ok(client.delete(model.base))
        client.upload(name, MARKET.iloc[:-1], confirm="true")
    client.save_model(name, small_spec(name, target=target, unit="decimal", backtest=backtest))
    assert np.nanmax(np.abs(fan_of(client, name))) < 30
    old = model.row("forecasts", origin="2019-10")
    assert (old["version"], old["unit"]) == (1, "percent")
    assert old["realized"] == pytest.approx(percent.loc["2019-11", "r"])
    move = model.row("changes")
    assert move["previous_version"] == 2 and abs(move["change"]) < 0.1


def test_a_breach_in_the_first_of_two_months_needs_attention(client, name):
    model = Model(client, name, MARKET.loc[:"2019-09"])
    model.upload(with_return("2019-10", -0.3, through="2019-11").iloc[-2:], mode="append")
    assert client.read("/v1/monitors", model=name, monitor="breaches")[0]["alert"]
    move = model.row("changes")
    assert move["previous_value"] == model.row("forecasts", origin="2019-10")["value"]
    steps = [move[step] for step in ("data_revisions", "new_observation", "reestimation")]
    assert steps[0] == 0 and sum(steps) == pytest.approx(move["value"] - move["previous_value"])
    page = model.page()
    assert "Quantile breached" in page and f"{as_points(move['change'])} on the period" in page

    model.upload(MARKET.iloc[-1:], mode="append")
    breach = model.events("forecast.breached")[-1]
    assert "in 2019-10" in breach["message"] and breach["ended_at"] and not breach["retracted_at"]
    assert "Quantile breached" not in model.page() and "Breached earlier" in model.pack()


def test_an_older_file_steps_back_and_a_restore_undoes_it(client, name):
    model = Model(client, name, MARKET.loc[:"2019-08"], backtest={"start": "2018-01"})
    older = model.upload(with_return("2019-09", -0.08))
    for month in ("2019-09", "2019-10", "2019-11"):
        right = model.upload(MARKET.loc[:month])
    record, scores = model.rows("forecasts"), model.rows("track-record")

    assert ok(model.restore(older))["upload"]["restored"] == older
    now = model.row("forecast")
    assert now["origin"] == "2019-09"
    assert now["value"] == pytest.approx(fresh_quantile(name, with_return("2019-09", -0.08)))
    assert now["stale"] and client.read(model.base)["stale"] and "Stale by" in model.page()
    scenario = model.row("scenario", **{"set.x": 1})
    assert (scenario["origin"], scenario["baseline"]) == ("2019-09", now["value"])

    assert model.restore(right).status_code == 201
    pd.testing.assert_frame_equal(model.rows("forecasts"), record)
    pd.testing.assert_frame_equal(model.rows("track-record"), scores)
    assert model.events("forecast.reinstated")
    assert model.restore(right).status_code == 200
    assert "no vintage" in refusal(model.restore("vin_none"), 404)


def test_a_forecast_is_not_restated_once_its_outcome_is_in(client, name):
    client.upload(f"{name}_slow", MARKET.iloc[:-1])
    model = Model(client, name, MARKET.iloc[:-1], predictors={"x": f"{name}_slow.x"})
    served = model.row("forecast")["value"]
    model.upload(with_return("2015-06", -0.2, through="2019-12"))
    assert model.row("forecast")["value"] == served == model.row("scenario")["baseline"]
    assert model.events("forecast.restated") == []


def test_a_later_release_lag_makes_a_version_without_the_look_ahead(client, name):
    model = Model(client, name, MARKET, backtest={"start": "2012-01"})
    ok(client.put(f"/v1/datasets/{name}", json={"release_lags": {"x": 6}}))
    client.settle(name)
    assert client.read(model.base)["reason"] == f"A release lag changed: {name}.x from 0 to 6."
    job = client.run("quantile", small_spec(name, backtest={"start": "2012-01"}))
    [fresh] = client.read(f"/v1/jobs/{job}/tables/scores", **HEADLINE)
    assert model.row("tables/scores") == pytest.approx(fresh)


def test_a_breach_names_its_series_horizon_and_method_and_only_the_headlines_count(client, name):
    percent = 100 * simulated_market(400, "1986-09")[["r"]]
    percent.loc["2019-10":, "r"] = [-20, -15, 1]
    client.upload(name, percent.loc[:"2019-09"])
    spec = {"target": f"{name}.r", "unit": "percent", "horizons": [1, 3]}
    client.save_model(name, spec, "outlook")
    client.upload(name, percent)
    client.settle(name)
    events = client.read("/v1/events", model=name, type="forecast.breached")
    assert {event["details"]["method"] for event in events} == {"outlook"}
    [longer] = [event["message"] for event in events if event["details"]["horizon"] == 3]
    assert longer.startswith(f"{name}.r came in at -31.32% over the 3 months to 2019-12,")
    assert longer.endswith("that outlook issued at 2019-09.")


@pytest.mark.parametrize("by", ["slow_predictor", "sample_end", "other_dataset"])
def test_a_new_version_on_older_data_does_not_erase_a_breach(client, name, by):
    model = Model(client, name, MARKET.loc[:"2019-08"])
    model.upload(with_return("2019-09", -0.05))
    served = model.row("forecasts", origin="2019-08")
    client.upload(f"{name}_slow", MARKET.loc[:"2019-08"])
    fields = {
        "slow_predictor": {"predictors": {"x": f"{name}_slow.z"}},
        "sample_end": {"sample": {"end": "2019-08"}, "dynamics": "none"},
        "other_dataset": {"target": f"2 * {name}_slow.r"},
    }
    client.save_model(name, small_spec(name, **fields[by]))
    assert (model.row("forecast")["version"], model.row("forecast")["origin"]) == (2, "2019-08")
    assert model.row("forecasts", origin="2019-08") == served
    [breach] = model.events("forecast.breached")
    assert not breach["retracted_at"] and breach["message"] in model.pack()


@pytest.mark.parametrize(("month", "by"), [("2019-06", 0.05), ("2019-08", 0.0001)])
def test_the_live_record_survives_an_older_file_and_a_revision(client, name, month, by):
    model = Model(client, name, MARKET.loc[:"2019-05"])
    for last in ("2019-06", "2019-07", "2019-08"):
        model.upload(MARKET.loc[:last])
    served = model.rows("forecasts").iloc[:-1]
    model.upload(
        MARKET.loc[:"2019-05"].assign(x=lambda table: table["x"] + 2 * (table.index == "2019-05"))
    )
    model.upload(with_return(month, MARKET.loc[month, "r"] + by, through="2019-08"))
    kept = ["origin", "kind", "value", "job"]
    pd.testing.assert_frame_equal(model.rows("forecasts").iloc[:-1][kept], served[kept])


def test_a_skipped_day_is_forecast_once_it_is_supplied(client, name):
    days = MARKET.set_axis(pd.PeriodIndex(pd.bdate_range("2019-01-01", periods=240), freq="D"))
    model = Model(client, name, days.iloc[:-4])
    model.upload(days.drop(days.index[-3]))
    model.upload(days)
    assert model.rows("forecasts")["origin"].tolist() == [str(day) for day in days.index[-5:]]


def test_a_change_never_reaches_over_a_month_in_another_unit(client, name):
    model = Model(client, name, MARKET.loc[:"2019-06"])
    model.upload(MARKET.loc[:"2019-07"].assign(r=100 * MARKET["r"]))
    model.upload(MARKET.loc[:"2019-08"])
    assert model.rows("changes").empty and "No earlier forecast to compare" in model.page()
    assert model.row("forecasts", origin="2019-07")["realized"] == pytest.approx(
        100 * MARKET.loc["2019-08", "r"]
    )
