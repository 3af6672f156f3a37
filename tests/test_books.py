"""A book gives each of its series what that series would get alone."""

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.errors import InputError, LimitError
from testbed.markets import simulated_market

MARKET = simulated_market()
FUNDS = pd.DataFrame(
    {
        name: simulated_market(seed=n)["r"]
        for n, name in enumerate(["old", "young", "closed", "late"], 1)
    }
)
FUNDS = FUNDS.assign(
    young=100 * FUNDS["young"]["2009-01":],
    closed=FUNDS["closed"][:"2018-06"],
    late=FUNDS["late"][:"2019-11"],
    launched=MARKET["r"]["2019-10":],
)
FLOWS = pd.DataFrame({name: simulated_market(seed=9 + n)["z"] for n, name in enumerate(FUNDS)})
DATA = {"funds": FUNDS, "flows": FLOWS, "market": MARKET}
OWN_FIELDS = {
    "outlook": {"levels": [0.05, 0.5], "horizons": [1, 3], "benchmarks": []},
    "quantile": {"levels": [0.05, 0.5], "benchmarks": []},
    "predictability": {"trials": 0, "bootstraps": 0},
    "regime": {"starts": 2, "levels": [0.05]},
}


def spec_of(analysis, **fields):
    return {"backtest": {"start": "2018-01"}, **OWN_FIELDS[analysis], **fields}


@pytest.mark.parametrize("analysis", OWN_FIELDS)
def test_each_series_gets_what_it_would_alone(analysis):
    predictors = {"x": "market.x", "flow": "flows.*"}
    book = tailcast.run(
        analysis, spec_of(analysis, targets="funds.*", predictors=predictors), DATA, threads=2
    )
    statuses = dict(book["series"][["series", "status"]].to_numpy())
    assert statuses == {
        "old": "ok",
        "young": "ok",
        "closed": "ended",
        "late": "waiting",
        "launched": "refused",
    }
    assert book.findings[0] == (
        "Of 5 series, 2 are up to date. Waiting for data: late. Ended: closed. Left out: launched."
    )
    units = dict(book["backtest"][["series", "unit"]].to_numpy())
    assert (units["old"], units["young"]) == ("decimal", "percent")
    assert book.provenance["spec"]["targets"] == "funds.*"
    for name in ("young", "closed"):
        own = spec_of(
            analysis, target=f"funds.{name}", predictors={"x": "market.x", "flow": f"flows.{name}"}
        )
        # Its random starts are keyed by the series' name.
        if analysis == "regime":
            own |= {"target": None, "targets": {name: own["target"]}}
        alone = tailcast.run(analysis, own, DATA)
        for title in alone.tables.keys() - {"series"}:
            rows = book[title].query("series == @name").drop(columns="series")
            expected = alone[title].drop(columns="series", errors="ignore")
            pd.testing.assert_frame_equal(rows.reset_index(drop=True), expected, obj=title)
    assert tailcast.plot(book) and "Left out: launched" in tailcast.report(book)


def test_one_short_backtest_does_not_speak_for_the_book():
    targets = {"old": "funds.old", "closed": "funds.closed"}
    found = " ".join(tailcast.run("outlook", spec_of("outlook", targets=targets), DATA).findings)
    assert "expected at 5%; 5%, 50% over 3 periods." in found
    assert "The backtest of closed is too short" in found


def test_a_fund_with_no_daily_data_goes_without_them():
    days = pd.period_range("2015-01-01", "2019-12-31", freq="D")
    daily = pd.DataFrame({"old": np.random.default_rng(0).normal(0, 0.01, len(days))}, days)
    spec, data = {"horizons": [1], "benchmarks": []}, DATA | {"days": daily}
    book = tailcast.run("outlook", spec | {"targets": "funds.*", "daily": "days.*"}, data)
    for name, own in (("old", {"daily": "days.old"}), ("young", {})):
        alone = tailcast.run("outlook", spec | own | {"target": f"funds.{name}"}, data)
        assert (
            book["forecast"].query("series == @name")["value"].tolist()
            == alone["forecast"]["value"].tolist()
        )
    assert any("is forecast without daily: days has no column" in text for text in book.warnings)


def test_many_series_with_one_warning_are_named_once():
    funds = pd.DataFrame({f"f{n}": 100 * simulated_market(seed=n)["r"] for n in range(20)})
    book = tailcast.run("quantile", spec_of("quantile", targets="funds.*"), {"funds": funds})
    [warning] = [text for text in book.warnings if "percent" in text]
    assert warning.startswith("f0 ") and warning.endswith("f12 and 7 more.")
    lowest = book["forecast"].query("method == 'base' and level == 0.05").nsmallest(1, "value")
    assert f"{-lowest['value'].item():.2f}% ({lowest['series'].item()})" in book.findings[1]
    skill = book["scores"].query("method == 'base' and level == 0.05")["skill"]
    assert f"beat the benchmark for {(skill > 0).sum()} of 20 series" in book.findings[2]


def test_a_series_whose_every_fit_fails_is_not_called_ok():
    funds = FUNDS[["old"]].assign(stuck=FUNDS["old"].where(FUNDS.index < "2008-01", 0.001))
    spec = {"targets": "funds.*", "starts": 2, "estimation": {"window": "rolling", "size": 100}}
    row = tailcast.run("regime", spec, {"funds": funds})["series"].iloc[1]
    assert row["status"] == "refused" and row["detail"].startswith("Only benchmarks forecast stuck")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"targets": "funds.old"}, "takes names with expressions"),
        ({"targets": "fund.*"}, "Did you mean funds"),
        ({"targets": "retuns(funds.*)"}, "no function 'retuns'"),
        ({"targets": {"a": "funds.old", "b": "lag(funds.old, -1)"}}, "targets.b"),
        ({"targets": {"a": "funds.old", "b": "funds.olf"}}, "Did you mean funds.old"),
        ({"target": "funds.*"}, 'only in a spec that has "targets"'),
        ({"target": "funds.old", "predictors": {"flow": "flows.*"}}, "only in a spec"),
        ({"target": "funds.old", "targets": "funds.*"}, "not both"),
        ({}, 'give "target"'),
    ],
)
def test_a_slip_in_the_request_refuses_all_of_it(fields, message):
    with pytest.raises((InputError, ValueError), match=message):
        tailcast.run("quantile", fields, DATA)


def test_too_many_series_are_refused():
    wide = pd.DataFrame(0.01, MARKET.index[:2], [f"f{n}" for n in range(5001)])
    with pytest.raises(LimitError, match="5,000"):
        tailcast.run("outlook", {"targets": "funds.*"}, {"funds": tailcast.Dataset(wide)})


def test_an_early_gap_shortens_its_series_and_a_later_one_refuses_it():
    old = FUNDS["old"]
    funds = pd.DataFrame(
        {
            name: old.mask(old.index == gap)
            for name, gap in (("early", "2003-04"), ("later", "2015-01"))
        }
    )
    book = tailcast.run("quantile", {"targets": "funds.*"}, {"funds": funds})
    assert book["series"][["first", "status"]].fillna("").to_numpy().tolist() == [
        ["2003-05", "ok"],
        ["", "refused"],
    ]
    assert "early is modelled from 2003-05, since it has no value for 2003-04." in book.warnings
    alone = tailcast.run("quantile", {"target": "funds.old"}, {"funds": FUNDS["2003-05":]})
    assert book["forecast"]["value"].tolist() == alone["forecast"]["value"].tolist()


def test_a_book_that_makes_no_forecast_is_still_described():
    spec = {"targets": {"a": "funds.old", "b": "market.r"}, "observed_states": "market.z > 0"}
    book = tailcast.run("regime", spec, DATA)
    assert book["forecast"].empty and set(book["regimes"]["series"]) == {"a", "b"}
    assert tailcast.plot(book)
