"""The outlook on simulated returns whose right answer is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pydantic import ValidationError
from scipy import stats

import tailcast
from tailcast.analyses.outlook.recipe import Recipe
from tailcast.forecasting.held_fits import forecast_from
from tailcast.forecasting.tracks import FORECAST_KEY
from testbed.cases import outlook_processes as processes
from testbed.cases.outlook_study import TAILS_ONLY, as_data, planned, scored, track_of

PLAIN = {"target": "target.x", "benchmarks": ["prevailing"]}
BACKTEST = PLAIN | {"backtest": {"start": "1910-01"}}
EVERYTHING = {"daily": "daily.x", "implied_volatility": "implied.x", "predictors": {"x": "other.x"}}
MARKET = processes.stochastic_volatility(np.random.default_rng(0), 240)
NOISE = processes.monthly(np.random.default_rng(1).standard_normal(240))


def market_data(end=None, returns=MARKET.returns):
    """Each optional input starts later than the one before."""
    return as_data(
        returns[:end],
        other=NOISE["1903-01":end],
        daily=MARKET.daily["1905-06-14":end],
        implied=MARKET.implied["1912-01":end],
    )


def run(spec, data):
    return tailcast.run("outlook", spec, data)


def values(rows):
    return rows.query("method == 'outlook'").set_index(FORECAST_KEY)["value"]


@pytest.fixture(scope="module")
def result():
    backtest = {"start": "1904-01", "subperiods": [{"end": "1911-12"}]}
    return run(PLAIN | EVERYTHING | {"backtest": backtest}, market_data())


@pytest.mark.parametrize("estimation", [{}, {"window": "rolling", "size": 60, "refit_every": 5}])
def test_a_backtest_equals_what_was_issued_live(estimation):
    spec = PLAIN | EVERYTHING | {"estimation": estimation}
    whole = values(run(spec | BACKTEST, market_data())["backtest"])
    for origin in ("1912-02", "1912-04", "1917-08"):
        live = values(run(spec, market_data(origin))["forecast"])
        assert len(live) == 60 and live.equals(whole[live.index])


@pytest.mark.parametrize("code", ["D", "W-SUN", "Q-DEC"])
def test_other_frequencies_do_not_look_ahead(code):
    returns = (1 + MARKET.daily).groupby(MARKET.daily.index.asfreq(code)).prod()[:600] - 1
    origin, spec = returns.index[-9], PLAIN | ({} if code == "D" else {"daily": "daily.x"})
    last_day = origin.asfreq("D", how="end")
    backtest = {"backtest": {"start": str(last_day - 100)}}
    whole = run(spec | backtest, as_data(returns, daily=MARKET.daily))["backtest"]
    live = run(spec, as_data(returns[:origin], daily=MARKET.daily[:last_day]))["forecast"]
    assert len(values(live)) == 60 and values(live).equals(values(whole)[values(live).index])


def test_an_input_changes_nothing_before_it_starts(result):
    spec = PLAIN | {"predictors": EVERYTHING["predictors"], "backtest": {"start": "1904-01"}}
    without, given = values(run(spec, market_data())["backtest"]), values(result["backtest"])
    early = given.index.get_level_values("origin") < "1905-10"
    assert given[early].to_numpy() == pytest.approx(without[early].to_numpy(), rel=1e-12)
    assert (given[~early] != without[~early]).all()
    weights = result["weights"].pivot(index="origin", columns="component", values="weight")
    assert weights.sum(axis=1).to_numpy() == pytest.approx(1)
    assert weights.gt(0).idxmax()[["realized", "implied"]].tolist() == ["1905-10", "1912-04"]


def test_optional_inputs_may_be_in_any_units(result):
    fields = {
        "daily": "100 * daily.x",
        "implied_volatility": "implied.x / 346",
        "predictors": {"x": "5 - 30 * other.x"},
    }
    rescaled = values(run(PLAIN | fields, market_data())["forecast"])
    assert rescaled.to_numpy() == pytest.approx(values(result["forecast"]).to_numpy(), rel=1e-8)


def test_a_forecast_does_not_depend_on_what_else_is_asked(result):
    spec = PLAIN | EVERYTHING | {"levels": [0.05], "horizons": [3]}
    few = values(run(spec, market_data())["forecast"])
    assert few.tolist() == values(result["forecast"])[few.index].tolist()


def test_a_stored_fit_moves_on_as_held_parameters_do():
    spec = PLAIN | EVERYTHING | {"estimation": {"refit_every": 12}}
    fits = run(spec, market_data("1919-01")).fits
    moved = forecast_from(planned(spec, market_data()).roster, fits, {"target": "1919-09"})
    assert values(moved).equals(values(run(spec, market_data("1919-09"))["forecast"]))
    revised = market_data(returns=MARKET.returns.mask(MARKET.returns.index == "1919-09", -0.3))
    shaken = values(forecast_from(planned(spec, revised).roster, fits, {"target": "1919-09"}))
    assert (shaken / values(moved)).xs("volatility", level="measure").min() > 1


def test_the_measures_describe_one_distribution():
    levels = np.arange(1, 100) / 100
    rows = run(PLAIN | {"levels": levels.tolist()}, market_data())["forecast"]
    for _, own in rows.query("method == 'outlook'").groupby("horizon"):
        found = {measure: part.to_numpy() for measure, part in own.groupby("measure")["value"]}
        quantiles, partial_means = found["quantile"], found["expected_shortfall"] * levels[:50]
        assert (np.diff(quantiles) > 0).all()
        slopes = np.diff(partial_means) / 0.01
        assert ((quantiles[:49] < slopes) & (slopes < quantiles[1:50])).all()
        assert np.interp(0, quantiles, levels) == pytest.approx(found["p_loss"][0], abs=1e-3)


def test_drivers_make_up_the_forecast(result):
    forecast = result["forecast"].query("method == 'outlook' and horizon == 1").set_index("measure")
    effects = result["drivers"].set_index("measure")["effect"]
    assert effects["mean"].sum() == pytest.approx(forecast["value"]["mean"])
    assert effects["volatility"].prod() == pytest.approx(forecast["value"]["volatility"])


@pytest.mark.parametrize("score", ["tail_tick", "mean_tick"])
def test_comparisons_follow_from_the_backtest_and_allow_for_overlap(result, score):
    rows = result["backtest"].query("measure == 'quantile' and horizon == 3").dropna()
    rows = rows[rows["level"].isin([0.05, 0.1, 0.9, 0.95]) | (score == "mean_tick")]
    errors = rows["realized"] - rows["value"]
    rows = rows.assign(loss=np.maximum(rows["level"] * errors, (rows["level"] - 1) * errors))
    losses = rows.pivot_table("loss", "period", "method")
    for table, span in (("comparisons", losses), ("subperiod_comparisons", losses[:"1911-12"])):
        found, n = result[table].query("horizon == 3 and score == @score").iloc[0], len(span)
        options = {"maxlags": 2, "kernel": "uniform"}
        gaps = (span["prevailing"] - span["outlook"]).to_numpy()
        t = sm.OLS(gaps, np.ones(n)).fit(cov_type="HAC", cov_kwds=options).tvalues[0]
        assert found["n"] == n
        assert found["saved"] == pytest.approx(gaps.sum() / span["prevailing"].sum())
        has_breaches = n * (0.5 if score == "mean_tick" else 0.1) >= 15
        expected = t * np.sqrt((n - 5 + 6 / n) / n) if has_breaches else np.nan
        assert found["statistic"] == pytest.approx(expected, nan_ok=True)
        assert has_breaches or (table, score) != ("comparisons", "mean_tick")


def test_compounded_forecasts_match_a_lognormal_market():
    logs = np.random.default_rng(2).normal(0.008, 0.04, 6000)
    # A forecast can only know the drift of the sample before it.
    returns, drift = np.expm1(logs), pd.Series(logs).expanding(120).mean().mean()
    # Without the caution about losses, which a lognormal market does not call for.
    recipe = Recipe(hidden_losses=0, common_skew_power=0)
    track = track_of(planned(BACKTEST, as_data(processes.monthly(returns))), recipe=recipe)
    average = dict(zip(track.outputs, track.values.mean(axis=0), strict=True))
    for horizon in (1, 3, 12):
        truth = stats.lognorm(0.04 * np.sqrt(horizon), -1, np.exp(drift * horizon))
        # A tenth of a deviation: the prior's skew and fatter tails fade only slowly.
        close = {"abs": truth.std() / 10}
        for level in (0.05, 0.5, 0.95):
            assert average["quantile", level, horizon] == pytest.approx(truth.ppf(level), **close)
        assert average["mean", None, horizon] == pytest.approx(truth.mean(), **close)
        assert average["volatility", None, horizon] == pytest.approx(truth.std(), **close)


def test_data_that_contradict_the_priors_prevail():
    shocks = processes.autoregression(np.random.default_rng(3).standard_normal(480), 0.5)
    returns = processes.monthly(0.004 + 0.003 * shocks)
    track = track_of(planned(BACKTEST, as_data(returns)))
    means = track.values[:, track.outputs.index(("mean", None, 1))]
    slope, constant = np.polyfit(0.003 * shocks[119:], means, 1)
    # Each is within about two standard errors; the priors alone give 0.05 and 0.0003.
    assert slope == pytest.approx(0.5, abs=0.12) and constant == pytest.approx(0.004, abs=6e-4)


def test_a_january_effect_is_expected_in_january():
    returns = processes.monthly(np.random.default_rng(4).normal(0, 0.04, 480))
    returns[returns.index.month == 1] += 0.08
    rows = run(BACKTEST | {"horizons": [1]}, as_data(returns))["backtest"]
    means = rows.query("method == 'outlook' and measure == 'mean'")
    assert means.groupby(means["period"].str[5:])["value"].mean().idxmax() == "01"


def test_informative_inputs_lower_the_loss_and_useless_ones_cost_little():
    rng, spec = np.random.default_rng(5), BACKTEST | TAILS_ONLY
    market = processes.stochastic_volatility(rng, 3000)

    def saved(returns, other, **fields):
        data = as_data(returns, other=other)
        return scored(*(track_of(planned(s, data)) for s in (spec | fields, spec))).saved

    # The gains average 2 to 4%, with a standard error of about 0.5%.
    assert saved(market.returns, market.daily, daily="other.x") > 0.01
    assert saved(market.returns, market.implied, implied_volatility="other.x") > 0.01
    one = {"predictors": {"x": "other.x"}}
    assert saved(*processes.driven(rng, 3000, 0, 0.25), **one) > 0.01
    assert saved(*processes.driven(rng, 3000, 0.3, 0), **one) > 0.01
    assert saved(*processes.driven(rng, 3000, 0, 0), **one) > -0.003
    alone = planned(spec, as_data(market.returns))
    assert scored(track_of(alone), track_of(alone, "prevailing")).saved > 0.01


def test_a_month_waits_for_its_daily_returns():
    data, spec = market_data(), PLAIN | {"daily": "daily.x"}
    data["daily"] = replace(data["daily"], frame=data["daily"].frame.iloc[:-1])
    waiting = run(spec, data)
    assert waiting.summary["origin"] == "1919-11"
    assert any("because daily ends in" in warning for warning in waiting.warnings)
    data["daily"] = replace(data["daily"], complete_through=pd.Timestamp("1919-12-31").date())
    assert run(spec, data).summary["origin"] == "1919-12"


def test_a_constant_stretch_fails_its_own_origins_only():
    returns = MARKET.returns.mask(MARKET.returns.index < "1902-07", 0.01)
    result = run(PLAIN | {"backtest": {"start": "1902-01"}}, as_data(returns))
    origins = result["origins"].query("method == 'outlook'")
    assert origins.query("status == 'failed'")["origin"].max() == "1902-06"
    assert np.isfinite(result["backtest"]["value"]).all()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"daily": "other.x"}, "daily is monthly"),
        ({"daily": "100 + daily.x"}, "daily looks like a price"),
        ({"daily": "daily.x", "sample": {"end": "1904-12"}}, "outside the sample"),
        ({"target": "daily.x", "daily": "daily.x"}, "already daily"),
        ({"target": "100 * target.x", "unit": "decimal"}, "more than everything"),
        ({"implied_volatility": "diff(implied.x)"}, "not positive in 1912"),
        ({"implied_volatility": "20 + daily.x"}, "implied_volatility is daily"),
        ({"predictors": {"daily": "other.x"}}, "a field of its own"),
        ({"predictors": {"flat": "0 * other.x"}}, "flat is constant"),
        ({"benchmarks": ["gjr_garch", "gjr_garch"]}, "listed twice"),
        ({"sample": {"end": "1900-05"}}, "at least 6"),
    ],
)
def test_what_cannot_work_is_refused_by_name(fields, message):
    with pytest.raises((tailcast.InputError, ValidationError), match=message):
        run(PLAIN | fields, market_data())
