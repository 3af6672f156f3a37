"""After any history of uploads, slips, versions and packs, every surface tells one story."""

import itertools
import os

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import tailcast
from testbed.markets import simulated_market, small_spec
from testbed.reading import as_percent, as_points, visible
from testbed.service import ok

MARKET = simulated_market(160, "2008-01")
FIRST_ROWS = 120
HEADLINE = {"method": "x", "level": 0.05}
RETURNS = st.sampled_from([-0.25, -0.07, -0.004, 0.03])
NUMBERS = itertools.count()


class Histories(RuleBasedStateMachine):
    """It keeps its own account of the data, the spec and what was served, to judge by."""

    def __init__(self, client):
        super().__init__()
        self.client, self.name = client, f"history{next(NUMBERS)}"
        self.base = f"/v1/models/{self.name}"
        self.vintages, self.rows, self.approved, self.served = {}, [], {}, {}
        self.archived, self.last_pack = False, None

    def read(self, route, **query):
        return self.client.read(f"{self.base}/{route}", **query)

    def store(self, table, sent=None, **query):
        sent = table if sent is None else sent
        reply = self.client.upload(self.name, sent, confirm="true", **query)
        self.table = self.vintages[reply["vintage"]] = table

    def save(self):
        self.client.save_model(self.name, self.spec, schedule=None)
        self.archived = False

    @initialize(backtest=st.sampled_from([None, {"start": "2017-01"}]))
    def start(self, backtest):
        self.store(MARKET.iloc[:FIRST_ROWS])
        self.spec = small_spec(self.name, levels=[0.05, 0.5], backtest=backtest)
        self.save()

    @precondition(lambda self: len(self.table) < len(MARKET) - 2)
    @rule(returns=st.lists(RETURNS, min_size=1, max_size=2))
    def append(self, returns):
        table = MARKET.iloc[: len(self.table) + len(returns)].assign(r=[*self.table["r"], *returns])
        self.store(table, table.iloc[-len(returns) :], mode="append")

    @rule(months_back=st.integers(1, 3), value=RETURNS)
    def correct(self, months_back, value):
        table = self.table.copy()
        table.loc[table.index[-months_back], "r"] = value
        self.store(table)

    @precondition(lambda self: len(self.table) > FIRST_ROWS - 3)
    @rule(months=st.integers(1, 2))
    def upload_an_older_file(self, months):
        self.store(self.table.iloc[:-months])

    @rule(data=st.data())
    def restore(self, data):
        vintage = list(self.vintages)[data.draw(st.integers(0, len(self.vintages) - 1))]
        ok(self.client.post(f"/v1/datasets/{self.name}/vintages/{vintage}/restore"))
        self.table = self.vintages[vintage]

    @rule(column=st.sampled_from(["x", "z"]))
    def save_a_version(self, column):
        self.spec |= {"predictors": {"x": f"{self.name}.{column}"}}
        self.save()

    @precondition(lambda self: not self.archived)
    @rule()
    def archive(self):
        ok(self.client.delete(self.base))
        self.archived = True

    @precondition(lambda self: not self.archived)
    @rule(is_correction=st.booleans())
    def send_a_pack(self, is_correction):
        body = {"models": [self.name], "supersedes": self.last_pack if is_correction else None}
        pack = self.last_pack = ok(self.client.post("/v1/packs", json=body))["id"]
        ok(self.client.post(f"/v1/packs/{pack}/approval"))
        self.approved[pack] = self.contents(pack)
        assert self.approved[pack][0] == [row | {"pack": pack} for row in self.read("forecast")]
        assert self.client.read("/v1/forecasts", pack="approved") == self.approved[pack][0]

    def contents(self, pack):
        report = visible(self.client.get(f"/v1/packs/{pack}/report"))
        below_the_status = report.partition("Forecasts Series")[2]
        assert below_the_status
        return self.client.read("/v1/forecasts", pack=pack), below_the_status

    @invariant()
    def every_surface_agrees(self):
        self.client.settle(self.name)
        self.nothing_issued_or_approved_has_changed()
        [now] = self.read("forecast", **HEADLINE)
        listed = self.client.read("/v1/forecasts", model=self.name, **HEADLINE)
        assert listed == ([] if self.archived else [now])
        state = self.client.read(self.base)
        assert [state[k] for k in ("origin", "version", "stale")] == [
            now[k] for k in ("origin", "version", "stale")
        ]
        if self.archived:
            assert all(event["ended_at"] for event in self.events())
            return
        standing = {row["origin"]: row for row in self.read("forecasts", **HEADLINE)}
        self.the_forecast_is_from_the_data(now, standing)
        page = visible(self.client.get(f"/models/{self.name}"))
        pack = visible(self.client.get("/v1/pack", params={"model": self.name, "sections": 0}))
        self.the_change_is_from_the_standing_forecast(now, standing, page, pack)
        self.the_alerts_are_the_breaches(standing, page, pack)

    def events(self, **query):
        return self.client.read("/v1/events", model=self.name, limit=1000, **query)

    def nothing_issued_or_approved_has_changed(self):
        joined = {"realized": None, "withdrawn_at": None}
        rows = [row | joined for row in self.read("forecasts", kind="all")]
        assert all(row in rows for row in self.rows)
        self.rows = rows
        assert all(self.contents(pack) == then for pack, then in self.approved.items())

    def the_forecast_is_from_the_data(self, now, standing):
        fresh = tailcast.run("quantile", self.spec | {"backtest": None}, {self.name: self.table})
        [expected] = fresh["forecast"].query("method == 'x' and level == 0.05").to_dict("records")
        assert (now["origin"], now["value"]) == (
            expected["origin"],
            pytest.approx(expected["value"]),
        )
        assert max(standing) == now["origin"] and standing[now["origin"]]["value"] == now["value"]
        assert self.read("scenario", **HEADLINE)[0]["baseline"] == pytest.approx(now["value"])
        run = self.client.settle(self.name)
        if any(event["job"] == run for event in self.events(type="forecast.reinstated")):
            # What was served while the data were short has given way to what stood before.
            self.served.clear()
        self.served = {o: value for o, value in self.served.items() if o < now["origin"]}
        self.served[now["origin"]] = now["value"]
        assert {origin: standing[origin]["value"] for origin in self.served} == self.served

    def the_change_is_from_the_standing_forecast(self, now, standing, page, pack):
        value, earlier = as_percent(now["value"]), sorted(standing)[:-1]
        if not earlier:
            assert f"{value} No earlier forecast" in page
            return
        before, [move] = standing[earlier[-1]], self.read("changes", **HEADLINE)
        assert move["value"] - move["change"] == pytest.approx(before["value"], abs=1e-15)
        assert move["previous_origin"] == before["origin"]
        steps = [move[step] for step in ("data_revisions", "new_observation", "reestimation")]
        # Far back in a backtest no fit was kept.
        assert before["kind"] == "backfill" if None in steps else sum(steps) == move["change"]
        change = as_points(now["value"] - before["value"])
        assert f"{value} {change} on the period before" in page
        period = now["period"] + "*" * (now["kind"] == "restated")
        assert f"{self.name} {period} {value} \N{EN DASH} {change}" in pack

    def the_alerts_are_the_breaches(self, standing, page, pack):
        outcomes = {str(period): value for period, value in self.table["r"].items()}
        breached = {
            r["origin"]: r["date"]
            for r in standing.values()
            if outcomes.get(r["period"], 1) < r["value"]
        }
        assert sum(row["breaches"] or 0 for row in self.read("track-record", **HEADLINE)) == len(
            breached
        )
        went_live = min(origin for origin, row in standing.items() if row["kind"] != "backfill")
        alerts = [e for e in self.events(type="forecast.breached") if not e["retracted_at"]]
        since_live = [date for origin, date in breached.items() if origin >= went_live]
        assert sorted(alert["details"]["date"] for alert in alerts) == since_live
        lasting = [alert for alert in alerts if not alert["ended_at"]]
        newest = f"{self.table.index[-1].end_time:%Y-%m-%d}"
        assert (newest in since_live) == (newest in [a["details"]["date"] for a in lasting])
        [monitor] = self.client.read("/v1/monitors", model=self.name, monitor="breaches")
        assert monitor["value"] == len(lasting) and all(a["message"] in pack for a in lasting)
        assert ("Quantile breached" in page) == ("Quantile breached" in pack) == bool(lasting)

    def teardown(self):
        self.client.delete(self.base)


def test_any_history_leaves_every_surface_in_agreement(client):
    """Set HISTORIES to try more than a few."""
    chosen = settings(
        max_examples=int(os.environ.get("HISTORIES", 4)),
        stateful_step_count=14,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Histories(client), settings=chosen)
