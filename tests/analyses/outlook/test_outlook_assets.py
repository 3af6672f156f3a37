"""The outlook on simulated series of each kind, and on young and extreme ones."""

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.data.calendars import from_ordinals
from tailcast.forecasting.held_fits import forecast_from, scenario_table
from testbed.cases import outlook_processes as processes
from testbed.cases.outlook_study import MOST_BREACHES, as_data, planned, track_of

PLAIN = {"target": "target.x", "unit": "decimal"}
BACKTEST = PLAIN | {"levels": [0.01, 0.05], "backtest": {"start": "1905-01"}}


def column(track, measure, level, horizon):
    return track.outputs.index((measure, level, horizon))


def breach_rates(tracks, horizon, part=slice(None)):
    errors = np.concatenate([(track.realized - track.values)[part] for track in tracks])
    errors = errors[:, [column(tracks[0], "quantile", level, horizon) for level in (0.01, 0.05)]]
    return (errors[np.isfinite(errors[:, 0])] < 0).mean(axis=0)


@pytest.mark.parametrize(
    "process", [processes.smoothed, processes.sold_options, processes.fading_edge]
)
def test_risk_is_not_understated(process):
    rng = np.random.default_rng(0)
    tracks = [track_of(planned(BACKTEST, as_data(process(rng, 300)))) for _ in range(60)]
    for horizon, limits in MOST_BREACHES.items():
        rates = breach_rates(tracks, horizon)
        assert (rates <= list(limits.values())).all() and rates[1] > 0.015, (horizon, rates)


def test_cash_follows_its_rate_and_is_not_expected_to_lose():
    returns = processes.bills(np.random.default_rng(1), 600)
    track = track_of(planned(BACKTEST, as_data(returns)))
    rates = 12 * returns.to_numpy()[59:]
    means, chances = (track.values[:, column(track, m, None, 12)] for m in ("mean", "p_loss"))
    assert np.corrcoef(means, rates)[0, 1] > 0.95
    assert chances[rates > 0.01].max() < 0.01
    assert (rates == 0).any() and chances.mean() < 0.02


def test_daily_cash_is_not_expected_to_lose_on_the_day_of_the_weekends_interest():
    days = pd.bdate_range("2015-01-01", "2016-12-30").to_period("D")
    accrued = pd.Series(np.where(days.day_of_week == 0, 3, 1) * 0.03 / 360, days)
    track = track_of(planned(BACKTEST | {"backtest": {"start": "2015-06"}}, as_data(accrued)))
    assert track.values[:, column(track, "quantile", 0.05, 1)].min() >= 0
    assert track.values[:, column(track, "p_loss", None, 1)].mean() < 0.01


def test_quarterly_marks_in_monthly_rows_are_named():
    returns = processes.monthly(np.random.default_rng(1).normal(0.02, 0.05, 60))
    for series, is_named in ((returns, False), (returns * (returns.index.month % 3 == 0), True)):
        warnings = tailcast.run("outlook", PLAIN, as_data(series)).warnings
        assert any("one month of each quarter" in each for each in warnings) == is_named


def test_the_month_of_a_quarterly_mark_has_the_quarters_risk():
    rng, breaches = np.random.default_rng(3), []
    for _ in range(20):
        returns = processes.monthly(0.02 + 0.05 * processes.student(rng, 240))
        returns = (returns * (returns.index.month % 3 == 0))[2:]
        spec = BACKTEST | {"horizons": [1], "backtest": {"start": "1904-01"}}
        track = track_of(planned(spec, as_data(returns)))
        came = returns.reindex(from_ordinals(track.periods[1], "monthly")).fillna(0).to_numpy()
        breaches += list((came < track.values[:, column(track, "quantile", 0.05, 1)])[came != 0])
    assert np.mean(breaches) == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize(("rows", "marks"), [(239, 3), (238, 1)])
def test_the_drivers_name_what_a_quarterly_mark_adds(rows, marks):
    returns = processes.monthly(0.02 + 0.03 * np.random.default_rng(3).standard_normal(rows))
    returns = (returns * (returns.index.month % 3 == 0))[2:]
    result = tailcast.run("outlook", {"target": "d.r"}, {"d": returns.to_frame("r")})
    effects = result["drivers"].set_index(["measure", "term"])["effect"]
    served = result["forecast"].query("method == 'outlook' and horizon == 1").set_index("measure")
    assert effects["volatility", "mark"] == pytest.approx(marks**0.5, rel=0.15)
    assert effects["volatility"].prod() == pytest.approx(served["value"]["volatility"])
    assert effects["mean"].sum() == pytest.approx(served["value"]["mean"])


def test_a_young_series_gets_an_honest_forecast():
    rng, spec = np.random.default_rng(2), BACKTEST | {"backtest": {"start": "1900-07"}}
    series = (processes.monthly(0.005 + 0.04 * processes.student(rng, 36)) for _ in range(250))
    tracks = [track_of(planned(spec, as_data(returns))) for returns in series]
    for horizon, limits in MOST_BREACHES.items():
        assert (breach_rates(tracks, horizon, slice(18)) <= list(limits.values())).all()


def test_a_young_series_gains_its_benchmarks_as_it_grows():
    returns = processes.monthly(np.random.default_rng(3).normal(0.005, 0.04, 24))
    results = {n: tailcast.run("outlook", PLAIN, as_data(returns[:n])) for n in (6, 15, 24)}
    reach = [r["forecast"].groupby("method")["horizon"].max().to_dict() for r in results.values()]
    assert reach == [
        {"outlook": 12, "prevailing": 1},
        {"outlook": 12, "prevailing": 3},
        {"outlook": 12, "prevailing": 12, "gjr_garch": 12},
    ]
    assert "mostly the prior" in " ".join(results[6].warnings)
    grown = planned(PLAIN, as_data(returns)).roster
    held = forecast_from(grown, results[15].fits, {"target": "1901-03"}).dropna(subset="value")
    assert held["value"].tolist() == results[15]["forecast"]["value"].tolist()


def test_no_return_loses_more_than_everything_but_an_amount_can():
    wild = processes.monthly(np.expm1(np.random.default_rng(4).normal(0, 0.5, 120)))
    lowest = {
        unit: tailcast.run("outlook", PLAIN | {"unit": unit, "levels": [0.001]}, as_data(wild))[
            "forecast"
        ]
        .query("method == 'outlook'")
        .groupby("horizon")["value"]
        .min()
        for unit in ("decimal", "amount")
    }
    assert (lowest["decimal"] >= -1).all() and (lowest["amount"] < -1).all()


def test_amounts_add_up_as_tiny_returns_do():
    profits = processes.monthly(np.random.default_rng(5).normal(2000, 50_000, 240))
    summed, compounded = (
        tailcast.run("outlook", PLAIN | {"unit": unit}, as_data(profits * by))["forecast"]
        for unit, by in (("amount", 1), ("decimal", 1e-11))
    )
    expected = compounded["value"] * np.where(compounded["measure"] == "p_loss", 1, 1e11)
    assert summed["value"].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-3)


def test_a_day_of_the_week_can_be_more_volatile():
    days = pd.bdate_range("2000-01-03", periods=3000).to_period("D")
    returns = np.random.default_rng(6).normal(0, np.where(days.day_of_week == 4, 0.015, 0.01))
    spec = PLAIN | {"horizons": [1], "backtest": {"start": "2008-01-01"}}
    track = track_of(planned(spec, as_data(pd.Series(returns, days))))
    volatilities = pd.Series(track.values[:, column(track, "volatility", None, 1)])
    by_day = volatilities.groupby(from_ordinals(track.periods[1], "daily").day_of_week == 4).mean()
    assert by_day[True] / by_day[False] == pytest.approx(1.5, abs=0.15)


def test_a_scenario_past_the_cap_is_extrapolated_even_inside_the_range_seen():
    rng, spec = np.random.default_rng(7), PLAIN | {"predictors": {"x": "other.x"}}
    returns, predictor = processes.driven(rng, 480, 0, 0.25)
    predictor.iloc[5] = 40
    fits = tailcast.run("outlook", spec, as_data(returns, other=predictor)).fits

    def roster(newest):
        other = predictor.mask(predictor.index == "1939-12", newest)
        return planned(spec, as_data(returns, other=other)).roster

    actual, origins = roster(predictor.iloc[-1]), {"target": "1939-12"}
    tables = (scenario_table(actual, roster(value), fits, origins) for value in (1, 20))
    flagged = [set(table["method"][table["extrapolated"]]) for table in tables]
    assert flagged == [set(), {"outlook"}]


def test_coverage_is_reported_at_every_horizon():
    returns = processes.monthly(np.random.default_rng(8).normal(0.01, 0.02, 240))
    returns.iloc[120:] -= np.where(np.arange(120) % 48 < 12, 0.05, 0)
    findings = tailcast.run("outlook", BACKTEST, as_data(returns)).findings
    assert [f.partition(":")[0] for f in findings if f.startswith("At horizon")] == [
        f"At horizon {horizon}" for horizon in (1, 3, 12)
    ]
    assert any("too little risk" in f and "1% quantile at horizon 12" in f for f in findings)


def test_bills_that_are_marked_to_market_keep_their_small_losses():
    rng = np.random.default_rng(9)
    rate = np.append(np.linspace(0.004, 0, 180), np.zeros(120))
    series = (processes.monthly(rate + rng.normal(2e-5, 3e-5, 300)) for _ in range(20))
    tracks = [track_of(planned(BACKTEST, as_data(returns))) for returns in series]
    assert (breach_rates(tracks, 1, slice(-100, None)) <= list(MOST_BREACHES[1].values())).all()
