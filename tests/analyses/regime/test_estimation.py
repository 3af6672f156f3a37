"""Estimates, errors and tests against known answers and other packages."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from scipy.special import log_expit

import tailcast
from tailcast.analyses.regime.coefficients import coefficient_rows
from tailcast.analyses.regime.forecaster import parameters_of
from tailcast.analyses.regime.hypotheses import resimulate
from tailcast.forecasting.forecaster import Window
from testbed.cases.regime_processes import Truth, simulate, true_coefficients
from testbed.cases.regime_specs import (
    LIKE_STATSMODELS,
    PLAIN,
    SIMULATED,
    by_term,
    forecasters,
    paper_data,
    paper_spec,
    run,
    whole_fit,
)
from testbed.peers.markov_regression import peer_model, peer_parameters


def row_of(result, test, term="all", series="target"):
    return result["tests"].set_index(["series", "test", "term"]).loc[series, test, term]


@pytest.mark.parametrize(
    ("truth", "fields"),
    [
        (Truth(), {}),
        (Truth(link="logit", stay=((2.8, -0.5), (1.8, 0.5))), {"link": "logit"}),
        (Truth(degrees=6), {"errors": "t"}),
        (Truth(stay=((1.4, -0.3), (1.4, 0.3))), {"shared_intercept": True}),
    ],
)
def test_parameters_are_recovered(truth, fields):
    frame = simulate(truth, 4000, np.random.default_rng(2))
    table = run(frame, starts=4, **fields)["coefficients"]
    misses = (by_term(table) - true_coefficients(truth)) / by_term(table, "std_error")
    # Of about 50 standard normal misses in all, none should pass 3.5.
    assert (misses.abs() < 3.5).all()
    assert by_term(table, "std_error")[:, "volatility", "sigma"].max() < 0.005


def test_optimum_and_errors_match_statsmodels(frame):
    # Percent keeps the variances well above the step of statsmodels' numerical derivatives.
    spec = SIMULATED | LIKE_STATSMODELS | {"target": "100 * sim.r"}
    result = tailcast.run("regime", spec, {"sim": frame})
    (forecaster,) = forecasters(spec, {"sim": frame})
    model = peer_model(forecaster.problem(Window(0, 600)))
    at_ours = peer_parameters(model, parameters_of(result.fits[0].state))
    assert np.abs(model.score(at_ours)).max() < 1e-4
    for cov_type, column in (("robust", "std_error"), ("approx", "classical_std_error")):
        theirs = model.smooth(at_ours, cov_type=cov_type)
        ours = by_term(result["coefficients"], column)
        for k, regime in enumerate(("low_vol", "high_vol")):
            for equation, block in (("mean", "exog"), ("transition", "regime_transition")):
                expected = theirs.bse[model.parameters[k, block]]
                np.testing.assert_allclose(ours[regime, equation], expected, rtol=1e-4)
    fit = result["fits"].iloc[0]
    expected = theirs.llf, theirs.aic, theirs.bic, theirs.hqic
    assert (fit.log_likelihood, fit.aic, fit.bic, fit.hqic) == pytest.approx(expected, abs=1e-8)


def test_shared_intercept_holds_in_the_drivers_own_units(frame):
    result = run(frame, shared_intercept=True, transition={"z": "3 * sim.z + 2"})
    low, high = by_term(result["coefficients"])[:, "transition", "const"]
    assert low == pytest.approx(high, abs=1e-10)
    assert result["fits"].parameters.item() == 11


def test_one_regime_is_least_squares_and_bic_finds_two(frame):
    selection = run(frame, regimes=3)["selection"].set_index("regimes")
    ols = sm.OLS(frame.r.to_numpy()[1:], sm.add_constant(frame[["x1", "x2"]].to_numpy()[:-1])).fit()
    assert selection.log_likelihood[1] == pytest.approx(ols.llf, abs=1e-8)
    assert selection.log_likelihood.is_monotonic_increasing
    assert selection.bic.idxmin() == 2


def test_observed_states_give_each_states_least_squares(frame):
    result = run(frame, observed_states="1 - sim.state", **PLAIN)
    estimates, errors = (by_term(result["coefficients"], c) for c in ("estimate", "std_error"))
    known = sm.add_constant(frame[["x1", "x2"]].to_numpy()[:-1])
    for state, regime in enumerate(("low_vol", "high_vol")):
        rows = frame.state.to_numpy()[1:] == state
        ols = sm.OLS(frame.r.to_numpy()[1:][rows], known[rows]).fit(cov_type="HC0")
        np.testing.assert_allclose(estimates[regime, "mean"], ols.params, atol=1e-10)
        np.testing.assert_allclose(errors[regime, "mean"], ols.bse, rtol=1e-6)
    assert result["regimes"].observed_state.tolist() == [1, 0]
    smoothed = result["probabilities"].query("regime == 'high_vol'").smoothed
    np.testing.assert_allclose(smoothed, frame.state[1:], atol=1e-12)


def test_a_driver_that_sorts_a_short_sample_perfectly_is_shrunk(frame):
    frame = frame.iloc[-151:].assign(state=lambda rows: 1.0 * (rows.z.shift() > 0))
    result = run(frame, observed_states="sim.state", link="logit", predictors={})
    states, z = frame.state.to_numpy()[1:].astype(int), frame.z.to_numpy()[:-1]
    standard = (z - z.mean()) / z.std()

    def loss(theta):
        staying = theta[:2, None] + theta[2:, None] * standard
        signs = np.where(states[1:] == states[:-1], 1, -1)
        moves = log_expit(signs * staying[states[:-1], np.arange(1, len(z))]).sum()
        leaving = log_expit(-staying[:, 0])
        start = leaving[1 - states[0]] - np.logaddexp(*leaving)
        from_centre = (theta - [2.5, 2.5, 0, 0]) / [1.25, 1.25, 1, 1]
        return 0.5 * (from_centre**2).sum() - moves - start

    expected = optimize.minimize(loss, np.zeros(4)).x[2:] / z.std()
    slopes = by_term(result["coefficients"])[:, "transition", "z"]
    by_state = result["regimes"].sort_values("observed_state").regime
    # SciPy's search, on numerical gradients, stops about this far from the optimum.
    np.testing.assert_allclose(slopes[by_state], expected, rtol=1e-4)
    assert result["fits"].slopes_shrunk.item()
    assert any("the prior shrinks a slope" in warning for warning in result.warnings)
    assert not run(frame, transition={})["fits"].slopes_shrunk.item()


def test_the_prior_on_means_and_volatilities_is_as_documented(frame):
    frame = frame.iloc[-121:]
    result = run(frame, observed_states="sim.state", predictors={"x1": "sim.x1"})
    r, x1, states = frame.r.to_numpy()[1:], frame.x1.to_numpy()[:-1], frame.state[1:].astype(int)
    y, x = stats.zscore(r), stats.zscore(x1)
    usual = 1.25 * np.abs(sm.OLS(y, x).fit().resid).mean()

    def loss(theta):
        const, slope, sigma = theta[:2], theta[2:4], np.exp(theta[4:])
        fit = stats.norm.logpdf(y, const[states] + slope[states] * x, sigma[states]).sum()
        gaps = np.r_[np.diff(const) / 0.75, np.diff(slope) / 0.4, usual / sigma]
        return 0.5 * (gaps**2).sum() - fit

    expected, ours = optimize.minimize(loss, np.zeros(6)).x, by_term(result["coefficients"])
    slopes, sigmas = expected[2:4] * r.std() / x1.std(), np.exp(expected[4:]) * r.std()
    np.testing.assert_allclose(ours[:, "mean", "x1"][::-1], slopes, rtol=1e-4)
    np.testing.assert_allclose(ours[:, "volatility", "sigma"][::-1], sigmas, rtol=1e-4)


def test_a_move_that_was_never_seen_is_unlikely_and_not_impossible(frame):
    frame["r"] = np.random.default_rng(0).normal(0, np.where(frame.index.year < 2010, 0.02, 0.08))
    weak, plain = (run(frame, predictors={}, transition={}, prior=p) for p in ("weak", "none"))
    assert 0.002 < 1 - weak["regimes"].stay_probability[1] < 0.02
    assert not weak["coefficients"].at_bound.any()
    assert weak["regimes"].duration[1] < plain["regimes"].duration[1]


def test_intervals_from_twenty_years_cover_near_their_level():
    true, hits = true_coefficients(Truth()).to_dict(), []
    for sample in range(60):
        frame = simulate(Truth(), 240, np.random.default_rng([6, sample]))
        (forecaster,) = forecasters(SIMULATED | {"starts": 4}, {"sim": frame})
        rows = coefficient_rows(whole_fit(forecaster))
        hits.append([abs(row.estimate - true[row[1:4]]) < 1.96 * row.std_error for row in rows])
    assert np.mean(hits) > 0.93
    # Four standard errors below 95%.
    assert np.mean(hits, axis=0).min() > 0.83


def test_joint_model_with_known_states_is_each_legs_least_squares(frame):
    spread = {"long": "target", "short": "sim.hedge"}
    result = run(frame, observed_states="sim.state", spread=spread, **PLAIN)
    estimates = by_term(result["coefficients"].query("series == 'spread'"))["high_vol"]
    rows = frame.state.to_numpy()[1:] == 1
    known = sm.add_constant(frame[["x1", "x2"]].to_numpy()[:-1])[rows]
    long, short = (sm.OLS(frame[leg].to_numpy()[1:][rows], known).fit() for leg in ("r", "hedge"))
    for side, ols in (("long", long), ("short", short)):
        np.testing.assert_allclose(estimates[f"{side}_mean"], ols.params, atol=1e-10)
        assert estimates[f"{side}_volatility", "sigma"] == pytest.approx(ols.resid.std())
    assert estimates["legs", "correlation"] == pytest.approx(
        np.corrcoef(long.resid, short.resid)[0, 1]
    )
    assert estimates["volatility", "sigma"] == pytest.approx((long.resid - short.resid).std())


def test_asymmetry_is_found_only_where_the_legs_change_differently():
    frame = simulate(Truth(), 2000, np.random.default_rng(3))
    # The hedge's slope on x1 changes across regimes exactly as the return's does.
    frame["hedge"] += (-0.015 * frame.state * frame.x1.shift()).fillna(0)
    result = run(frame, spread={"long": "target", "short": "sim.hedge"}, starts=4)
    assert row_of(result, "asymmetry", "x1", "spread").verdict == "cannot_tell"
    assert row_of(result, "asymmetry", "x2", "spread").p_value < 1e-3
    assert row_of(result, "asymmetry", "all", "spread").verdict == "rejected"


def test_likelihood_ratios_match_statsmodels_restricted_models(frame):
    frame = frame * 100
    result = run(frame, link="logit", transition={"z": "sim.z / 100"}, **PLAIN)
    y, x, z = frame.r.to_numpy()[1:], frame[["x1", "x2"]].to_numpy()[:-1], frame.z.to_numpy()[:-1]
    nulls = {
        "equal_slopes": {"switching_exog": False, "exog_tvtp": sm.add_constant(z / 100)},
        "constant_transitions": {},
    }
    for test, options in nulls.items():
        model = sm.tsa.MarkovRegression(y, 2, exog=x / 100, switching_variance=True, **options)
        restricted = model.fit(cov_type="none", maxiter=500)
        statistic = 2 * (result["fits"].log_likelihood.item() - restricted.llf)
        row = row_of(result, test)
        # statsmodels stops about this far short of its optimum.
        assert row.statistic == pytest.approx(statistic, abs=1e-3)
        assert row.p_value == pytest.approx(stats.chi2(2).sf(row.statistic))


def test_bootstrap_agrees_with_the_asymptotic_test_in_a_long_sample():
    frame = simulate(Truth(slopes=((0.005, 0.0),) * 2), 800, np.random.default_rng(4))
    row = row_of(run(frame, bootstraps=99, starts=2, transition={}), "equal_slopes")
    # Three standard errors of a share of 99 draws.
    assert row.bootstrap_p == pytest.approx(row.p_value, abs=0.15)
    assert row.score_p == pytest.approx(row.p_value, abs=0.1)


def test_bootstrap_samples_come_from_the_fitted_model():
    frame = simulate(Truth(degrees=6), 4000, np.random.default_rng(5))
    spec = SIMULATED | {
        "errors": "t",
        "starts": 2,
        "spread": {"long": "target", "short": "sim.hedge"},
    }
    joint, window = forecasters(spec, {"sim": frame})[-1], Window(0, 4000)
    fitted = parameters_of(joint.fit(window).state)
    drawn = resimulate(joint.problem(window), fitted, np.random.default_rng(0)).targets
    frame.loc[frame.index[1:], ["r", "hedge"]] = np.column_stack([drawn.sum(axis=0), drawn[1]])
    again = parameters_of(forecasters(spec, {"sim": frame})[-1].fit(window).state)
    # About three standard errors at this length.
    for block, tolerance in zip(fitted._fields, (0.008, 0.1, 0.1, 0.25, 0.6), strict=True):
        np.testing.assert_allclose(getattr(again, block), getattr(fitted, block), atol=tolerance)


def test_momentum_deciles_reach_the_known_optima():
    spec = paper_spec() | LIKE_STATSMODELS
    spec["targets"] = {name: spec["targets"][name] for name in ("loser", "p4", "winner")}
    result = tailcast.run("regime", spec, paper_data())
    values = result["fits"].set_index("series").log_likelihood
    assert values[["loser", "winner"]].tolist() == pytest.approx([730.76, 873.39], abs=0.005)
    assert values["p4"] >= 1057.68
    loser = result["regimes"].query("series == 'loser'")
    assert loser.volatility.tolist() == pytest.approx([0.0525, 0.138], abs=0.0005)
    cycle = result["cycle"].query("series == 'spread' and model == 'separate'").set_index("phase")
    expected = cycle.expected[["recession", "expansion"]].tolist()
    assert expected == pytest.approx([0.0003, 0.0118], abs=0.00005)
