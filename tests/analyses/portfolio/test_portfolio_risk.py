"""The total and the contributions, against the outlook, closed forms and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.linear_model import RidgeCV

import tailcast
from tailcast.analyses.portfolio import filling
from tailcast.analyses.portfolio.distributions import Distribution
from tailcast.analyses.portfolio.drawdowns import drawdowns
from tailcast.analyses.portfolio.recipe import Recipe
from tailcast.analyses.portfolio.smoothing import echoes_of, smoothed, unsmoothed
from tailcast.analyses.portfolio.steadiness import steadiness
from tailcast.data.calendars import labels
from tailcast.numerics.compounding import compound, worst_falls
from testbed.cases import portfolio_study as study
from testbed.cases.portfolio_processes import PROCESSES, Process, simulated
from tests.analyses.portfolio.portfolio_data import BILLS, FUNDS, run, shortfall, values


@pytest.mark.parametrize("has_days", [False, True])
def test_a_portfolio_of_one_holding_is_that_holdings_outlook(has_days):
    market = simulated(Process(changes=True, has_days=True), 150, seed=2, count=3)
    funds = market.returns.assign(h1=market.returns["h1"]["2012-01":])
    fields = {"backtest": {"start": "2017-01"}}
    mine, its = ({"daily": f"days.{name}"} if has_days else {} for name in ("*", "h1"))
    result = run({"h1": 1}, funds, {"days": market.daily}, **fields, **mine)
    data = {"funds": tailcast.Dataset(funds), "days": tailcast.Dataset(market.daily)}
    alone = tailcast.run("outlook", {"target": "funds.h1", **fields, **its}, data)
    for series, table in (("portfolio", "backtest"), ("portfolio", "forecast"), ("h1", "forecast")):
        expected = values(alone, "target", table)
        found = values(result, series, table)[expected.index]
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("launch", [0, 130])
def test_the_month_of_a_quarterly_mark_has_its_whole_variance(launch):
    rng, months = np.random.default_rng(4), pd.period_range("2000-03", periods=237, freq="M")
    ratios = []
    for _ in range(8):
        marked = rng.normal(0, 0.06, 237) * (months.month % 3 == 0)
        marked[:launch] = np.nan
        funds = pd.DataFrame({"marked": marked, "bonds": rng.normal(0, 0.02, 237)}, months)
        found = values(run({"marked": 0.5, "bonds": 0.5}, funds, horizons=[1]))
        ratios.append(found[1, "volatility", 0] / np.hypot(0.03, 0.01))
    assert np.mean(ratios) == pytest.approx(1, abs=0.15)


def test_a_trifle_that_is_marked_quarterly_does_not_widen_a_calm_portfolio():
    rng, months = np.random.default_rng(4), pd.period_range("2000-03", periods=237, freq="M")
    marked = rng.normal(0, 0.06, 237) * (months.month % 3 == 0)
    stocks = rng.normal(0, 1, (237, 2)) * np.repeat([0.06, 0.02], [201, 36])[:, None]
    funds = pd.DataFrame(stocks, months, ["a", "b"]).assign(marked=marked)
    without, held = (
        values(run({"a": 0.5, "b": 0.5, "marked": weight}, funds, horizons=[1]))
        for weight in (0, 0.001)
    )
    assert held[1, "volatility", 0] == pytest.approx(without[1, "volatility", 0], rel=0.01)


@pytest.mark.parametrize("name", PROCESSES)
def test_shares_are_nearer_the_truth_than_historical_ones(name):
    ours, theirs = [], []
    for seed in range(100, 112):
        market = simulated(PROCESSES[name], 240, seed)
        spec, data = study.request(market.weights, market.returns, market.daily, horizons=[1])
        truth = market.contributions(0.025)[-1]
        profits = (market.returns * market.weights).dropna().to_numpy()
        found = study.walked(spec, data, 0.025).contributions[-1]
        historical = study.historical_contributions(profits, 0.025)
        ours.append(found / found.sum() - truth / truth.sum())
        theirs.append(historical / historical.sum() - truth / truth.sum())
    assert np.square(ours).mean() < np.square(theirs).mean()


@pytest.mark.parametrize("has_fat_tails", [False, True])
def test_the_total_converges_where_risk_never_changes(has_fat_tails):
    errors = []
    for seed in range(200, 210):
        market = simulated(Process(has_fat_tails=has_fat_tails), 1900, seed)
        found = study.walked(*study.request(market.weights, market.returns, horizons=[1]), 0.025)
        errors.append(found.contributions[-1].sum() / market.contributions(0.025)[-1].sum() - 1)
    # Knowing the tails, the error of so many months is about 2% for the normal and 4% for the t.
    assert np.sqrt(np.square(errors).mean()) < (0.07 if has_fat_tails else 0.035)


def test_a_steady_year_is_its_true_months_compounded():
    market = simulated(Process(), 1900, seed=200)
    weights, rng = market.weights.to_numpy(), np.random.default_rng(0)
    deviation = np.sqrt(weights @ market.covariances[-1] @ weights)
    months = rng.normal(weights @ market.means, deviation, (100_000, 12))
    found = values(run(market.weights.to_dict(), market.returns))
    for measure, outcomes in (("quantile", compound), ("drawdown", worst_falls)):
        expected = np.quantile(outcomes(months, 1), 0.025)
        assert found[12, measure, 0.025] == pytest.approx(expected, rel=0.1)


def test_steadiness_is_not_believed_of_changing_skewed_or_too_good_returns():
    def belief(returns):
        ones, days = np.ones(returns.shape[1]), np.empty((0, returns.shape[1]))
        return steadiness(returns, days, ones, 0 * ones, 1, Recipe()).belief

    steady, changing = (simulated(Process(changes=c), 480, 200).returns.to_numpy() for c in (0, 1))
    skewed = np.where(steady < 0, 1.6 * steady, steady)
    assert belief(steady) > 0.9
    assert max(map(belief, (changing, skewed, steady + 0.04, steady[:, :1]))) < 0.05


@pytest.mark.parametrize("weights", [{"a": 0.5, "smooth": 0.5}, {"a": 1, "b": -0.7, "smooth": 0.4}])
def test_contributions_add_up_and_none_is_worse_than_its_holding_alone(weights):
    funds = FUNDS.assign(smooth=FUNDS["a"].ewm(alpha=0.3).mean())
    for end in ("2005-06", "2011-02", "2016-09", "2019-12"):
        result = run(weights, funds, sample={"end": end}, groups={"liquid": ["a", "b"]})
        total = values(result).xs("expected_shortfall", level="measure")
        for table in ("contributions", "group_contributions"):
            rows = result[table]
            np.testing.assert_allclose(
                rows.groupby(["horizon", "level"])["contribution"].sum(), total
            )
            assert (rows["contribution"] >= rows["standalone"] - 1e-12).all()
        own = values(result, "smooth").xs("expected_shortfall", level="measure")
        alone = result["contributions"].query("holding == 'smooth'")["standalone"]
        np.testing.assert_allclose(alone, weights["smooth"] * own)
    assert result["holdings"].set_index("holding")["smoothing"].dropna().to_dict() == {
        "smooth": pytest.approx(0.7, abs=0.1)
    }


def test_a_smoothed_holding_shows_its_risk_over_a_year():
    funds = FUNDS.assign(smooth=FUNDS["a"].ewm(alpha=0.3).mean())
    shares = run({"a": 0.5, "smooth": 0.5}, funds)["contributions"].query(
        "holding == 'smooth' and level == 0.025"
    )
    # Of a shock, it reports 0.3 at once, and 0.85 in the root mean square over twelve months.
    assert shares["share"].tolist()[::2] == pytest.approx([0.3 / 1.3, 0.85 / 1.85], abs=0.07)


def test_unsmoothing_undoes_smoothing():
    true = np.random.default_rng(0).normal(size=(3000, 2))
    reported = smoothed(true, np.array([0.6, 0]))
    assert echoes_of(reported, np.isfinite(reported)) == pytest.approx([0.6, 0], abs=0.04)
    np.testing.assert_allclose(unsmoothed(reported, np.array([0.6, 0]))[1:], true[1:])


def test_a_small_young_holding_leaves_the_history_long():
    weights, funds = {"a": 0.5, "b": 0.49, "c": 0.01}, FUNDS.assign(c=FUNDS["c"].iloc[-31:])
    whole, young = run(weights), run(weights, funds)
    assert young.summary["n"] == 240
    assert shortfall(young, 12) == pytest.approx(shortfall(whole, 12), rel=0.02)
    [row] = young["holdings"].query("filled > 0").to_dict("records")
    assert (row["holding"], row["filled"], row["filled_from"]) == ("c", 209, "holdings")
    assert any("c (209 periods" in finding for finding in young.findings)


def test_filled_histories_keep_their_own_risk_and_what_young_holdings_share():
    rng = np.random.default_rng(3)
    market, sector, *noises = rng.normal(size=(4, 4000))
    young = [1.5 * market + sector + 0.5 * noise for noise in noises]
    true = np.column_stack([market, *young])
    starts = np.array([0, 3000, 3400])
    own = np.where(np.arange(4000)[:, None] >= starts, true, np.nan)
    found = filling.filled(own, np.full(own.shape, np.nan), starts, seed=0)
    # Covariances of about 3, estimated from 600 rows, have a standard error of 0.2.
    np.testing.assert_allclose(np.cov(found[:3000].T), np.cov(true.T), atol=0.4)
    np.testing.assert_array_equal(found[3400:], true[3400:])


@pytest.mark.parametrize("columns", [5, 70])
def test_the_ridge_is_scikit_learns(columns):
    rng = np.random.default_rng(0)
    regressors = rng.normal(size=(40, columns)) + rng.normal(size=(40, 1))
    regressors -= regressors.mean(axis=0)
    outcomes = regressors[:, :2] + rng.normal(size=(40, 2))
    penalties = filling._PENALTIES * np.linalg.norm(regressors, 2) ** 2
    theirs = RidgeCV(penalties, alpha_per_target=True).fit(regressors, outcomes)
    slopes, residuals = filling._ridge(regressors, outcomes)
    np.testing.assert_allclose(slopes, theirs.coef_.T, atol=1e-8)
    np.testing.assert_allclose((residuals**2).mean(axis=0), -theirs.best_score_, rtol=1e-6)


def test_a_proxy_takes_a_young_fund_back_with_its_own_beta():
    index = FUNDS[["a"]]
    fund = (2 * FUNDS["a"] + 0.1 * FUNDS["b"]).iloc[-40:].to_frame("fund")
    stress = {"past": {"start": "2003-01", "end": "2003-01"}}
    result = run({"fund": 1}, fund, {"index": index}, proxies={"fund": "index.a"}, stresses=stress)
    assert result.summary["n"] == 240
    whole, _ = result["stresses"].query("stress == 'past'").to_dict("records")
    assert whole["filled"] and whole["return"] == pytest.approx(2 * index["a"]["2003-01"], abs=0.01)
    np.testing.assert_allclose(values(result)[values(result, "fund").index], values(result, "fund"))


@pytest.mark.parametrize("horizon", [3, 12])
def test_drawdowns_are_those_of_a_random_walk(horizon):
    def normal(periods):
        edges = np.linspace(-6, 6, 400)
        chances = np.diff(norm.cdf(edges))
        return Distribution(chances[None], (0.1 * periods + np.sqrt(periods) * edges)[None])

    levels = [0.01, 0.05, 0.25, 0.5]
    paths = np.random.default_rng(0).normal(0.1, 1, (200_000, horizon))
    found = drawdowns(normal(horizon), normal(1), horizon, levels, np.inf)
    # A 1% quantile of 4,000 paths has a standard error of about 2%.
    np.testing.assert_allclose(found, np.quantile(worst_falls(paths, np.inf), levels), rtol=0.05)


def test_the_worst_fall_counts_from_the_start_or_any_peak():
    paths = np.array([[-10, -10, 30], [10, -20, -50], [1, 2, 3.0]])
    np.testing.assert_allclose(worst_falls(paths, 100), [-19, -60, 0])
    np.testing.assert_allclose(worst_falls(paths, np.inf), [-20, -70, 0])


def test_riskmetrics_is_the_textbooks():
    result = run({"a": 0.6, "b": -0.4}, horizons=[1, 3])
    variance = ((FUNDS[["a", "b"]] @ [0.6, -0.4]) ** 2).ewm(alpha=0.03).mean().iloc[-1]
    found = values(result, method="riskmetrics")[3, "quantile", 0.05]
    assert found == pytest.approx(norm.ppf(0.05) * np.sqrt(3 * variance))


@pytest.mark.parametrize("months", [24, 60, 150])
def test_a_tiny_or_riskless_old_holding_barely_moves_a_young_funds_risk(months):
    funds = FUNDS.assign(a=FUNDS["a"].iloc[-months:], bills=BILLS)
    alone = run({"a": 0.95}, funds)
    for other, within in (({"b": 1e-6}, 1e-4), ({"bills": 0.05}, 0.005)):
        result = run({"a": 0.95} | other, funds)
        assert result.summary["n"] == months
        for horizon in (1, 12):
            assert shortfall(result, horizon) == pytest.approx(
                shortfall(alone, horizon), rel=within
            )


@pytest.mark.parametrize("first", ["2000", "2018"])
def test_a_tiny_holding_changes_neither_the_filling_nor_the_reach_of_proxies(first):
    funds = FUNDS.assign(a=FUNDS["a"]["2016":], b=FUNDS["b"]["2014":], d=FUNDS["d"][first:])
    weights, fields = {"a": 0.5, "b": 0.5}, {"proxies": {"a": "funds.c"}}
    without, beside = (run(weights | tiny, funds, **fields) for tiny in ({}, {"d": 1e-6}))
    assert without.summary["n"] == beside.summary["n"] == 240
    np.testing.assert_allclose(values(beside), values(without), atol=1e-5)


@pytest.mark.parametrize("weights", [{"a": 0.2}, {"a": 0.2, "b": -0.2}])
@pytest.mark.parametrize(("unit", "first"), [(1, "2000"), (100, "2000"), (1, "2018")])
def test_cash_at_a_fixed_rate_adds_its_interest_and_no_risk(weights, unit, first):
    funds = unit * FUNDS.assign(cash=pd.Series(0.004, FUNDS[first:].index))
    without, result = (run(weights | cash, funds, horizons=[1]) for cash in ({}, {"cash": 0.8}))
    assert shortfall(result) == pytest.approx(shortfall(without) + 0.0032 * unit)
    rows = result["contributions"].query("holding == 'cash'")
    np.testing.assert_allclose(rows[["contribution", "standalone"]], 0.0032 * unit)


def test_bills_take_the_unit_of_the_other_holdings_and_a_yearly_rate_does_not():
    weights, funds = {"a": 0.6, "bills": 0.4}, FUNDS.assign(bills=BILLS)
    decimal, percent = run(weights, funds), run(weights, 100 * funds)
    assert decimal["holdings"]["smoothing"].isna().all()
    for series in ("portfolio", "bills"):
        assert shortfall(percent, 12, series) == pytest.approx(100 * shortfall(decimal, 12, series))
    for slip in (12, 100):
        with pytest.raises(tailcast.InputError, match="bills looks like a price"):
            run(weights, funds.assign(bills=slip * BILLS))


def test_a_first_return_of_nothing_does_not_make_a_fund_riskless():
    result = run({"a": 0.5, "new": 0.5}, FUNDS.assign(new=pd.Series(0.0, FUNDS.index[-1:])))
    assert shortfall(result, series="new") < 0.4 * shortfall(result, series="a")


def test_a_new_fund_takes_the_unit_of_the_other_holdings():
    funds = FUNDS.assign(new=pd.Series([0.004, -0.003], FUNDS.index[-2:]))
    decimal, percent = (run({"a": 0.8, "new": 0.2}, unit * funds) for unit in (1, 100))
    assert shortfall(percent) == pytest.approx(100 * shortfall(decimal))


def test_cash_without_daily_returns_leaves_the_others_days_in_use():
    market = simulated(Process(changes=True, has_days=True), 100, seed=2, count=3)
    funds, others = market.returns.assign(cash=0.0), {"days": market.daily}
    without, beside = (
        run({"h0": 0.3} | cash, funds, others, daily="days.*") for cash in ({}, {"cash": 0.7})
    )
    for method in ("outlook", "riskmetrics"):
        np.testing.assert_allclose(*(values(r, method=method) for r in (beside, without)))


@pytest.mark.parametrize("leverage", [-3, 3, 5, 10])
def test_a_levered_year_is_near_its_own_months_compounded(leverage):
    levels = np.linspace(0.005, 0.995, 45).round(4).tolist()
    found = values(run({"a": leverage}, levels=levels, horizons=[1, 12]))
    draws = np.random.default_rng(0).random((20_000, 12))
    years = np.maximum(1 + np.interp(draws, levels, found[1, "quantile"]), 0).prod(axis=1) - 1
    # The year also allows for a mean and a volatility that may change, so it is a little wider.
    for level in levels[1:5]:
        assert found[12, "quantile", level] == pytest.approx(np.quantile(years, level), abs=0.1)
    assert found[12, "expected_shortfall"].min() >= -1


def test_an_outcome_stops_at_ruin():
    assert compound(np.array([-1.5, -1.5]), 1) == worst_falls(np.array([-1.5, -1.5]), 1) == -1


def test_daily_holdings_with_different_holidays_are_forecast():
    days = pd.bdate_range("2017-01-02", periods=600).to_period("D")
    funds = pd.DataFrame(np.random.default_rng(0).normal(0, 0.01, (600, 2)), days, ["a", "b"])
    funds.iloc[5:590:40, 1] = np.nan
    result = run({"a": 0.5, "b": 0.5}, funds, horizons=[1, 5], backtest={"start": str(days[560])})
    outcomes = values(result, table="backtest", column="realized").xs(
        (1, "mean", 0), level=[1, 2, 3]
    )
    np.testing.assert_allclose(outcomes, funds.fillna(0).mean(axis=1)[560:])
    assert values(result)[1, "volatility", 0] == pytest.approx(0.01 / np.sqrt(2), rel=0.2)


@pytest.mark.parametrize(
    ("code", "unit"), [("W-SUN", "percent"), ("Q", "decimal"), ("M", "amount")]
)
def test_any_calendar_unit_and_window_gives_the_backtests_forecast_live(code, unit):
    periods = pd.period_range(end="2019-12-29", periods=len(FUNDS), freq=code)
    funds = FUNDS.assign(b=FUNDS["b"].iloc[200:]).set_axis(periods)
    funds *= {"percent": 100, "decimal": 1, "amount": 1e6}[unit]
    fields = {"unit": unit, "estimation": {"window": "rolling", "size": 100, "refit_every": 5}}
    weights, dates = {"a": 0.8, "b": -0.4}, labels(periods)
    result = run(weights, funds, backtest={"start": dates[-12]}, **fields)
    live = values(run(weights, funds, sample={"end": dates[-4]}, **fields))
    pd.testing.assert_series_equal(
        live, values(result, table="backtest")[dates[-4]], rtol=0, atol=0
    )
    assert (live[12, "drawdown"] <= live[12, "quantile"][:0.5].clip(upper=0)).all()
