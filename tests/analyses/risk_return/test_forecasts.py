from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import tailcast
from tailcast.forecasting.held_fits import origins_of
from tailcast.forecasting.tracks import FORECAST_KEY
from testbed.cases.risk_return_processes import PREDICTORS, market_spec, simulate_market

SPEC = {
    "covariance": "market.covariance",
    "boosting": {"trees": 300, "learning_rate": 0.03},
    "permutations": 0,
    "bootstraps": 0,
    "horizons": [1],
    "group_sizes": [100],
    "estimation": {"refit_every": 24},
    "backtest": {"start": "2006-01", "subperiods": [{"start": "2016-01"}]},
}
FACTORS = {"count": 2, "series": {name: f"market.{name}" for name in ("rate", "news", "spread")}}


def market():
    generator = np.random.default_rng(0)
    frame = simulate_market(generator, 600, "flat").frame
    covariance = 2 * frame["news"].shift().abs() + generator.normal(0, 0.5, 601)
    return frame.assign(covariance=covariance["1985":])


def run(frame, **changes):
    return tailcast.run("risk_return", market_spec(**SPEC | changes), {"market": frame})


@cache
def baseline():
    return run(market())


def current(result):
    return result["forecast"].set_index(["method", "measure"])["value"]


def test_forecasts_are_scored_against_their_own_realised_series():
    rows = baseline()["backtest"].query("period == '2010-06'")
    columns = {"mean": "last_return", "volatility": "last_volatility", "covariance": "covariance"}
    expected = market().loc["2010-06", rows["measure"].map(columns)]
    np.testing.assert_array_equal(rows["realized"], expected)
    assert len(rows) == 11 and baseline()["forecast"]["realized"].isna().all()


def test_trees_find_what_a_line_cannot_and_stop_early_on_noise():
    result = baseline()
    saved = result["comparisons"].set_index(["measure", "benchmark"])
    assert saved.loc[("covariance", "linear"), "r2_oos"] > 0.6
    assert saved.loc[("covariance", "linear"), "p_value"] < 0.001
    assert saved.loc[("volatility", "prevailing"), "r2_oos"] > 0.3
    fixed = run(market(), forecast_trees="fixed")
    assert set(fixed.summary["forecast_trees"].values()) == {300}
    assert fixed["scores"]["r2_oos"][0] < result["scores"]["r2_oos"][0]


def test_scores_follow_from_the_backtest():
    rows = baseline()["backtest"].query("period >= '2016-01'")
    errors = ((rows["value"] - rows["realized"]) ** 2).groupby([rows["measure"], rows["method"]])
    mse = errors.mean()
    for row in baseline()["subperiod_scores"].itertuples():
        own, naive = mse[row.measure, row.method], mse[row.measure, "prevailing"]
        assert (row.n, row.mse, row.r2_oos) == pytest.approx((60, own, 1 - own / naive))


def test_the_benchmarks_are_least_squares_even_with_collinear_predictors():
    frame = market()
    predictors = {name: f"market.{name}" for name in PREDICTORS}
    predictors["gap"] = "market.rate - market.spread"
    forecasts = current(run(frame, predictors=predictors, backtest=None, estimation={}))
    known = sm.add_constant(frame[list(PREDICTORS)].to_numpy())
    for measure, column in [("mean", "last_return"), ("volatility", "last_volatility")]:
        outcome = frame[column].to_numpy()[1:]
        expected = sm.OLS(outcome, known[:-1]).fit().predict(known[-1])[0]
        assert forecasts["linear", measure] == pytest.approx(expected)
        assert forecasts["prevailing", measure] == pytest.approx(outcome.mean())


def test_the_mean_forecast_is_a_mean_though_the_study_fits_medians():
    frame = market()
    frame["last_return"] = 0.04 * np.random.default_rng(1).exponential(size=601) - 0.04
    result = run(frame, backtest=None)
    # The median is -0.012, and the mean's standard error is 0.002.
    assert result["fitted"]["mean"].mean() < -0.008
    assert abs(current(result)["boosted", "mean"]) < 0.005


@pytest.mark.parametrize(
    "estimation", [{"refit_every": 24}, {"window": "rolling", "size": 90, "refit_every": 60}]
)
def test_factors_and_tree_counts_use_nothing_after_the_origin(estimation):
    frame, changed = market(), market()
    changed.loc["2013-01":] *= np.random.default_rng(2).uniform(0.5, 2, (96, frame.shape[1]))
    before, after = (
        run(data, factors=FACTORS, estimation=estimation)["backtest"].set_index(FORECAST_KEY)[
            "value"
        ]
        for data in (frame, changed)
    )
    known = before.index.get_level_values("origin") <= "2012-12"
    pd.testing.assert_series_equal(before[known], after[known], check_exact=True)
    assert not before.equals(after)


def test_a_risk_that_ends_early_moves_its_own_origin():
    frame = market()
    frame.loc["2020-11":, "covariance"] = np.nan
    result = run(frame, backtest=None)
    assert origins_of(result["forecast"]) == {
        "target": str(frame.index[-1]),
        "covariance": "2020-10",
    }
    assert any("covariance stops in 2020-10" in warning for warning in result.warnings)
    frame["ended"] = frame["last_volatility"][:"2020-06"]
    assert run(frame, backtest=None, volatility="market.ended").summary["origin"] == "2020-06"
