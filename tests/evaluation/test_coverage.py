import itertools

import numpy as np
import pytest
from scipy import stats

from tailcast.evaluation.coverage import christoffersen_statistic, coverage_tests, dq_statistic


def coverage_of(hits, level, forecasts=None):
    forecasts = np.zeros(len(hits)) if forecasts is None else forecasts
    return coverage_tests((forecasts + 0.5 - hits)[:, None], forecasts[:, None], level, 0)[0]


def test_dq_is_its_regression():
    rng = np.random.default_rng(0)
    hits, forecasts = rng.random((3, 200)) < 0.1, rng.standard_normal((200, 2))
    found = dq_statistic(hits, forecasts, 0.1)
    for draw, method in itertools.product(range(3), range(2)):
        centred = hits[draw] - 0.1
        lags = [centred[4 - lag : -lag] for lag in range(1, 5)]
        x = np.column_stack([np.ones(196), forecasts[4:, method], *lags])
        expected = centred[4:] @ x @ np.linalg.solve(x.T @ x, x.T @ centred[4:]) / 0.09
        assert found[draw, method] == pytest.approx(expected, rel=1e-8)


def test_christoffersen_is_the_markov_likelihood_ratio():
    hits = np.random.default_rng(1).random(300) < 0.2
    before, after = hits[:-1], hits[1:]
    chances = np.where(before, after[before].mean(), after[~before].mean())
    ratio = stats.bernoulli.logpmf(after, chances).sum() - stats.bernoulli.logpmf(after, 0.15).sum()
    assert christoffersen_statistic(hits[None], 0.15)[0] == pytest.approx(2 * ratio)


def test_kupiec_matches_his_published_acceptance_region():
    # Kupiec (1995): at 5% over 255 days, 7 to 20 breaches are accepted.
    p_values = [coverage_of(np.arange(255) < n, 0.05).kupiec_asymptotic_p for n in (6, 7, 20, 21)]
    assert [p < 0.05 for p in p_values] == [True, False, False, True]


def test_the_exact_p_value_sums_the_counts_that_are_as_unlikely():
    counts = np.arange(121)
    ratios = stats.binom.logpmf(counts, 120, counts / 120) - stats.binom.logpmf(counts, 120, 0.05)
    expected = stats.binom.pmf(counts[ratios >= ratios[11]], 120, 0.05).sum()
    assert coverage_of(np.arange(120) < 11, 0.05).kupiec_p == pytest.approx(expected)


def test_simulated_p_values_match_an_enumeration():
    every = np.array(list(itertools.product([False, True], repeat=14)))
    chances = 0.2 ** every.sum(axis=1) * 0.8 ** (~every).sum(axis=1)
    forecasts, hits = np.sin(np.arange(14.0)), np.isin(np.arange(14), [5, 6, 7, 12])
    found, at = coverage_of(hits, 0.2, forecasts), (every == hits).all(axis=1)
    for p_value, statistics in (
        (found.christoffersen_p, christoffersen_statistic(every, 0.2)),
        (found.dq_p, dq_statistic(every, forecasts[:, None], 0.2)[:, 0]),
    ):
        # Three standard errors of 1,999 draws.
        assert p_value == pytest.approx(
            chances[statistics >= statistics[at] - 1e-6].sum(), abs=0.034
        )


@pytest.mark.parametrize("level", [0.01, 0.99])
def test_no_breach_at_all_is_a_valid_outcome(level):
    found = coverage_of(np.full(60, level > 0.5), level, np.linspace(0, 1, 60))
    assert np.isfinite(found).all()
    assert min(found.kupiec_p, found.christoffersen_p, found.dq_p) > 0.3


def test_clustered_breaches_fail_the_dynamic_tests_alone():
    found = coverage_of((np.arange(400) % 100) < 5, 0.05)
    assert found.kupiec_p == pytest.approx(1)
    assert max(found.christoffersen_p, found.dq_p) < 0.005


def test_power_is_against_a_doubled_rate_in_the_nearer_tail():
    lower, upper = (coverage_of(np.zeros(120), level) for level in (0.05, 0.95))
    # 12 or more breaches reject, and so does 1 or none.
    expected = stats.binom.sf(11, 120, 0.1) + stats.binom.cdf(1, 120, 0.1)
    assert (lower.kupiec_power, upper.kupiec_power) == pytest.approx((expected, expected))
    assert np.isnan(coverage_of(np.zeros(120), 0.5).kupiec_power)


def test_a_very_short_record_gets_kupiec_alone():
    found = coverage_of(np.array([1.0]), 0.05)
    assert found.kupiec_p == pytest.approx(0.05)
    assert np.isnan(found.dq_p)
