"""Unfinished months, holidays and mistyped dates must not spoil the record."""

import pandas as pd
import pytest

from testbed.markets import simulated_market, small_spec
from testbed.service import Rehearsal

MARKET = simulated_market()
DAYS = MARKET.set_axis(pd.bdate_range(end="2019-12-24", periods=len(MARKET)).to_period("D"))


@pytest.fixture(scope="module")
def rehearsal(tmp_path_factory):
    with Rehearsal(
        tmp_path_factory.mktemp("calendar"), None, "2019-12-03T09:00", workers=1
    ) as service:
        yield service


def append_day(client, name, day, **values):
    client.upload(
        name, pd.DataFrame([values], pd.PeriodIndex([day], freq="D")), mode="append", confirm="true"
    )


def test_a_month_to_date_row_is_no_outcome(rehearsal, name):
    client, base = rehearsal.client, f"/v1/models/{name}"
    rehearsal.set_clock("2019-12-03T09:00")
    client.upload(name, MARKET.assign(r=MARKET["r"].mask(MARKET.index == "2019-12", -0.15)))
    run = client.save_model(name, small_spec(name), schedule=None)["job"]["id"]
    assert any(
        "before that period ended" in w for w in client.read(f"/v1/jobs/{run}/result")["warnings"]
    )
    assert {(r["origin"], r["realized"]) for r in client.read(f"{base}/forecast")} == {
        ("2019-11", None)
    }

    rehearsal.set_clock("2019-12-31T22:00")
    client.upload(name, MARKET)
    client.settle(name)
    assert {(r["origin"], r["kind"]) for r in client.read(f"{base}/forecast")} == {
        ("2019-12", "live")
    }
    assert client.read("/v1/events", model=name, type="forecast.breached") == []


def test_a_holiday_makes_a_daily_forecast_neither_stale_nor_late(rehearsal, name):
    client, base = rehearsal.client, f"/v1/models/{name}"
    rehearsal.set_clock("2019-12-26T06:00")
    client.upload(name, DAYS)
    client.save_model(name, small_spec(name), schedule=None)
    assert not client.read(f"{base}/forecast")[0]["stale"]

    append_day(client, name, "2019-12-26", r=0.01, x=None, z=0.0)
    client.settle(name)
    first = client.read(f"{base}/forecasts", **{"from": "2019-12-26"})[0]
    assert (first["period"], first["realized"], first["late"]) == ("2019-12-26", 0.01, False)

    # The predictor's own holiday on the 26th does not keep the 27th from being an origin.
    rehearsal.set_clock("2019-12-27T22:00")
    append_day(client, name, "2019-12-27", r=0.02, x=0.1, z=0.0)
    client.settle(name)
    assert client.read(base)["origin"] == "2019-12-27"

    append_day(client, name, "2091-12-31", r=0.02, x=0.1, z=0.0)
    result = client.read(f"/v1/jobs/{client.settle(name)}/result")
    assert any("2091-12-31 is not modelled" in warning for warning in result["warnings"])
    assert client.read(base)["origin"] == "2019-12-27"


def test_staleness_does_not_depend_on_the_horizons(rehearsal, name):
    rehearsal.set_clock("2020-02-01T00:00")
    rehearsal.client.upload(name, MARKET)
    spec = {"target": f"{name}.r", "horizons": [12]}
    rehearsal.client.save_model(name, spec, analysis="regime", schedule=None)
    path = f"/v1/models/{name}/forecast"
    assert rehearsal.client.read(path)[0]["stale"]
    assert rehearsal.client.read(path, as_of="2020-02-01")[0]["stale"]
