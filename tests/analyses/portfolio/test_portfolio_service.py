"""A saved portfolio through its months: rebalances, limits, what-ifs and changes."""

import numpy as np
import pandas as pd
import pytest

from testbed.service import ok, refusal
from tests.analyses.portfolio.portfolio_data import BILLS, FUNDS, dated, run, values

BEFORE, AFTER = {"a": 0.3, "b": 0.2}, {"a": 1.0, "c": 1.0}
STEPS = ["method_change", "data_revisions", "new_observation", "weights", "reestimation"]
HEADLINE = {"series": "portfolio", "method": "outlook", "horizon": 1}
SHORTFALL = HEADLINE | {"measure": "expected_shortfall", "level": 0.025}


def save(client, name, weights, funds=FUNDS, **fields):
    client.upload(name, funds)
    if isinstance(weights, pd.DataFrame):
        client.upload(f"{name}_w", weights)
        weights = f"{name}_w.*"
    client.save_model(name, {"holdings": f"{name}.*", "weights": weights, **fields}, "portfolio")
    return f"/v1/models/{name}"


def test_a_rebalance_is_an_upload_that_changes_no_version_or_earlier_outcome(client, name):
    limit = {"measure": "expected_shortfall", "level": 0.025, "floor": -0.1}
    weights = dated(m2018_11=BEFORE, m2018_12=BEFORE)
    fields = {"limits": [limit], "backtest": {"start": "2019-01"}}
    base = save(client, name, weights, FUNDS[:"2019-10"], **fields)
    client.upload(name, FUNDS.loc[["2019-11"]], mode="append")
    client.settle(name)
    earlier = client.frame(f"{base}/forecasts", series="portfolio").query("origin < '2019-11'")
    assert client.read("/v1/events", model=name, type="limit.breached") == []

    client.upload(f"{name}_w", dated(m2019_11=AFTER), mode="append", confirm=True)
    client.settle(name)
    assert len(client.read(f"{base}/versions")) == 1
    record = client.frame(f"{base}/forecasts", series="portfolio").query("origin < '2019-11'")
    pd.testing.assert_frame_equal(record, earlier)
    [now] = client.read(f"{base}/forecast", **SHORTFALL)
    expected = values(run(AFTER, FUNDS[:"2019-11"]))[1, "expected_shortfall", 0.025]
    assert (now["kind"], now["value"]) == ("restated", pytest.approx(expected))

    changes = client.frame(f"{base}/changes")
    np.testing.assert_allclose(
        changes[STEPS].sum(axis=1, skipna=False), changes["change"], atol=1e-12
    )
    [move] = client.read(f"{base}/changes", **SHORTFALL)
    assert move["data_revisions"] == 0 and move["weights"] == pytest.approx(move["change"], rel=0.2)
    assert not changes.query("series != 'portfolio'")["weights"].any()
    assert "Weights" in client.get(f"/models/{name}").text

    [alert] = client.read("/v1/events", model=name, type="limit.breached")
    assert "below its floor of -10.00%" in alert["message"] and alert["ended_at"] is None
    pack = ok(client.post("/v1/packs", json={"models": [name]}))["id"]
    [row] = client.read(f"/v1/packs/{pack}/tables/summary", series="portfolio")
    assert "Limit breached" in row["attention"]
    page, report = client.get(f"/models/{name}").text, client.get(f"/v1/packs/{pack}/report").text
    for text in (page, report):
        assert "Who contributes the 2.5% expected shortfall" in text and "Stress tests" in text
    assert f"/v1/jobs/{client.settle(name)}/tables/contributions?" in page

    # The fund that was sold closes, and the portfolio goes on without it.
    client.upload(f"{name}_w", dated(m2019_12={"a": 0.2}), mode="append", confirm=True)
    client.upload(name, FUNDS.loc[["2019-12"], ["a", "c", "d"]], mode="append")
    client.settle(name)
    model = client.read(base)
    assert model["origin"] == "2019-12" and model["waiting_for"] == []
    assert client.read("/v1/events", model=name, type="limit.breached")[0]["ended_at"]
    [last] = client.read(f"{base}/forecasts", origin="2019-11", **SHORTFALL)
    assert last["realized"] == pytest.approx(FUNDS.loc["2019-12", ["a", "c"]].sum())
    assert client.read(f"{base}/tables/drawdown_scores") and client.read(f"{base}/track-record")


def test_what_if_weights_and_shocks_come_from_the_stored_fit(client, name):
    base = save(client, name, BEFORE, stresses={"crash": {"shocks": {"a": -0.2}}})
    assert {row["change"] for row in client.read(f"{base}/scenario")} == {0}

    rows = client.frame(f"{base}/scenario", **{"weight.b": 0, "weight.c": -0.1})
    for method in ("outlook", "riskmetrics"):
        expected = values(run({"a": 0.3, "c": -0.1}), method=method)
        np.testing.assert_allclose(values({"forecast": rows}, method=method), expected)

    rows = client.frame(f"{base}/scenario", **{"shock.a": -0.2}, method="outlook", horizon=1)
    means = rows.query("measure == 'mean'").set_index("series")["value"]
    stress = client.frame(f"{base}/tables/stresses", stress="crash").set_index("holding")["return"]
    np.testing.assert_allclose(means[stress.index], stress)
    spreads = rows.query("measure == 'volatility'").set_index("series")
    assert (
        spreads["value"]["a"]
        < 1e-9
        < spreads["value"]["portfolio"]
        < spreads["baseline"]["portfolio"]
    )
    falls = client.frame(
        f"{base}/scenario", **{"shock.a": -0.2}, method="outlook", measure="drawdown"
    )
    assert (falls["value"] < 0.95 * stress["portfolio"]).all()

    # A year that begins with a loss earns on what is left.
    rows = client.frame(f"{base}/scenario", **{"shock.a": -0.9}, series="a", horizon=12)
    rows = rows.query("measure == 'quantile' and method == 'outlook'")
    assert rows["value"].between(-1, -0.8).all()

    for query, message in (
        ({"weight.z": 0.1}, "no holding 'z'"),
        ({"weight.a": 15}, "For 15%, write 0.15"),
        ({"shock.z": -0.1}, "not a holding"),
        ({"weight.a": 0, "weight.b": 0}, "Nothing is held"),
    ):
        assert message in refusal(client.get(f"{base}/scenario", params=query))


def test_bills_among_holdings_in_percent_have_their_outcomes_in_percent(client, name):
    funds = 100 * FUNDS.assign(bills=BILLS)
    base = save(client, name, {"a": 0.6, "bills": 0.4}, funds[:"2019-09"])
    client.upload(name, funds["2019-10":], mode="append")
    client.settle(name)
    key = {"series": "bills", "method": "outlook", "horizon": 3, "measure": "mean"}
    [row] = client.read(f"{base}/forecasts", origin="2019-09", **key)
    assert row["realized"] == pytest.approx(100 * ((1 + BILLS["2019-10":]).prod() - 1))


def test_pruning_leaves_the_charts_of_the_current_forecast(client, name):
    base = save(client, name, BEFORE)
    client.wait(ok(client.post(f"{base}/refit"))["id"])
    ok(client.post("/v1/jobs/prune", params={"model": name, "keep": 1}))
    for page in (f"/models/{name}", f"/v1/pack?model={name}"):
        assert "Stress tests" in client.get(page).text


def test_a_late_holding_is_awaited_by_name(client, name):
    base = save(client, name, BEFORE, FUNDS[:"2019-11"])
    client.upload(name, FUNDS.loc[["2019-12"], ["a"]], mode="append")
    client.settle(name)
    model = client.read(base)
    assert model["origin"] == "2019-11"
    assert [entry["field"] for entry in model["waiting_for"]] == ["holdings.b"]


def test_other_models_refuse_weights(client, name):
    client.upload(name, FUNDS)
    client.save_model(name, {"target": f"{name}.a"}, "outlook")
    assert "no holdings" in refusal(client.get(f"/v1/models/{name}/scenario?weight.a=1"))
