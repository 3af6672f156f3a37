import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import tailcast
from tailcast.analyses.news.filtering import Observations
from testbed.paper_data import paper_datasets
from testbed.peers.news import NAMES, PRIORS, Posterior, numpy_log_likelihood
from testbed.reference_data import ROOT
from tests.analyses.news.economy import FIXED, TRUTH, economy, run_news


def final(result, table="parameters"):
    rows = result[table]
    return rows[rows["period"] == rows["period"].iloc[-1]].set_index("parameter")


def observed(frame):
    return Observations.of(frame["growth"].to_numpy(), frame["survey"].to_numpy(), 0.005)


@pytest.fixture(scope="module")
def us_result():
    spec = json.loads((ROOT / "app/tailcast_app/presets/papers/news.json").read_text())["spec"]
    spec = {field: spec[field] for field in ("growth", "survey", "sample")}
    return tailcast.run("news", spec, paper_datasets("gdpc1", "spf"))


def test_two_learned_parameters_match_quadrature():
    """q11 and chi enter the survey equation, which is where conjugate updates would go wrong."""
    frame = economy(80)
    q11, chi = np.meshgrid(np.linspace(0.7, 0.999, 200), np.linspace(0.501, 0.999, 200))
    draws = np.tile(np.array(list(TRUTH.values()))[:, None], q11.size)
    draws[4], draws[6] = q11.ravel(), chi.ravel()
    logs = numpy_log_likelihood(draws, *observed(frame))
    logs += PRIORS[4].logpdf(draws[4]) + PRIORS[6].logpdf(draws[6])
    weights, cell = np.exp(logs - logsumexp(logs)), (0.299 / 199) * (0.498 / 199)

    priors = {name: value for name, value in FIXED["priors"].items() if name != "q11"}
    result = run_news(frame, priors=priors, particles=10_000)
    # About 5,000 effective particles leave an error of 0.015 deviations, and 0.01 in the evidence.
    for name, values in (("q11", draws[4]), ("chi", draws[6])):
        mean, row = weights @ values, final(result).loc[name]
        deviation = np.sqrt(weights @ (values - mean) ** 2)
        assert row["mean"] == pytest.approx(mean, abs=0.06 * deviation)
        assert row["sd"] == pytest.approx(deviation, rel=0.05)
        assert weights[values < row["q05"]].sum() == pytest.approx(0.05, abs=0.02)
    evidence = logsumexp(logs) + np.log(cell)
    assert result.summary["log_marginal_likelihood"] == pytest.approx(evidence, abs=0.04)


def test_all_nine_medians_match_independent_mcmc_on_three_seeds():
    frame = economy(60)
    chains = Posterior(*observed(frame), {}).metropolis(400, 600, np.random.default_rng(0))
    medians, deviations = np.median(chains, axis=(0, 2)), chains.std(axis=(0, 2))
    for seed in range(3):
        ours = final(run_news(frame, particles=4000, seed=seed)).loc[list(NAMES), "q50"]
        assert (np.abs(ours - medians) < 0.25 * deviations).all()


def test_uncertainty_adds_up_to_the_forecast_variance():
    result = run_news(economy(), particles=4000, compare=True)
    table = result["variant_uncertainty"]
    parts = table[[f"{part}_variance" for part in ("shock", "regime", "state", "parameter")]]
    assert (parts >= 0).all(axis=None)
    np.testing.assert_allclose(parts.sum(axis=1), table["variance"])
    last = table.tail(3).set_index("method")
    forecast = result["forecast"].query("measure == 'volatility'").set_index("method")["value"]
    # The forecast comes from 2,000 thinned draws, by a different formula.
    np.testing.assert_allclose(forecast[last.index] ** 2, last["variance"], rtol=0.02)
    ratio = last.loc["news", "q50"] / last.loc["no_survey", "q50"]
    assert result["uncertainty"]["ratio_to_no_survey"].iloc[-1] == ratio


def test_known_parameters_leave_no_parameter_uncertainty():
    result = run_news(economy(), **FIXED)
    assert result["uncertainty"]["parameter_variance"].max() < 1e-20
    states, last = result["states"], result["uncertainty"].iloc[-1]
    spread = states["probability"] @ (states["mean"] - last["mean"]) ** 2
    assert last["state_variance"] == pytest.approx(spread)
    informed = last["shock_variance"] + last["regime_variance"]
    assert informed == pytest.approx(states["probability"] @ states["variance"])


def test_growth_scores_sum_to_the_evidence_without_a_survey():
    scores = run_news(economy(), survey=None, priors=FIXED["priors"])["diagnostics"]
    cumulative = scores["growth_log_score"].cumsum()
    np.testing.assert_allclose(cumulative, scores["log_marginal_likelihood"], rtol=1e-10)


def test_the_stated_monte_carlo_error_is_the_spread_between_seeds():
    runs = [final(run_news(economy(24), seed=seed, particles=1000)) for seed in range(12)]
    actual = np.std([run["mean"] for run in runs], axis=0, ddof=1)
    stated = np.mean([run["mc_error"] for run in runs], axis=0)
    # Nine parameters on twelve seeds pin the mean ratio to about 10%.
    assert 0.7 < (actual / stated).mean() < 1.5


def test_the_evidence_is_within_its_stated_error_of_a_plain_average_over_the_prior():
    """The means' priors overlap, so that cutting them to mu1 > mu2 changes the constant."""
    frame, random = economy(12), np.random.default_rng(0)
    draws = np.array([prior.rvs(400_000, random_state=random) for prior in PRIORS])
    draws[1] = random.normal(0.7, 0.35, draws.shape[1])
    with np.errstate(all="ignore"):
        logs = numpy_log_likelihood(draws[:, draws[0] > draws[1]], *observed(frame))
    logs[np.isnan(logs)] = -np.inf  # The reference underflows on hopeless draws.
    truth, priors = logsumexp(logs) - np.log(len(logs)), {"mu2": {"mean": 0.7, "sd": 0.35}}
    rows = pd.DataFrame(
        run_news(frame, priors=priors, seed=seed)["diagnostics"].iloc[-1] for seed in range(30)
    )
    assert (rows["mc_error"] < 0.2).all()
    scores = (rows["log_marginal_likelihood"] - truth) / rows["mc_error"]
    # The root mean square of 30 standard normals is 1, give or take 0.13.
    assert 0.6 < np.sqrt(np.mean(scores**2)) < 1.4


def test_us_data_give_the_reference_medians(us_result):
    reference = {
        "news": [0.88, -0.27, 0.63, 0.87, 0.90, 0.46, 0.61, -0.13, 0.25],
        "no_survey": [0.76, 0.43, 0.46, 1.16, 0.96, 0.92],
    }
    for method, medians in reference.items():
        rows = final(us_result, "variant_parameters")
        rows = rows[rows["method"] == method]
        # From a separate MCMC prototype, rounded to two decimals.
        assert (np.abs(rows["q50"] - medians) < 0.005 + 0.25 * rows["sd"]).all()


def test_the_late_mode_of_growth_alone_is_not_missed(us_result):
    """In the 1990s the states come to mean calm and volatile; a missed mode loses evidence."""
    last = us_result["diagnostics"].query("method == 'no_survey'").iloc[-1]
    # By importance sampling around long MCMC chains. Our error is about 0.013.
    assert last["log_marginal_likelihood"] == pytest.approx(-214.184, abs=0.05)
