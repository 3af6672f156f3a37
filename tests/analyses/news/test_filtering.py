import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

from tailcast.analyses.news.filtering import Filters, Observations
from tailcast.analyses.news.kernels import mixture_quantile
from tailcast.numerics.news_model import STATE_NAMES
from tailcast.numerics.vector_kernels import floored_exp
from testbed.peers.news import PRIORS, enumerate_paths, numpy_log_likelihood
from tests.analyses.news.economy import FIXED, TRUTH, economy, run_news


def prior_draws(count):
    random = np.random.default_rng(0)
    return np.array([prior.rvs(count, random_state=random) for prior in PRIORS])


def observations(quarters):
    frame = economy(quarters, start="1700Q1")
    return Observations.of(frame["growth"].to_numpy(), frame["survey"].to_numpy(), 1e-9)


@pytest.mark.parametrize("oddity", ["none", "missing", "outlier", "narrow"])
def test_the_filter_equals_enumeration(oddity):
    data, draws = observations(7), prior_draws(5)
    if oddity == "missing":
        data.growth[[2, 6]], data.probits[[0, 2, 4]] = np.nan, np.nan
    elif oddity == "outlier":
        data.growth[3] = -60
    elif oddity == "narrow":
        draws[2], draws[8, 1:3], draws[4:7, 3] = 1e-10, 1e-3, 1 - 2e-6
    filtered = Filters(draws).run(data)
    for column, parameters in enumerate(draws.T):
        log_likelihood, states = enumerate_paths(parameters, *data)
        assert filtered.log_likelihood[column] == pytest.approx(log_likelihood, rel=1e-12)
        assert filtered.states[:, column] == pytest.approx(states, abs=1e-11)


def test_fixed_parameters_give_enumeration_through_the_analysis():
    frame = economy(8)
    result = run_news(frame, survey_clip=1e-9, **FIXED)
    log_likelihood, states = enumerate_paths(np.array(list(TRUTH.values())), *observations(8))
    assert result.summary["log_marginal_likelihood"] == pytest.approx(log_likelihood, rel=1e-12)
    last = result["probabilities"].iloc[-1]
    assert last[list(STATE_NAMES)].tolist() == pytest.approx(states, abs=1e-12)
    assert last["bad_news"] == pytest.approx(states[1] + states[3])


def test_a_long_sample_matches_numpy_across_partial_blocks():
    data, draws = observations(2000), prior_draws(150)
    ours = Filters(draws).run(data).log_likelihood
    np.testing.assert_allclose(ours, numpy_log_likelihood(draws, *data), rtol=1e-10)


def test_without_a_survey_it_is_hamiltons_filter():
    frame, p = economy(120), TRUTH
    model = MarkovRegression(frame["growth"].to_numpy(), 2, switching_variance=True)
    theirs = model.filter(
        [p["q11"], 1 - p["q22"], p["mu1"], p["mu2"], p["sigma1"] ** 2, p["sigma2"] ** 2]
    )
    ours = run_news(frame, survey=None, priors=FIXED["priors"])
    assert ours.summary["log_marginal_likelihood"] == pytest.approx(theirs.llf, rel=1e-11)
    expected = theirs.filtered_marginal_probabilities[:, 1]
    np.testing.assert_allclose(ours["probabilities"]["recession"], expected, atol=1e-11)


def test_the_vectorisable_exponential_is_exact_to_rounding():
    points = -np.geomspace(1e-12, 299, 3000)
    errors = np.array([floored_exp(x) for x in points]) / np.exp(points) - 1
    assert (np.abs(errors) < 2e-15).all()
    assert 0 < floored_exp(-np.inf) < 1e-130


@pytest.mark.parametrize("level", [1e-6, 0.05, 0.29, 0.31, 0.5, 0.999])
@pytest.mark.parametrize("guess", [0.0, -1.0, 500.0])
def test_mixture_quantiles_survive_separated_modes_and_poor_guesses(level, guess):
    weights, means, sigmas = np.array([[0.3, 0.7], [-3, 1], [0.2, 0.1]])
    root = optimize.brentq(
        lambda x: weights @ stats.norm.cdf(x, means, sigmas) - level, -9, 9, xtol=1e-14
    )
    assert mixture_quantile(weights, means, sigmas, level, guess) == pytest.approx(root, abs=1e-9)
