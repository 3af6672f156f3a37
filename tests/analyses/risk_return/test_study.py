from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pydantic import ValidationError

import tailcast
from benchmarks.validation.risk_return.claims import point_estimates
from benchmarks.validation.risk_return.sizes import GROUPING, experiment, permutation_rejections
from tailcast.analyses.risk_return.influence import _significance
from tailcast.analyses.risk_return.refits import refit, strata
from tailcast.analyses.risk_return.shape import bootstrap_tests, dummy_panel, sort_into_groups
from tailcast.analyses.risk_return.spec import Boosting, RiskReturnSpec
from tailcast.analyses.risk_return.system import Observations, fit_system
from tailcast.numerics.execution import random_stream
from tailcast.numerics.monotonicity import compare_means
from testbed.cases.risk_return_processes import market_spec, simulate_market

QUICK = {"trees": 200, "learning_rate": 0.05}
BARE = {"boosting": QUICK, "permutations": 0, "bootstraps": 0, "horizons": [1], "group_sizes": [65]}
EVERYTHING = {
    "covariance": "market.covariance",
    "implied_volatility": "market.vix",
    "factors": {
        "count": 2,
        "series": {name: f"market.{name}" for name in ("rate", "news", "spread")},
    },
    "activity": {"index": "market.rate", "consumption": {"all": "market.consumption"}},
    "permutations": 3,
    "bootstraps": 5,
    "horizons": [1, 2],
    "subsamples": [{"end": "1989-12"}, {"start": "2000-01"}],
    "tree_counts": [50, 200],
}


def market(months=600, shape="flat"):
    generator = np.random.default_rng(1)
    frame = simulate_market(generator, months, shape).frame
    return frame.assign(
        covariance=(frame["spread"].shift() + generator.standard_normal(months + 1))["1985":],
        vix=(400 * frame["last_volatility"])["2002":],
        consumption=np.exp(0.01 * frame["rate"] + 0.002 * np.arange(months + 1)),
    )


def run(frame, **changes):
    return tailcast.run("risk_return", market_spec(**BARE | changes), {"market": frame})


@cache
def everything():
    return run(market(), **EVERYTHING)


@pytest.mark.parametrize(
    ("shape", "verdict"),
    [("increasing", "increasing"), ("hump", "non_monotonic"), ("flat", "cannot_tell")],
)
def test_a_known_relation_is_recovered_and_named(shape, verdict):
    simulated = simulate_market(np.random.default_rng(2), 3000, shape)
    result = run(simulated.frame, bootstraps=19, group_sizes=[400])
    assert result.summary["verdicts"] == {"volatility": verdict}
    order = np.argsort(result["fitted"]["volatility"].to_numpy())
    truth = [part.mean() for part in np.array_split(simulated.premium[order], 7)]
    # The shapes span 2.5 to 4.5 points. The lagged mean takes up some of that, and the highest
    # group's sampling error is 0.3.
    np.testing.assert_allclose(result["groups"]["mean"], truth, atol=0.008)


def test_the_papers_test_rejects_a_flat_relation_and_the_bootstrap_does_not():
    flat = experiment("flat", 480, 150, boosting=QUICK)
    assert (flat.column("wolak_p") <= 0.05).mean() > 0.7
    # 5% and three standard errors.
    assert flat.rejects_increasing.mean() < 0.105


def test_a_relation_that_levels_off_is_not_called_increasing_and_its_bands_cover_it():
    plateau = experiment("plateau", 984, 100, boosting=QUICK)
    # 5% and three standard errors. MR with every step rising passes about a quarter.
    assert plateau.says("increasing").mean() < 0.115
    # The refits' own percentiles cover under 80%.
    assert 0.85 < plateau.covered.mean() < 0.96
    # A band that covers by its width alone says nothing; the plateau rises by 3.7 points.
    assert plateau.widths.mean() < 0.037 / 2


def test_bands_cover_a_peak_that_the_trees_flatten():
    hump = experiment("hump", 984, 60, boosting=QUICK)
    assert (hump.column("truth") - hump.column("means"))[:, 7].mean() > 0.003
    # The refits alone cover 39% at the peak.
    assert hump.covered[:, 6:9].mean(axis=0).min() > 0.8


def test_a_band_is_stretched_toward_what_the_residuals_show():
    frame = market(shape="hump")
    # So few trees leave nearly all of the hump in the residuals.
    result = run(frame, boosting={"trees": 20}, bootstraps=9)
    curve = result["partial_dependence"].query("model == 'mean' and term == 'last_volatility'")
    first, middle = curve.iloc[0], curve.iloc[25]
    assert middle["upper"] - middle["value"] > 0.008 > 0.004 > middle["value"] - middle["lower"]
    assert first["value"] - first["lower"] > 0.008 > 0.004 > first["upper"] - first["value"]


def test_the_finding_says_whether_it_is_about_the_median_or_the_mean():
    for loss, studied in (("absolute", "median return"), ("squared", "expected return")):
        assert f"the {studied} " in run(market(), boosting=QUICK | {"loss": loss}).findings[0]


@pytest.mark.parametrize(
    ("means", "slope"), [([0, 1, 4], 1), ([0, 2, 4, 6, 8, 8, 8], 0), ([0, 3, 6, 7, 8, 10, 12], 1)]
)
def test_thirds_reports_the_weakest_third(means, slope):
    errors = np.random.default_rng(6).normal(0, 0.1, (99, len(means)))
    tests = bootstrap_tests(np.array(means, dtype=float), errors)
    assert tests["thirds"].statistic == pytest.approx(slope)
    assert (tests["thirds"].p_value == 0.01) == (slope > 0)
    assert tests["thirds_decreasing"].p_value == 1


def test_a_lone_predictor_is_significant_only_if_it_predicts():
    frame = market(shape="increasing")
    for column, predicts in (("last_volatility", True), ("news", False)):
        result = run(frame, predictors={"x": f"market.{column}"}, permutations=39)
        mean = result["influence"].iloc[0]
        assert mean["influence"] == 1 and (mean["p_value"] <= 0.05) == predicts


def test_only_the_circular_shuffle_keeps_its_size_under_persistence():
    (_, circular), (_, plain) = (
        permutation_rejections("circular", 0, 30),
        permutation_rejections("plain", 0, 10),
    )
    # 5% and three standard errors.
    assert circular.mean() < 0.17 < plain.mean()
    assert permutation_rejections("circular", 1, 10)[0].mean() >= 0.7


def test_sequential_p_values():
    assert _significance([False] * 195 + [True] * 4) == (5 / 200, 199)
    assert _significance([False, True] * 12) == (0.5, 20)
    assert _significance([]) == (None, 0)


def test_the_papers_covariance_is_that_of_a_regression_on_group_dummies():
    observations = simulate_market(np.random.default_rng(3), 400, "hump").observations
    models = fit_system(observations, Boosting(**QUICK), partial(random_stream, 0))
    groups = sort_into_groups(models, GROUPING)
    fit = sm.OLS(groups.curve, np.eye(6)[groups.group]).fit(cov_type="HAC", cov_kwds={"maxlags": 5})
    steps = np.diff(np.eye(6), axis=0)
    compared = compare_means(dummy_panel(groups), 5, 1, np.random.default_rng(0))
    np.testing.assert_allclose(compared.differences, steps @ fit.params, atol=1e-14)
    np.testing.assert_allclose(compared.covariance, steps @ fit.cov_params() @ steps.T, atol=1e-16)


def test_a_resample_keeps_each_models_size_and_true_lags():
    plain = simulate_market(np.random.default_rng(4), 300, "flat").observations
    implied = np.where(np.arange(300) < 230, np.nan, plain.moments["mean"].regressors[:, 0])
    observations = Observations(plain.periods, plain.moments, implied)
    spec = RiskReturnSpec.model_validate(market_spec(**BARE))
    models = fit_system(observations, spec.boosting, partial(random_stream, 0))
    again = refit(spec, observations, strata(models, 300), 0)
    assert [len(model.rows) for model in again.values()] == [300, 300, 299, 69]
    relation = again["mean_on_volatility"]
    assert len(set(relation.rows)) < 250
    np.testing.assert_array_equal(
        relation.data.regressors[:, 2], again["mean"].fitted[relation.rows - 1]
    )


def test_longer_horizons_compound_without_overlap():
    monthly = simulate_market(np.random.default_rng(5), 100, "flat").observations
    quarterly = monthly.over(3)
    returns, volatility = (monthly.moments[name].outcome[-3:] for name in ("mean", "volatility"))
    assert len(quarterly.periods) == 33
    assert quarterly.moments["mean"].outcome[-1] == pytest.approx(np.prod(1 + returns) - 1)
    assert quarterly.moments["volatility"].outcome[-1] == pytest.approx(np.hypot.reduce(volatility))
    np.testing.assert_array_equal(
        quarterly.moments["mean"].regressors[-1], monthly.moments["mean"].regressors[-3]
    )


def test_every_model_has_its_own_span_and_shares_that_sum_to_one():
    result = everything()
    rows = result["partial_dependence"].groupby(["model", "term"])["n"].sum().groupby("model")
    assert (
        rows.min().to_dict()
        == rows.max().to_dict()
        == {
            "mean": 600,
            "volatility": 600,
            "covariance": 431,
            "mean_on_volatility": 599,
            "mean_on_covariance": 430,
            "mean_on_both": 430,
            "mean_on_implied_volatility": 226,
        }
    )
    shares = result["influence"].groupby("model")[["influence", "error_reduction"]].sum()
    np.testing.assert_allclose(shares, 1)
    assert result["fitted"]["covariance"].count() == 431
    assert (result["partial_dependence"].eval("lower <= upper")).all()
    assert any("revised history" in warning for warning in result.warnings)


def test_the_design_has_every_predictor_before_the_covariance_begins():
    design = everything()["design"]
    np.testing.assert_array_equal(design["news"], market()["news"][:-1])
    assert design["lag_covariance"].count() == 431


def test_a_risk_gets_its_own_lag_only_if_it_lacks_it():
    terms = everything()["influence"].groupby("model")["term"].agg(set)
    assert "lag_volatility" not in terms["volatility"] and "lag_covariance" in terms["covariance"]
    for given, added in [("market.last_volatility ** 2", False), ("market.news", True)]:
        influence = run(market(), predictors={"x": given})["influence"]
        assert ("lag_volatility" in set(influence.query("model == 'volatility'")["term"])) == added


def test_the_linear_model_can_be_rebuilt_from_the_fitted_table():
    fitted = everything()["fitted"][["mean", "volatility", "covariance"]]
    rows = fitted.join(fitted.shift().add_prefix("lag_")).dropna().assign(const=1.0)
    linear = everything()["linear"].query("model == 'mean_on_both'")
    fit = sm.OLS(rows["mean"], rows[linear["term"]]).fit(cov_type="HAC", cov_kwds={"maxlags": 5})
    np.testing.assert_allclose(linear["estimate"], fit.params)
    np.testing.assert_allclose(linear["std_error"], fit.bse)


def test_robustness_rounds_equal_the_study_run_that_way():
    result = everything()
    same_count = result["tree_count_influence"].query("trees == 200")
    np.testing.assert_array_equal(same_count["influence"], result["influence"]["influence"])
    later = run(market(), subsamples=[{"start": "2000-01"}])["subsample_influence"]
    alone = run(market(), sample={"start": "2000-01"})["influence"]
    pd.testing.assert_frame_equal(later.drop(columns=["start", "end"]), alone)
    early = result["subsample_influence"].query("end == '1989-12'")
    assert set(early["model"]) == {"mean", "volatility", "mean_on_volatility"}


def test_activity_correlations():
    activity = everything()["activity"]
    np.testing.assert_allclose(activity["correlation"], 1)
    assert list(activity["n"]) == [600, 598, 595, 589]
    frame = market()
    expected = frame["rate"].rolling(3).mean().corr(frame["rate"].diff(3))
    assert activity["level_correlation"][1] == pytest.approx(expected)


def test_units_change_no_share_test_or_verdict():
    frame = market()
    scaled = frame.assign(**{name: frame[name] * 100 for name in frame if name != "consumption"})
    result = run(scaled, **EVERYTHING, unit="percent")
    for name in ("influence", "joint_influence", "verdicts"):
        pd.testing.assert_frame_equal(result[name], everything()[name], rtol=1e-6)
    curves = result["partial_dependence"], everything()["partial_dependence"]
    np.testing.assert_allclose(curves[0]["upper"], 100 * curves[1]["upper"], rtol=1e-6)


def test_progress_is_steady_and_raising_from_it_stops_the_study():
    spec, seen = market_spec(**BARE | {"permutations": 30, "bootstraps": 30}), []
    tailcast.run("risk_return", spec, {"market": market()}, progress=seen.append)
    assert np.diff(seen).min() > -1e-9 and len(seen) > 200

    def stop_halfway(done):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tailcast.run("risk_return", spec, {"market": market()}, progress=stop_halfway, threads=2)


def test_the_shortest_sample_runs_and_says_what_it_cannot_test():
    result = run(market(61).drop(columns="vix"), bootstraps=9, permutations=2, horizons=[1, 3])
    assert result["verdicts"].empty and result.summary["verdicts"] == {}
    assert sum("too few rows" in warning for warning in result.warnings) == 2
    assert any("With 9 bootstraps" in warning for warning in result.warnings)


def test_a_single_tree_runs():
    result = run(market(), boosting={"trees": 1}, bootstraps=19, permutations=2)
    assert result["monotonicity"]["p_value"].between(0, 1).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"volatility": "market.last_volatility * sqrt(12)"}, "not annualised"),
        ({"volatility": "market.last_volatility ** 2"}, "not a variance"),
        ({"volatility": "market.last_return"}, "volatility is negative"),
        ({"volatility": 'quarterly(market.last_volatility, "mean")'}, "volatility is quarterly"),
        ({"target": "market.consumption"}, "looks like a price"),
        ({"sample": {"start": "2018-01"}}, "needs at least 61"),
        ({"sample": {"end": "1986-12"}, "covariance": "market.covariance"}, "covariance has 23"),
        ({"sample": {"end": "1999-12"}, "implied_volatility": "market.vix"}, "implied_volatility"),
        ({"subsamples": [{"start": "2019-01"}]}, r"subsamples\.0 holds 24"),
        ({"boosting": {"min_leaf": 200}}, "needs at least 1201"),
        ({"block_length": 300}, "block_length"),
        ({"block_length": 60, "subsamples": [{"start": "2011-01"}]}, r"119 rows .* subsamples\.0"),
        ({"block_length": 100, "implied_volatility": "market.vix"}, "block_length .* 226 rows"),
        ({"target": "1e6 * market.last_return", "horizons": [2]}, "too large for decimals"),
        ({"activity": {"index": "market.rate", "consumption": {"c": "market.news"}}}, "its level"),
    ],
)
def test_what_cannot_work_is_refused(changes, message):
    with pytest.raises(tailcast.InputError, match=message):
        run(market(), **changes)


@pytest.mark.parametrize("predictors", [{}, {"lag_volatility": "market.news"}])
def test_predictors_are_needed_and_may_not_take_a_built_in_name(predictors):
    with pytest.raises(ValidationError, match="predictors"):
        run(market(), predictors=predictors)


def test_the_papers_figures_lie_near_those_of_lightgbm_and_gbm():
    results = list(point_estimates(seeds=5))
    influence = 100 * results[0]["influence"].set_index(["model", "term"])["influence"]
    references = {
        ("mean", "ep"): (16.8, 17.3),
        ("mean", "infl"): (15.6, 17.2),
        ("volatility", "vol"): (62, 66),
        ("mean_on_volatility", "volatility"): (8, 8),
        ("mean_on_volatility", "lag_volatility"): (9, 9),
        ("mean_on_volatility", "lag_mean"): (83, 83),
    }
    for key, (low, high) in references.items():
        # The references are one seed each, and LightGBM's own seeds differ by up to 2.5 points.
        assert low - 1.5 < influence[key] < high + 1.5, key
    # One seed's t has a standard deviation of about 0.15.
    t_statistics = [result["linear"]["t_statistic"][1] for result in results]
    assert np.mean(t_statistics) == pytest.approx(2.1, abs=0.15)
