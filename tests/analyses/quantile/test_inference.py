import numpy as np
import pytest
from scipy import stats

from tailcast.analyses.quantile.inference import chance_of_exceeding, gradient, level_fits
from tailcast.analyses.quantile.kernels import profile_at
from tailcast.analyses.quantile.model import quantile_model
from tailcast.analyses.quantile.score_kernels import normal_scores, rank_scores
from tailcast.analyses.quantile.significance import score_p_values
from tailcast.core.specs import Sample
from tailcast.forecasting.forecaster import Window
from tailcast.forecasting.series import Series
from tailcast.numerics.regression import regress
from testbed.cases.quantile_processes import Process, monthly, simulated_coefficients
from testbed.peers.quantreg import has_quantreg, run_quantreg

LEVELS, SAMPLES = (0.05, 0.5), 400
IDENTIFIED = Process(0.7, 0.2, 0.0, 0.6, 0.5)


def rejections(table, term, column="p_value"):
    own = table[table["term"] == term]
    return (own[column] <= 0.05).groupby(own["level"]).mean()


def test_the_gradient_is_the_paths_derivative():
    returns, predictor, *_ = (path[0] for path in IDENTIFIED.simulate(1, 400, seed=0))
    model = quantile_model(
        "x", Series(monthly(returns)), {"x": monthly(predictor)}, Sample(), (0.1,)
    )
    state = model.fit(Window(0, 399)).state
    (fit,) = level_fits(model, state)
    for column, step in enumerate(1e-7 * np.eye(4)):
        moved = {
            "coefficients": state["coefficients"] + step[:3],
            "persistence": state["persistence"] + step[3],
        }
        slope = (model.path(state | moved, 0, np.arange(399))[:, 0] - fit.fitted) / 1e-7
        assert gradient(fit)[:, column] == pytest.approx(slope, rel=1e-4, abs=1e-5)


def test_the_chance_of_exceeding_has_its_closed_forms():
    same = chance_of_exceeding(np.full(5, 1.96), np.ones(4))
    assert same == pytest.approx(stats.norm.sf(1.96), rel=1e-4)
    pair = stats.multivariate_normal(cov=[[1, 0.8], [0.8, 1]])
    exact = 1 - pair.cdf([2.0, 2.4])
    assert chance_of_exceeding(np.array([2.0, 2.4]), np.array([0.8])) == pytest.approx(exact, 1e-3)


@pytest.mark.skipif(not has_quantreg(), reason="R's quantreg is not installed")
def test_the_static_rank_score_is_quantregs():
    regressors, target = np.split(np.random.default_rng(0).standard_normal((301, 3)), [2], axis=1)
    script = 'rq.test.rank(cbind(1, x[, 1]), x[, 2, drop = FALSE], y, score = "tau", tau = 0.1)$Tn'
    columns, grid = np.array([np.ones(301), *regressors.T], order="C"), np.zeros(1)
    _, duals = profile_at(columns[:2], target[:, 0].copy(), 0.1, 0.0, grid)
    scores, *_ = rank_scores(columns, duals, grid)
    assert scores**2 / 0.09 == pytest.approx(run_quantreg(script, regressors, target), rel=1e-6)


# With 400 samples a true 5% rate is under 8.3% at three standard errors.
def test_tests_hold_their_size_where_the_t_test_does_not():
    table = simulated_coefficients(Process(), LEVELS, SAMPLES)
    for term in ("x", "abs_return", "lag_quantile"):
        assert rejections(table, term).max() <= 0.08
    assert rejections(table, "lag_quantile", "wald_p").min() > 0.15


@pytest.mark.parametrize("dynamics", ["symmetric", "none"])
def test_a_valuation_ratio_is_not_significant_by_feedback(dynamics):
    process = Process(predictor_persistence=0.99, feedback=-0.95, predictor_mean=-10)
    table = simulated_coefficients(process, LEVELS, SAMPLES, dynamics=dynamics)
    assert rejections(table, "x").max() <= 0.08
    assert rejections(table, "const")[0.5] <= 0.08


def test_the_saddlepoint_gives_the_tail_of_a_spiky_score():
    rng = np.random.default_rng(0)
    weights = 0.8 ** np.arange(200.0)
    weights = (weights - weights.mean()) / weights.std() / np.sqrt(200)
    simulated = (0.05 - (rng.random((50_000, 200), dtype=np.float32) < 0.05)) @ weights
    scores = np.quantile(simulated, [0.005, 0.025, 0.975])
    normal = normal_scores(scores, np.tile(weights, (3, 1)), 0.05)
    right = stats.norm.ppf([0.005, 0.025, 0.975])
    # It is an approximation: it must at least halve the error of taking the score as normal.
    assert (np.abs(normal - right) < np.abs(scores / np.sqrt(0.05 * 0.95) - right) / 2).all()
    assert normal[0] == pytest.approx(right[0], abs=0.1)


def test_one_breach_beside_a_spike_is_not_overwhelming_evidence():
    table = simulated_coefficients(Process(predictor_skew=3), (0.05, 0.1), SAMPLES, dynamics="none")
    # Bonferroni's test reads p-values this small. 2% of 800 is six standard errors above 0.5%.
    assert (table.query("term == 'x'")["p_value"] <= 0.005).mean() <= 0.02


@pytest.mark.parametrize("case", ["valuation ratio", "unit root", "variance", "autocorrelation"])
def test_least_squares_holds_its_size_where_the_plain_t_test_does_not(case):
    process = {
        "valuation ratio": Process(predictor_persistence=0.99, feedback=-0.95, predictor_mean=-10),
        "unit root": Process(predictor_persistence=0.9999, feedback=-0.95),
        "variance": Process(0.8, 0.17),
        "autocorrelation": Process(predictor_persistence=0.95),
    }[case]
    returns, predictors, *_ = process.simulate(1000, 433, seed=0)
    if case == "variance":
        predictors = returns**2
    if case == "autocorrelation":
        returns = returns + 0.3 * np.roll(returns, 1, axis=1)
    fits = [regress(r[1:], x[:-1, None]) for r, x in zip(returns, predictors, strict=True)]
    assert (np.array([[*score_p_values(fit)] for fit in fits]) <= 0.05).mean(axis=0).max() <= 0.08
    assert np.mean([fit.p_values("ols")[1] <= 0.05 for fit in fits]) > 0.08


def test_least_squares_finds_a_real_slope():
    returns, predictor, *_ = Process(location_on_predictor=0.3).simulate(1, 433, seed=0)
    _, slope_p = score_p_values(regress(returns[0, 1:], predictor[0, :-1, None]))
    assert slope_p < 1e-4


def test_identified_slopes_are_found_and_covered():
    table = simulated_coefficients(IDENTIFIED, LEVELS, SAMPLES).query("term != 'const'")
    assert rejections(table, "x").min() > 0.9
    covered = table["truth"].between(table["lower"], table["upper"])
    assert covered.groupby([table["level"], table["term"]]).mean().between(0.9, 0.98).all()
