"""Months and years of unattended running, on a clock that the test sets."""

import datetime as dt
import time

import pandas as pd
import pytest

from tailcast_workers.operations.schedules import Schedule, expected_origin
from testbed.markets import simulated_market, small_spec
from testbed.reading import visible
from testbed.servers import eventually, free_port
from testbed.service import Client, Rehearsal, kill_group, refusal

MARKET = simulated_market()


def test_ten_years_of_live_forecasts_equal_the_backtest(backend, tmp_path):
    estimation = {"window": "rolling", "size": 100, "refit_every": 3}
    spec = small_spec("market", estimation=estimation)
    with Rehearsal(tmp_path, backend, "2010-01-01T07:00", workers=1) as service:
        client = service.client
        client.upload("market", MARKET.loc[:"2009-12"])
        client.save_model("monthly", spec, refit_on_data=False)
        for month in MARKET.loc["2010-01":].index:
            service.set_clock(f"{month + 1}-01T05:00")
            client.upload("market", MARKET.loc[[month]], mode="append")
            service.set_clock(f"{month + 1}-01T06:00")
            eventually(lambda m=month: client.read("/v1/models/monthly")["origin"] == str(m))

        record = client.frame("/v1/models/monthly/forecasts", kind="all", to="2019-12")
        job = client.run("quantile", spec | {"backtest": {"start": "2010-01"}})
        backtest = client.frame(f"/v1/jobs/{job}/tables/backtest")
        pd.testing.assert_frame_equal(record[backtest.columns], backtest, check_exact=True)
        assert record["origin"].nunique() == 120
        assert set(record["kind"]) == {"live"} and not record["late"].any()
        assert [run["trigger"] for run in service.runs("monthly")] == ["schedule"] * 120 + [
            "request"
        ]
        then = client.frame("/v1/models/monthly/forecasts", as_of="2015-06-15")
        assert then["period"].max() == "2015-06"
        assert then.loc[then["realized"].isna(), "period"].unique().tolist() == ["2015-06"]


def test_a_due_run_waits_for_late_data_and_catches_up_after_downtime(backend, tmp_path):
    with Rehearsal(tmp_path, backend, "2019-07-02T00:00", workers=1) as service:
        client, model = service.client, "/v1/models/patient"
        client.upload("market", MARKET.loc[:"2019-06"])
        client.upload("spoiled", MARKET.loc[:"2019-06"])
        client.save_model("failing", small_spec("spoiled"), refit_on_data=False)
        client.save_model("patient", small_spec("market"), refit_on_data=False)
        client.upload("spoiled", MARKET.loc[:"2019-06"].drop(MARKET.index[100]), confirm=True)
        assert not client.read(f"{model}/forecast")[0]["stale"]

        service.set_clock("2019-08-01T06:00")
        eventually(lambda: len(service.runs("patient")) == len(service.runs("failing")) == 2)
        client.settle("patient")
        client.settle("failing", "failed")
        state = client.read(model)
        assert state["next_run_at"] == "2019-08-02T06:00:00Z"
        assert [entry["through"] for entry in state["waiting_for"]] == ["2019-06", "2019-06"]
        assert client.read(f"{model}/forecast")[0]["stale"]

        service.set_clock("2019-08-02T06:00")
        eventually(lambda: client.read(model)["checked_at"] == "2019-08-02T06:00:00Z")
        assert len(service.runs("patient")) == 2
        client.upload("market", MARKET.loc[["2019-07"]], mode="append")
        service.set_clock("2019-08-03T06:00")
        eventually(lambda: client.read(model)["origin"] == "2019-07")
        state = client.read(model)
        assert (state["waiting_for"], state["next_run_at"]) == ([], "2019-09-01T06:00:00Z")
        assert client.read("/v1/events", model="patient", type="data.late") == []

        kill_group(service.api)
        service.set_clock("2019-12-10T00:00")
        MARKET.loc[:"2019-11"].to_csv(tmp_path / "market.csv", index_label="date")
        (tmp_path / "arrival.toml").write_text('datasets.market.file = "market.csv"')
        service.cli("apply", tmp_path / "arrival.toml")
        service.start_api()
        service.wait_until_ready()
        eventually(lambda: client.read(model)["origin"] == "2019-11")
        record = client.frame(f"{model}/forecasts", kind="all", method="x", level=0.5)
        assert record["kind"].tolist() == ["live", "live", *["backfill"] * 3, "live"]
        assert record["late"].tolist() == [False, False, True, True, True, False]
        assert len(service.runs("patient")) == 4


def test_data_are_late_only_when_later_than_usual_and_only_until_they_come(backend, tmp_path):
    with Rehearsal(tmp_path, backend, "2019-05-20T00:00", workers=1) as service:
        client, model = service.client, "/v1/models/book"
        funds = pd.DataFrame({f"f{n}": MARKET["r"] + n * MARKET["z"] / 100 for n in range(3)})
        for month in ("2019-04", "2019-05", "2019-06"):
            service.set_clock(f"{pd.Period(month) + 1}-20T00:00")
            client.upload("funds", funds.loc[:month])
        client.save_model("book", {"target": "(funds.f0 + funds.f1 + funds.f2) / 3"}, "regime")

        def check_on(day):
            service.set_clock(f"{day}T06:00")
            eventually(lambda: client.read(model)["checked_at"] == f"{day}T06:00:00Z")
            client.settle("book")
            [monitor] = client.read("/v1/monitors", model="book", monitor="waiting")
            return monitor["alert"], client.read("/v1/events", type="data.late")

        assert check_on("2019-08-01") == check_on("2019-08-20") == (False, [])
        client.upload("funds", funds.loc[["2019-07"], ["f0", "f2"]], mode="append")
        client.settle("book")
        [waiting] = client.read(model)["waiting_for"]
        assert (waiting["column"], waiting["expected_by"]) == ("funds.f1", "2019-08-22")
        is_alert, [late] = check_on("2019-08-23")
        assert is_alert and "waits for funds.f1," in late["message"] and not late["ended_at"]
        assert late["message"] in visible(client.get("/v1/pack"))

        client.upload("funds", funds.loc[["2019-07"]], mode="append")
        client.settle("book")
        assert client.read("/v1/events", type="data.late")[0]["ended_at"]
        assert "waits for" not in visible(client.get("/v1/pack"))


def test_each_tick_runs_once_across_processes_and_clock_changes(backend, tmp_path):
    with Rehearsal(tmp_path, backend, "2019-03-09T12:00", workers=1) as service:
        ports = [free_port() for _ in range(2)]
        for port in ports:
            service.spawn("serve", "--port", port, "--workers", 0)
        for port in ports:
            with Client(f"http://127.0.0.1:{port}") as other:
                eventually(other.is_up)
        client = service.client
        client.upload("market", MARKET)
        # In New York 02:30 did not occur on 10 March 2019, and 01:30 occurred twice on 3 November.
        for model, cron in (("spring", "30 2 10 3 *"), ("autumn", "30 1 3 11 *")):
            schedule = {"cron": cron, "timezone": "America/New_York"}
            client.save_model(model, small_spec("market"), schedule=schedule)
        for day in ("2019-03-10", "2019-11-03"):
            for instant in pd.date_range(f"{day} 05:00", f"{day} 08:00", freq="30min"):
                service.set_clock(instant.isoformat())
                time.sleep(3 * service.SWEEP_SECONDS)
            # A run that is unfinished a day later would be tried again.
            eventually(lambda: len(service.runs("spring")) > 1)
            client.settle("spring")
        for model, due in (("spring", "2019-03-10T07:00:00Z"), ("autumn", "2019-11-03T05:30:00Z")):
            eventually(lambda model=model: len(service.runs(model)) > 1)
            assert [run["due_at"] for run in service.runs(model)] == [due, None]


def test_a_tick_is_never_in_the_past_during_the_repeated_hour():
    schedule = Schedule(cron="30 1 * * *", timezone="America/New_York")
    second_one_oclock = dt.datetime(2019, 11, 3, 6, 10, tzinfo=dt.UTC)
    assert schedule.next_tick(second_one_oclock) == dt.datetime(2019, 11, 4, 6, 30, tzinfo=dt.UTC)


@pytest.mark.parametrize(
    ("frequency", "day", "expected"),
    [
        ("monthly", "2020-01-01", "2019-12"),
        ("quarterly", "2020-03-01", "2019Q4"),
        ("daily", "2020-01-06", "2020-01-02"),
        ("daily", "2020-01-08", "2020-01-06"),
    ],
)
def test_the_expected_origin_is_the_last_finished_period(frequency, day, expected):
    assert str(expected_origin(frequency, dt.datetime.fromisoformat(day))) == expected


@pytest.mark.parametrize(
    "schedule",
    [{"cron": "monthly"}, {"cron": "0 6 31 2 *"}, {"cron": "* * * * * *"}, {"timezone": "../x"}],
)
def test_a_bad_schedule_is_refused(client, schedule):
    body = {"analysis": "quantile", "spec": {}, "schedule": schedule}
    assert next(iter(schedule)) in refusal(client.put("/v1/models/never", json=body))


def test_a_schedule_follows_the_clock_back(backend, tmp_path):
    with Rehearsal(tmp_path, backend, "2019-07-02T00:00", workers=1) as service:
        client, model = service.client, "/v1/models/steady"
        client.upload("market", MARKET.loc[:"2019-06"])
        client.save_model("steady", small_spec("market"), refit_on_data=False)

        def move_to(instant, next_run):
            service.set_clock(instant)
            eventually(lambda: client.read(model)["next_run_at"] == f"{next_run}:00Z", timeout=30)
            client.settle("steady")

        move_to("2020-07-02T00:00", next_run="2020-07-03T00:00")
        assert not client.read("/v1/events", type="data.late")[0]["ended_at"]
        move_to("2019-07-02T00:10", next_run="2019-08-01T06:00")
        assert all(event["ended_at"] for event in client.read("/v1/events", type="data.late"))

        # The tick that came early, with no data, comes again.
        service.set_clock("2019-08-01T05:00")
        client.upload("market", MARKET.loc[["2019-07"]], mode="append")
        move_to("2019-08-01T06:00", next_run="2019-09-01T06:00")
        assert client.read(model)["origin"] == "2019-07"

        # A clock that only lags repeats nothing.
        service.set_clock("2019-08-01T05:59")
        time.sleep(5 * service.SWEEP_SECONDS)
        assert client.read(model)["next_run_at"] == "2019-09-01T06:00:00Z"

        client.delete(model)
        service.set_clock("2019-07-31T00:00")
        client.save_model("steady", small_spec("market"), refit_on_data=False)
        move_to("2019-08-01T06:00", next_run="2019-09-01T06:00")
        ticks = [run["due_at"] for run in service.runs("steady") if run["trigger"] == "schedule"]
        assert ticks == ["2019-08-01T06:00:00Z"] * 3
