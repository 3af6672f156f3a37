"""Each statistic against another package, a closed form or a simulation with a known answer."""

from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from benchmarks.validation.encompassing import sizes
from tailcast.analyses.encompassing import confidence_set, kernels
from tailcast.analyses.encompassing.combination import identified_terms
from tailcast.analyses.encompassing.encompass import quantile_weights
from tailcast.analyses.encompassing.fluctuation import fluctuation_test
from tailcast.analyses.encompassing.gmm import fit_gmm
from tailcast.analyses.encompassing.hit_test import hit_covariance, hit_tests
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.loss_tests import diebold_mariano
from tailcast.forecasting.measures import Output
from testbed.peers.giacomini_komunjer import iterated_gmm
from tests.analyses.encompassing.contest_data import market, outside, pair, run


def test_quantile_weights_agree_with_statsmodels():
    contest = pair(market(4000))
    terms = identified_terms(contest)
    ours = quantile_weights(contest, terms)
    theirs = sm.QuantReg(contest.outcomes, terms.columns).fit(0.05, p_tol=1e-10, max_iter=5000)
    # statsmodels reweights towards the vertex, and uses another kernel and a common density.
    np.testing.assert_allclose(ours.estimates, theirs.params, atol=1e-5)
    np.testing.assert_allclose(ours.std_errors, theirs.bse, rtol=0.3)


def test_gmm_agrees_with_minpack():
    contest = pair(market(4000))
    terms, scale = identified_terms(contest), 0.25 * contest.outcomes.std()
    start = quantile_weights(contest, terms).estimates
    ours = fit_gmm(contest, terms, start, 0.25)
    instruments = np.column_stack([terms.columns, *contest.instruments])
    theirs = iterated_gmm(contest.outcomes - scale, terms.columns, instruments, 0.05, scale, start)
    errors = np.sqrt(np.diag(theirs.covariance))
    # Both stop within a hundredth of a standard error, and the Jacobian jumps at each kink.
    assert ours.converged
    assert np.all(np.abs(ours.weights - theirs.weights) < 0.05 * errors)
    np.testing.assert_allclose(np.sqrt(np.diag(ours.covariance)), errors, rtol=0.05)
    assert ours.candidate_encompasses_p == pytest.approx(theirs.p_value((1, 0)), abs=0.03)


def test_the_hit_statistic_is_the_hits_explained_sum_of_squares():
    contest = pair(market(4010))
    terms = identified_terms(contest)
    for tested, forecast in zip(
        hit_tests(contest, terms, Draws(0, 199)),
        (contest.forecast, contest.benchmark),
        strict=True,
    ):
        ranks = stats.rankdata(contest.outcomes - forecast)
        hits = np.clip(0.05 * len(contest) - (ranks - 1), 0, 1)
        statistic = sm.OLS(hits, terms.columns).fit().ess / (0.05 * 0.95)
        assert tested.statistic == pytest.approx(statistic, rel=1e-9)
        assert tested.p_value == pytest.approx(stats.chi2.sf(statistic, 2), rel=1e-6)


def test_two_constant_forecasts_get_the_binomial_test():
    data = market().assign(high=-0.05, low=-0.07)
    contest = pair(data, "high", "low")
    tested, _ = hit_tests(contest, identified_terms(contest), Draws(0, 19_999))
    counts, seen = np.arange(433), (data["r"] < -0.05).sum()
    exact = stats.binom.pmf(counts, 432, 0.05)[abs(counts - 21.6) >= abs(seen - 21.6)].sum()
    # Three Monte Carlo standard errors, at most.
    assert tested.p_value == pytest.approx(exact, abs=3 * np.sqrt(0.25 / 19_999))


def test_overlapping_hits_have_the_stated_covariance():
    multipliers = np.column_stack([np.ones(60), np.linspace(0, 1, 60)])
    simulated = Draws(0, 19_999).breaches(60, 0.1, 6) @ multipliers
    # A variance from 20,000 skewed draws has a standard error of about 1.5%.
    np.testing.assert_allclose(np.cov(simulated.T), hit_covariance(multipliers, 0.1, 6), rtol=0.05)


def test_mean_tests_are_t_tests():
    data = market()
    spec = outside("d.mean", "d.noisy_mean", None)
    found = run(spec, data)
    own, theirs = data["r"] - data["mean"], data["r"] - data["noisy_mean"]
    test, comparison = found["tests"].iloc[0], found["comparisons"].iloc[0]
    for name, first, second in (("candidate", own, theirs), ("benchmark", theirs, own)):
        expected = stats.ttest_1samp(first * (first - second), 0, alternative="greater")
        assert test[f"{name}_encompasses_p"] == pytest.approx(expected.pvalue)
    expected = stats.ttest_1samp(theirs**2 - own**2, 0)
    assert comparison["diebold_mariano"] == pytest.approx(expected.statistic)
    assert comparison["diebold_mariano_asymptotic_p"] == pytest.approx(expected.pvalue)

    adjusted = theirs**2 - (own**2 - (own - theirs) ** 2)
    clark_west = stats.norm.sf(adjusted.mean() / adjusted.std(ddof=0) * np.sqrt(432))
    nested = run(spec | {"nested": True}, data)["tests"].iloc[0]
    assert (test["test"], nested["test"]) == ("harvey_leybourne_newbold", "clark_west")
    assert nested["benchmark_encompasses_p"] == pytest.approx(clark_west, rel=1e-6, abs=0)

    fit = sm.OLS(theirs.to_numpy(), (theirs - own).to_numpy()).fit(cov_type="HC0")
    np.testing.assert_allclose(found["weights"]["estimate"], [fit.params[0], 1 - fit.params[0]])
    np.testing.assert_allclose(found["weights"]["std_error"], fit.bse[0])


def test_flipping_signs_agrees_with_counting_every_pattern():
    gains = np.random.default_rng(1).normal(0.15, 1, 120)
    sums = gains.reshape(12, 10).sum(axis=1)
    every = np.abs(np.array(list(product((-1, 1), repeat=12))) @ sums)
    exact = np.mean(every >= abs(sums.sum()) - 1e-9)
    # A gap that lasts gives the longest blocks allowed, a twelfth of the sample. One so small
    # widens nothing.
    test = diebold_mariano(gains, np.arange(120) / 1e5, gains, Output("mean"), Draws(0, 19_999))
    assert test.p_value == pytest.approx(exact, abs=0.011)


def test_window_sums_agree_with_convolution():
    gains, blocks = np.random.default_rng(2).standard_normal(50), np.arange(50) // 5
    signs = Draws(0, 7).signs(10)
    expected = [np.abs(np.convolve(gains * s[blocks], np.ones(15), "valid")).max() for s in signs.T]
    np.testing.assert_allclose(kernels.largest_window_sums(gains, blocks, signs, 15), expected)


@pytest.mark.parametrize(("share", "published"), [(0.1, 3.393), (0.3, 3.012), (0.8, 2.433)])
def test_simulated_critical_values_approach_the_published(share, published):
    gains = np.random.default_rng(4).standard_normal(5000)
    test = fluctuation_test(gains, share, 1, 1, Draws(0, 1999))
    assert test.published_critical_value == pytest.approx(published)
    # Both are simulated, and ours is scaled by an estimated variance: each is good to about 2%.
    assert test.critical_value == pytest.approx(published, rel=0.06)


def test_the_confidence_set_agrees_with_arch_on_independent_losses():
    noise = np.random.default_rng(5).standard_normal((5, 3000))
    losses = 10 + noise - noise.mean(axis=1, keepdims=True) + [[0.04], [0], [0.2], [0.065], [0.02]]
    ours = confidence_set.sign_flip_p_values(losses, 1, Draws(0, 1999))
    theirs = confidence_set.bootstrap_p_values(losses, 1, 0)
    # Two Monte Carlo errors of up to 0.016, and arch's block estimate of each variance.
    np.testing.assert_allclose(ours, theirs, atol=0.07)
    assert ours[1] == 1
    assert ours[2] < 0.01


@pytest.mark.parametrize("level", [0.05, 0.5, None])
@pytest.mark.parametrize("process", sizes.ENCOMPASSING[:2], ids=lambda process: process.name)
def test_encompassing_size_power_and_coverage(process, level):
    rates, covered = sizes.encompassing_rates(process, level, 1000)
    assert rates.size <= 0.08
    assert rates.power >= 0.8 * rates.textbook_power
    assert 0.9 <= min(covered) <= max(covered) <= 0.98


@pytest.mark.parametrize("level", [0.05, 0.5])
def test_loss_tests_size_and_power(level):
    persistent = sizes.loss_rates(sizes.EQUAL_LOSS[1], level, 1000)
    for rates in (*persistent, sizes.reversal_rates(level, 1000)):
        assert rates.size <= 0.08
        assert rates.power >= 0.8 * rates.textbook_power
    assert sizes.confidence_set_rates(6, 0.9, level, 800, bootstrapped=0).size <= 0.08


def test_the_fluctuation_test_holds_its_size_when_errors_outlast_its_blocks():
    # Uncorrected it is 14%. With 600 trials a true 5% is under 8% at three standard errors.
    process = sizes.Process("AR(0.99) errors", sizes.equally_noisy(0.99))
    assert sizes.loss_sizes(process, 0.5, 600, 0, 432)[1] <= 0.08
