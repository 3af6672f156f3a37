"""Backtests on the vintages of their time, in the library."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.data.samples import SAMPLE_UNITS
from tailcast.forecasting.tracks import FORECAST_KEY
from testbed.cases.vintages import revised_vintages
from testbed.reference_data import reference_file
from tests.support.vintages import FORECASTING, example_vintages

MONTHS = pd.period_range("2000-01", "2009-12", freq="M")
RANDOM = np.random.default_rng(0)
FUNDS = pd.DataFrame(0.04 * RANDOM.standard_normal((120, 2)), MONTHS, ["a", "b"])
MACRO = pd.DataFrame({"x": RANDOM.standard_normal(120)}, MONTHS)
DAYS = [f"{month}-10" for month in pd.period_range("2009-05", "2010-01", freq="M")]
SPEC = {"target": "funds.a", "predictors": {"x": "macro.x"}, "trials": 100}


def vintages(frame=MACRO):
    return revised_vintages(frame, DAYS, size=0.3)


def lagged(data, **lags):
    return replace(data, release_lags=lags)


def run(macro, funds=FUNDS, analysis="predictability", spec=SPEC, **backtest):
    spec = spec | {"backtest": {"start": "2009-03", **backtest}}
    return tailcast.run(analysis, spec, {"funds": funds, "macro": macro})


def dating(result, method="x", series="target"):
    rows = result["origins"].query("method == @method and series == @series").fillna("")
    return {row.origin: (row.data, row.data_as_of) for row in rows.itertuples()}


def means(result, column="value"):
    return result["backtest"].query("method == 'x'").set_index("origin")[column]


def least_squares(returns, known, origin):
    """The forecast from `origin` of a regression on what was known a month before each return."""
    x, y = known[:origin].dropna(), returns[:origin]
    y = y[x.index[0] + 1 :]
    return np.polyval(np.polyfit(x.iloc[:-1], y, 1), x.iloc[-1])


def values(result):
    return result["backtest"].set_index(FORECAST_KEY)["value"]


@pytest.mark.parametrize("name", FORECASTING)
def test_changing_a_later_vintage_changes_no_earlier_forecast_on_any_threads(name):
    def backtest(threads, spoil):
        spec, histories, days = example_vintages(name)
        data = {}
        for dataset, own in histories.items():
            for day in days[2:] if spoil else ():
                own[day] *= np.random.default_rng(1).uniform(0.99, 1.01, own[day].shape)
            data[dataset] = tailcast.read(own, unit=SAMPLE_UNITS[dataset])
        spec["backtest"] = spec["backtest"] | {"outcomes": "first_release"}
        return tailcast.run(name, spec, data, threads=threads)["backtest"].set_index(FORECAST_KEY)

    before, after = backtest(1, spoil=False), backtest(2, spoil=True)
    origins = before.index.get_level_values("origin")
    is_early = origins <= origins.unique()[1]
    assert after["value"][is_early].equals(before["value"][is_early])
    assert not after["value"][~is_early].equals(before["value"][~is_early])
    next_period = before.query("origin == @origins[0] and horizon == 1")["realized"]
    assert after["realized"][next_period.index].equals(next_period)


def test_each_origin_is_the_regression_on_its_own_vintage_and_latest_is_the_ordinary_backtest():
    own = vintages()
    result, ordinary = run(tailcast.read(own)), run(own[DAYS[-1]])
    for day in DAYS[:-1]:
        origin = str(own[day].index[-1])
        assert dating(result)[origin] == ("as_published", day)
        assert means(result)[origin] == pytest.approx(
            least_squares(FUNDS["a"], own[day]["x"], origin)
        )
    assert dating(result)["2009-03"] == ("first_vintage", DAYS[0])
    assert dating(result)["2009-12"] == ("latest", "")
    assert any("2 origins came before" in warning for warning in result.warnings)
    assert any("behind 8 of its 10 origins" in finding for finding in result.findings)

    pd.testing.assert_frame_equal(result["forecast"], ordinary["forecast"])
    pd.testing.assert_frame_equal(result["latest_scores"], ordinary["scores"])
    row = result["hindsight"].set_index("method").loc["x"]
    for column, each in (("skill", result), ("latest_skill", ordinary)):
        assert row[column] == each["scores"].set_index("method").loc["x", "r2_oos"]
    assert row["largest_change"] == (means(result) - means(ordinary)).abs().max()
    latest = run(tailcast.read(own), data="latest")
    assert values(latest).equals(values(ordinary)) and "hindsight" not in latest.tables


def test_a_release_lag_moves_a_predictor_once_and_does_not_delay_its_vintages():
    own = vintages()
    result = run(lagged(tailcast.read(own), x=1))
    known = own["2009-08-10"]["x"]
    assert dating(result)["2009-08"] == ("as_published", "2009-08-31")
    expected = least_squares(FUNDS["a"], known.set_axis(known.index + 1), "2009-08")
    assert means(result)["2009-08"] == pytest.approx(expected)


def test_a_target_without_a_history_comes_after_its_own_lag():
    result = run(lagged(tailcast.read(vintages()), x=1), lagged(tailcast.read(FUNDS), a=1))
    assert dating(result)["2009-08"] == ("as_published", "2009-09-30")


@pytest.mark.parametrize("fault", ["missing", "stale", "renamed"])
def test_an_origin_that_its_vintage_does_not_cover_waits_for_the_next(fault):
    own = vintages()
    spoilt = {"stale": own["2009-07-10"], "renamed": own["2009-08-10"].add_prefix("old_")}
    own = {
        day: frame
        for day, frame in (own | {"2009-08-10": spoilt.get(fault)}).items()
        if frame is not None
    }
    result = run(tailcast.read(own))
    assert dating(result)["2009-07"] == ("caught_up", "2009-09-10")
    assert dating(result)["2009-08"] == ("as_published", "2009-09-10")
    expected = least_squares(FUNDS["a"], own["2009-09-10"]["x"], "2009-07")
    assert means(result)["2009-07"] == pytest.approx(expected)


def test_a_vintage_that_starts_later_is_fitted_from_its_own_start():
    own = vintages()
    own["2009-08-10"] = own["2009-08-10"]["2004-01":]
    row = run(tailcast.read(own))["origins"].query("method == 'x' and origin == '2009-07'").iloc[0]
    assert (row["fitted_from"], row["n"]) == ("2004-02", 66)


def test_first_releases_are_taken_within_a_vintage_whatever_its_base_year():
    own = vintages(FUNDS)
    levels = {day: (n + 1) * (1 + frame).cumprod() for n, (day, frame) in enumerate(own.items())}
    spec = SPEC | {"target": "returns(funds.a)"}
    first, latest = (
        means(run(MACRO, tailcast.read(levels), spec=spec, outcomes=outcomes), "realized")
        for outcomes in ("first_release", "latest")
    )
    assert first["2009-06"] == pytest.approx(own["2009-08-10"].loc["2009-07", "a"])
    assert latest["2009-06"] == pytest.approx(own[DAYS[-1]].loc["2009-07", "a"])


def test_first_releases_and_true_vintages_are_claimed_only_where_there_are_some():
    result = run(tailcast.read(vintages()), outcomes="first_release")
    assert not any("first published" in finding for finding in result.findings)
    assert any("outcomes in funds are the latest" in warning for warning in result.warnings)
    result = run(MACRO, tailcast.read({"2012-01-01": FUNDS}), outcomes="first_release")
    assert any("outcomes in funds are the values that" in finding for finding in result.findings)
    assert any(finding.startswith("No origin of the backtest") for finding in result.findings)


def test_data_that_come_after_the_period_forecast_are_named():
    slow = tailcast.read({day: own.iloc[:-1] for day, own in vintages().items()})
    [warning] = (each for each in run(slow).warnings if "too late" in each)
    assert "8 origins" in warning and "2009-03, 2009-04" in warning
    for timely in (lagged(slow, x=2), tailcast.read(vintages())):
        assert not any("too late" in warning for warning in run(timely).warnings)


def test_a_vintage_in_another_unit_is_scored_in_the_latest():
    own = vintages(FUNDS)
    mixed = {day: frame * (100 if day < "2009-09" else 1) for day, frame in own.items()}
    plain, rescaled = (
        run(MACRO, tailcast.read(each), outcomes="first_release") for each in (own, mixed)
    )
    pd.testing.assert_frame_equal(rescaled["backtest"], plain["backtest"], rtol=1e-9)


def test_in_a_book_a_late_fund_holds_back_no_other_and_unrevised_ones_match_the_ordinary():
    own = revised_vintages(FUNDS, DAYS, size=0)
    own["2009-08-10"].loc["2009-07", "b"] = np.nan
    book = {"analysis": "outlook", "spec": {"targets": "funds.*"}}
    result = run(MACRO, tailcast.read(own), **book)
    assert dating(result, "outlook", series="a")["2009-07"] == ("as_published", "2009-08-10")
    assert dating(result, "outlook", series="b")["2009-07"] == ("caught_up", "2009-09-10")
    assert values(result).equals(values(run(MACRO, **book)))


@pytest.mark.parametrize("revised", ["predictors", "implied_volatility", "target"])
def test_the_outlook_of_each_vintage_is_that_of_a_run_on_it_alone(revised):
    frame = MACRO.assign(vix=np.exp(MACRO["x"].to_numpy()[::-1]), a=FUNDS["a"])
    fields = {"predictors": "{}.x", "implied_volatility": "{}.vix", "target": "{}.a"}
    spec = {f: e.format("macro" if f == revised else "funds") for f, e in fields.items()}
    spec |= {"predictors": {"x": spec["predictors"]}, "benchmarks": ["prevailing"]}
    own = revised_vintages(frame, DAYS, size=0.01)
    rows = run(tailcast.read(own), frame, "outlook", spec)["backtest"].query("method == 'outlook'")
    for day in DAYS[0], DAYS[-2]:
        live = tailcast.run("outlook", spec, {"funds": frame, "macro": own[day]})["forecast"]
        live = live.query("method == 'outlook'")
        then = rows[rows["origin"] == live["origin"].iloc[0]]
        assert then["value"].tolist() == live["value"].tolist()


def test_a_predictor_that_has_ended_holds_back_no_other():
    spec = SPEC | {"predictors": {"x": "macro.x", "ended": "funds.b"}}
    result = run(tailcast.read(vintages()), FUNDS.assign(b=FUNDS["b"][:"2009-05"]), spec=spec)
    assert dating(result)["2009-10"] == ("as_published", "2009-11-10")


def test_daily_origins_use_the_vintage_of_their_day():
    days = pd.bdate_range("2009-01-01", "2009-12-31").to_period("D")
    daily = pd.DataFrame(
        0.01 * np.random.default_rng(1).standard_normal((len(days), 2)), days, ["a", "x"]
    )
    own = {str(day): daily.loc[:day, ["x"]] * (1 + day.day / 100) for day in days[-5:]}
    result = run(tailcast.read(own), daily, start="2009-12-29")
    assert dating(result)["2009-12-29"] == ("as_published", "2009-12-29")


def test_news_takes_up_an_earlier_pass_only_where_a_fresh_one_gives_the_same():
    gdp = tailcast.read(reference_file("philfed_ROUTPUTQvQd.xlsx"))
    spec = {"growth": "100 * logdiff(gdp.routput)", "particles": 300}
    sample = {"start": "1990Q1", "end": "2009Q4"}
    backtest = {"start": "2008Q1", "outcomes": "first_release"}
    result = tailcast.run("news", spec | {"sample": sample, "backtest": backtest}, {"gdp": gdp})
    assert any("by quarter" in text and "today's revised data" in text for text in result.findings)
    rows = result["backtest"].set_index("origin")
    assert rows.loc["2008Q2", "realized"].dropna().iloc[-1] == pytest.approx(-0.063, abs=5e-4)
    for origin, day in list(dating(result, "no_survey").items())[:-1]:
        then = tailcast.series("gdp.routput", {"gdp": gdp}, as_of=day[1]).to_frame("routput")
        live = tailcast.run("news", spec | {"sample": sample}, {"gdp": then})["forecast"]
        assert live["value"].tolist() == rows.loc[origin, "value"].tolist()
