"""Dated weights, holdings that come and go, stresses, limits and refusals."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import tailcast
from tailcast import InputError
from tests.analyses.portfolio.portfolio_data import BILLS, FUNDS, dated, run, shortfall, values

BACKTEST = {"backtest": {"start": "2018-01"}}
BEFORE, AFTER = {"a": 0.7, "b": 0.3}, {"a": 0.2, "c": 0.8}
REBALANCED = dated(m2015_06=BEFORE, m2018_06=AFTER)


def test_the_backtest_uses_the_weights_held_at_each_origin():
    results = [run(weights, **BACKTEST) for weights in (REBALANCED, BEFORE, AFTER)]
    result = results[0]
    for column in ("value", "realized"):
        found, before, after = (values(each, table="backtest", column=column) for each in results)
        pd.testing.assert_series_equal(found, pd.concat([before[:"2018-05"], after["2018-06":]]))
    path = FUNDS["2018-06":"2018-08"][["a", "b"]] @ [0.7, 0.3]
    wealth = np.append(1, (1 + path).cumprod())
    assert found["2018-05", 3, "mean", 0] == pytest.approx(wealth[-1] - 1)
    fall = (wealth / np.maximum.accumulate(wealth)).min() - 1
    assert found["2018-05", 3, "drawdown", 0.05] == pytest.approx(fall)
    history = result["risk_history"].groupby("origin")["contribution"].sum()
    totals = values(result, table="backtest").xs((1, "expected_shortfall", 0.025), level=[1, 2, 3])
    np.testing.assert_allclose(history[:-1], totals)


def test_ragged_holdings_are_forecast_from_what_was_known_at_each_origin():
    funds = FUNDS.assign(
        b=FUNDS["b"]["2014-03":], c=FUNDS["c"]["2018-04":], d=FUNDS["d"]["2019-01":]
    )
    weights, proxies = dict.fromkeys("abcd", 0.25), {"proxies": {"d": "funds.a"}}
    past = values(run(weights, funds, **proxies, **BACKTEST), table="backtest")
    for origin in ("2018-02", "2018-04", "2018-11", "2019-08"):
        live = values(run(weights, funds, sample={"end": origin}, **proxies))
        pd.testing.assert_series_equal(live, past[origin], rtol=0, atol=0)


def test_a_holding_with_no_weight_needs_no_data():
    expected = values(run(AFTER, FUNDS[["a", "c"]]))
    closed = run(REBALANCED, FUNDS.assign(b=FUNDS["b"][:"2018-06"], d=np.nan))
    deleted = run(REBALANCED, FUNDS[["a", "c"]])
    named = run(AFTER | {"z": 0}, holdings={name: f"funds.{name}" for name in "acz"})
    for result in (closed, deleted, named):
        pd.testing.assert_series_equal(values(result), expected)
    statuses = closed["series"].set_index("series")["status"].to_dict()
    assert statuses == {"portfolio": "ok", "a": "ok", "b": "ended", "c": "ok"}
    assert not named.warnings and "when b was held and has no return" in deleted.warnings[0]


def test_the_portfolio_waits_by_name_for_a_late_holding():
    result = run(BEFORE, FUNDS.assign(b=FUNDS["b"][:"2019-11"]))
    assert set(result["forecast"]["origin"]) == {"2019-11"}
    [warning] = result.warnings
    assert "because holdings.b ends in 2019-11" in warning


def test_weights_may_be_dated_by_day_in_percent_or_ahead_of_the_returns():
    days = pd.PeriodIndex(["2015-06-30", "2018-06-14", "2020-01-10"], freq="D")
    frame = pd.DataFrame([BEFORE, AFTER, BEFORE], days) * 100
    spec = {"weights": "held.* / 100"}
    result = run(spec["weights"], others={"held": frame})
    np.testing.assert_allclose(values(result), values(run(AFTER)))
    assert "not used until the returns reach them" in result.warnings[0]


def test_a_fund_that_is_bought_at_its_launch_is_forecast_by_its_proxy():
    weights = dated(m2015_06=BEFORE, m2019_12={"a": 0.7, "new": 0.3})
    result = run(weights, proxies={"new": "funds.b"})
    assert "its proxy stands in" in result.warnings[0]
    assert shortfall(result) == pytest.approx(shortfall(run(BEFORE)), rel=0.1)
    with pytest.raises(InputError, match="new has a weight but no returns, and no proxy"):
        run(weights)


def test_a_replay_holds_todays_weights_through_the_period():
    stresses = {
        "own": {"start": "2004-02", "end": "2004Q3"},
        "old": {"start": "1990-01", "end": "1990-02"},
    }
    result = run({"a": 0.8, "b": -0.3}, stresses=stresses)
    rows = result["stresses"].set_index(["stress", "holding"])
    moves = (1 + FUNDS["2004-02":"2004-09"][["a", "b"]]).prod() - 1
    np.testing.assert_allclose(rows.loc["own", "return"], [moves @ [0.8, -0.3], *moves])
    assert result["stresses"]["stress"].unique().tolist() == [
        *("own", "dotcom_2000", "financial_crisis_2008", "euro_crisis_2011")
    ]
    assert "The stress old is left out" in result.warnings[0]


@pytest.mark.parametrize("old", [0.0, FUNDS["b"].to_numpy()[::-1] / 5], ids=["cash", "unrelated"])
def test_no_crisis_is_replayed_from_holdings_that_say_nothing_of_the_rest(old):
    funds, weights = FUNDS.assign(a=FUNDS["a"]["2015":], old=old), {"a": 0.6, "old": 0.4}
    result = run(weights, funds, stresses={"own": {"start": "2008-09", "end": "2008-11"}})
    assert result["stresses"].empty and "The stress own is left out" in result.warnings[0]
    limits = [{"measure": "stress", "of": "financial_crisis_2008", "floor": -0.2}]
    with pytest.raises(InputError, match="no stress that the data reach"):
        run(weights, funds, limits=limits)


def test_a_small_old_holding_carries_a_replay_for_a_young_one_that_follows_it():
    young = 1.2 * FUNDS["a"] + np.random.default_rng(0).normal(0, 0.003, len(FUNDS))
    whole, filled = (
        run({"a": 0.1, "b": 0.9}, FUNDS.assign(b=b))["stresses"].query("holding == 'portfolio'")
        for b in (young, young["2015":])
    )
    assert filled["filled"].tolist() == [True] * 3
    np.testing.assert_allclose(filled["return"], whole["return"], atol=0.05)


@pytest.mark.parametrize("is_stated", [False, True])
def test_shocks_and_limits_that_look_like_another_unit_are_refused(is_stated):
    percent, decimal = ({"unit": unit} if is_stated else {} for unit in ("percent", "decimal"))
    stresses, funds = {"crash": {"shocks": {"a": -0.2}}}, 100 * FUNDS
    with pytest.raises(InputError, match="For 20%, write 20"):
        run({"a": 1}, funds, stresses=stresses, **percent)
    calm = run({"a": 0.5, "b": 0.5}, funds.assign(a=100 * BILLS), stresses=stresses, **percent)
    assert calm["stresses"]["return"][1] == -0.2

    limit = {"measure": "expected_shortfall", "level": 0.025}
    with pytest.raises(InputError, match=r"For -6%, write -0\.06"):
        run(BEFORE, limits=[limit | {"floor": -6}], **decimal)
    levered = run({"a": 10}, limits=[limit | {"floor": -1}], **decimal)
    assert (
        levered["limits"]["breached"].all() and "more than all the capital" in levered.warnings[0]
    )


def test_a_young_holding_keeps_its_own_beta_to_an_outside_shock():
    rng = np.random.default_rng(0)
    rate, noise = rng.normal(0, [[0.25], [0.001]], (2, 240))
    funds = FUNDS.assign(b=pd.Series(-0.06 * rate + noise, FUNDS.index)["2017":])
    rates = {"rates": pd.DataFrame({"change": rate}, FUNDS.index)}
    result = run(BEFORE, funds, rates, stresses={"up": {"shocks": {"rates.change": 1}}})
    assert result["stresses"]["return"][2] == pytest.approx(-0.06, abs=0.003)


def test_a_column_of_the_weights_total_is_left_out_and_a_holding_so_named_is_refused():
    for total in ("portfolio", "total"):
        result = run(REBALANCED.assign(**{total: 1.0}), FUNDS.assign(**{total: FUNDS["d"]}))
        np.testing.assert_allclose(values(result), values(run(AFTER)))
    with_cash = run(dated(m2015_06={"a": 0.6, "b": 0.35, "portfolio": 1.0}))
    np.testing.assert_allclose(values(with_cash), values(run({"a": 0.6, "b": 0.35})))
    for weight in (0.3, 0.5):
        with pytest.raises(InputError, match="not the total of the others"):
            run(dated(m2015_06={"a": 1 - weight, "portfolio": weight}))


def test_a_shock_moves_the_other_holdings_by_their_true_betas():
    rng = np.random.default_rng(0)
    market, rate, noise = rng.normal(0, [[0.04], [0.25], [0.002]], (3, 240))
    true = pd.Series(0.5 * market - 0.02 * rate + noise, FUNDS.index)
    funds = pd.DataFrame({"shares": market, "mixed": true, "smooth": true.ewm(alpha=0.4).mean()})
    stresses = {
        "both": {"shocks": {"shares": -0.2, "diff(rates.ten)": 1}},
        "rates": {"shocks": {"diff(rates.ten)": 1, "shares": 0}},
    }
    rates = {"rates": pd.DataFrame({"ten": 5 + rate.cumsum()}, FUNDS.index)}
    rows = run(dict.fromkeys(funds, 1 / 3), funds, rates, stresses=stresses)["stresses"]
    moves = rows.set_index(["stress", "holding"])["return"]
    assert moves["both"].tolist()[1:3] == pytest.approx([-0.2, -0.12], abs=0.003)
    # It reports only 0.4 of that at once, and its echo is estimated to about 0.05.
    assert moves["both", "smooth"] == pytest.approx(-0.12, abs=0.03)
    assert moves["rates", "mixed"] == pytest.approx(-0.02, abs=0.002)


def test_limits_are_judged_on_the_numbers_in_the_tables():
    limits = [
        {"measure": "expected_shortfall", "level": 0.025, "floor": -0.01},
        {"measure": "volatility", "horizon": 12, "ceiling": 0.9},
        {"measure": "contribution", "of": "first", "level": 0.025, "floor": -0.5},
        {"measure": "stress", "of": "crash", "floor": -0.1},
    ]
    fields = {"groups": {"first": ["a"]}, "stresses": {"crash": {"shocks": {"a": -0.3, "b": 0}}}}
    result = run(BEFORE, limits=limits, **fields)
    group = result["group_contributions"].query("group == 'first' and level == 0.025")
    assert result["limits"]["breached"].tolist() == [True, False, False, True]
    assert result["limits"]["value"].tolist() == pytest.approx(
        [
            shortfall(result),
            values(result)[12, "volatility", 0],
            group["contribution"].iloc[0],
            -0.21,
        ]
    )
    assert result.findings[0] == "Limits breached: 2 of 4."


def test_it_runs_with_no_level_of_losses_and_no_first_horizon():
    result = run(BEFORE, levels=[0.9], horizons=[3], **BACKTEST)
    assert result["contributions"].empty and set(result["forecast"]["horizon"]) == {3}


@pytest.mark.parametrize(
    ("weights", "fields", "message"),
    [
        ({"aa": 1, "b": 1}, {}, "aa has a weight but no returns.*Did you mean a"),
        ({"a": 0}, {}, "Every weight is 0"),
        ({"a": 60, "b": 40}, {}, "shares of the capital"),
        ({"a": 15, "b": -15, "c": 15, "d": -15}, {}, "60 gross.*shares of the capital"),
        (
            BEFORE,
            {"limits": [{"measure": "contribution", "of": "other", "level": 0.05, "floor": -0.1}]},
            "other is no holding or group",
        ),
        (BEFORE, {"holdings": {"a": "funds.a", "b": "funds.bb"}}, "no column 'bb'"),
        (BEFORE, {"funds": FUNDS.assign(b=100 * FUNDS["b"])}, "different units"),
        (
            BEFORE,
            {"funds": FUNDS.assign(b=(1 + FUNDS["b"]).cumprod())},
            "holdings.b looks like a price",
        ),
        (
            BEFORE,
            {"funds": FUNDS.assign(b=FUNDS["b"].drop(FUNDS.index[50]))},
            "b has no value for 2004-03",
        ),
        (BEFORE, {"funds": FUNDS[-4:]}, "fewer than 6 returns"),
        (BEFORE, {"groups": {"g": ["z"]}}, "groups.g names 'z'"),
        (BEFORE, {"daily": "funds.*"}, "daily.a is monthly"),
        (BEFORE, {"stresses": {"s": {"shocks": {"z": -0.1}}}}, "stresses.s: 'z' is not a holding"),
        (BEFORE, {"stresses": {"s": {"shocks": {"a": -20}}}}, "more than everything"),
        (
            BEFORE,
            {"limits": [{"measure": "stress", "of": "covid_2020", "floor": -1}]},
            "data reach",
        ),
        (REBALANCED, {"backtest": {"start": "2015-06"}}, "earliest start is 2015-07"),
    ],
)
def test_what_cannot_work_is_refused_by_name(weights, fields, message):
    with pytest.raises(InputError, match=message):
        run(weights, **fields)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"groups": {"g": ["a"], "h": ["a"]}}, "two groups"),
        ({"stresses": {"s": {"start": "2008-01"}}}, "or else"),
        ({"limits": [{"measure": "expected_shortfall", "level": 0.025, "floor": 0.06}]}, "-0.06"),
        ({"limits": [{"measure": "quantile", "level": 0.02, "floor": -1}]}, "at that level"),
        ({"limits": [{"measure": "expected_shortfall", "level": 0.05, "ceiling": 0.06}]}, "-0.06"),
        ({"limits": [{"measure": "quantile", "level": 0.05, "ceiling": 0.04}]}, "-0.04"),
        ({"limits": [{"measure": "stress", "of": "crash_1987", "ceiling": 0.2}]}, "-0.2"),
        ({"limits": [{"measure": "p_loss", "ceiling": 30}]}, "from 0 to 1"),
        ({"limits": [{"measure": "mean", "floor": 0.1, "ceiling": 0}]}, "is above"),
        ({"limits": [{"measure": "mean", "horizon": 2, "floor": -1}]}, "horizons"),
    ],
)
def test_a_spec_that_contradicts_itself_is_refused(fields, message):
    with pytest.raises(ValidationError, match=message):
        run(BEFORE, **fields)


@pytest.mark.parametrize(
    "rows",
    [
        ("0.5,0.5", "0.9,", "0.7,0.3"),
        ("1,-1", "2,-2", "0.7,-0.7"),
        ("0.8,0.5", "0.9,0.6", "0.7,0.5"),
        ("0.8,-0.5", "0.6,-0.7", "0.7,-0.3"),
    ],
)
@pytest.mark.parametrize(
    "dates",
    [
        ("2017-03-15", "2017-08-02", "2019-01-10"),
        ("2016-12-31", "2017-12-31", "2018-12-31"),
        ("2017-06", "2018-06", "2019-06"),
        ("2018-01", "2018-04", "2018-07"),
        ("2018-02-28", "2018-05-31", "2018-08-31"),
    ],
)
def test_weights_in_a_file_are_held_from_their_own_months(tmp_path, dates, rows):
    (tmp_path / "w.csv").write_text(
        "\n".join(["Date,A,B", *map(",".join, zip(dates, rows, strict=True))])
    )
    with pytest.warns(UserWarning, match="keeps its own month"):
        data = {"funds": FUNDS[: dates[-1][:7]], "weights": tailcast.read(tmp_path / "w.csv")}
    result = tailcast.run("portfolio", {"holdings": "funds.*", "weights": "weights.*"}, data)
    assert result["holdings"]["weight"].tolist()[:2] == [float(w) for w in rows[-1].split(",")]
    assert not result.warnings


def test_weights_that_are_quarterly_data_are_named_as_such():
    weights = pd.DataFrame([BEFORE, AFTER], pd.PeriodIndex(["2018Q1", "2018Q2"], freq="Q"))
    assert "end of its calendar quarter" in run(weights).warnings[0]


def test_a_new_fund_or_cash_in_another_unit_does_not_pass_unremarked():
    new = pd.Series([0.03, -0.12, 0.02, 0.04, -0.01], FUNDS.index[-5:])
    with pytest.raises(InputError, match=r"different units.*holdings\.b in decimal"):
        run(BEFORE, (100 * FUNDS).assign(b=new))
    assert "earns 0.04% a year" in " ".join(run(BEFORE, (100 * FUNDS).assign(b=0.003)).warnings)
    assert "earns 12.00% a year" in " ".join(run(BEFORE, FUNDS.assign(b=0.01)).warnings)


def test_a_calm_new_fund_in_percent_is_refused_beside_decimals_unless_all_crashed():
    new = pd.Series([0.21, -0.14, 0.25, 0.18], FUNDS.index[-4:])
    with pytest.raises(InputError, match=r"holdings\.b may be in percent.*move is 20%"):
        run(BEFORE, FUNDS.assign(b=new))
    assert shortfall(run(BEFORE, FUNDS.assign(b=new), unit="decimal")) < -0.1
    crashed = FUNDS.assign(b=np.nan)
    crashed.loc["2019-12", ["a", "b"]] = -0.15, -0.25
    assert shortfall(run(BEFORE, crashed)) < 0


@pytest.mark.parametrize(("old", "weight"), [(BILLS, 0.1), (BILLS, 0.7), (FUNDS["b"], 0.1)])
def test_the_benchmark_leaves_out_the_years_before_most_of_the_portfolio_began(old, weight):
    funds = FUNDS.assign(a=FUNDS["a"]["2012":], b=old)
    result = run({"a": 1 - weight, "b": weight}, funds, horizons=[1])
    returns = (funds[["a", "b"]] @ [1 - weight, weight]).dropna()
    benchmark = values(result, method="prevailing")
    assert benchmark[1, "mean", 0] == pytest.approx(returns.mean())
    assert benchmark[1, "quantile", 0.05] == pytest.approx(np.sort(returns)[4])


def test_the_benchmark_of_a_young_portfolio_keeps_the_rows_that_it_needs_and_sees_no_later_one():
    funds, weights = FUNDS.assign(a=FUNDS["a"]["2019":]), {"a": 0.6, "b": 0.4}
    result = run(weights, funds, backtest={"start": "2019-05"})
    rows = result["origins"].query("series == 'portfolio' and method == 'prevailing'")
    assert rows["n"].tolist() == [232, 233, *[24] * 7]
    for origin in ("2019-05", "2019-06"):
        live = values(run(weights, funds, sample={"end": origin}), method="prevailing")
        assert live.equals(values(result, table="backtest", method="prevailing")[origin])


def test_quarterly_data_that_happen_to_add_up_to_under_one_stay_quarterly():
    ends = pd.date_range("2015-03-31", periods=12, freq="QE")
    ratios = pd.DataFrame({"ret": 0.02, "book_to_market": np.linspace(0.65, 0.8, 12)}, ends)
    assert tailcast.read(ratios).frequency == "quarterly"
    starts = pd.date_range("2015-01-01", periods=12, freq="QS")
    assert tailcast.read(2 * ratios.set_axis(starts)).frequency == "quarterly"
