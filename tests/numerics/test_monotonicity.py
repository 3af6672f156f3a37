import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import binom, ttest_1samp

from tailcast.numerics import bootstrap
from tailcast.numerics.monotonicity import Wolak, compare_means, judge, wolak


def test_wolaks_distance_is_that_of_a_general_optimiser():
    generator = np.random.default_rng(0)
    root, differences = generator.standard_normal((12, 6)), generator.standard_normal(6)
    covariance = root.T @ root
    best = minimize(
        lambda point: (differences - point) @ np.linalg.solve(covariance, differences - point),
        np.ones(6),
        bounds=[(0, None)] * 6,
        tol=1e-13,
    )
    assert wolak(differences, covariance, generator, 1).increasing == pytest.approx(best.fun)


@pytest.mark.parametrize(
    ("covariance", "weights"),
    [
        (np.diag([1.0, 4, 9, 16]), binom.pmf(range(5), 4, 0.5)),
        # Three independent means have the level probabilities 1/6, 1/2 and 1/3.
        (np.array([[2.0, -1], [-1, 2]]), [1 / 6, 1 / 2, 1 / 3]),
    ],
)
def test_simulated_weights_match_closed_forms(covariance, weights):
    found = wolak(np.ones(len(covariance)), covariance, np.random.default_rng(1), 10_000).weights
    # Three standard errors of a share of 10,000.
    np.testing.assert_allclose(found, weights, atol=0.015)


def test_with_one_difference_the_adjusted_test_is_the_one_sided_t_test():
    steps = np.random.default_rng(2).normal(-0.4, 1, 20)
    expected = ttest_1samp(steps, 0, alternative="less")
    p_value = Wolak(0, 0, np.array([0.5, 0.5])).p_value(expected.statistic**2, 19)
    assert p_value == pytest.approx(expected.pvalue)


def test_with_one_difference_and_no_blocks_the_adjusted_bootstrap_is_the_t_test():
    generator = np.random.default_rng(5)
    half = generator.standard_normal(6)
    steps = np.append(half, -half) / half.std() + 0.55
    compared = compare_means(np.column_stack([0 * steps, steps]), 1, 20_000, generator)
    expected = ttest_1samp(steps, 0, alternative="greater").pvalue
    # Three standard errors of 20,000 draws; the plain p-value is 0.02 lower.
    assert compared.adjusted["up"].p_value == pytest.approx(expected, abs=0.005)
    assert compared.plain["up"].p_value < expected - 0.01


@pytest.mark.parametrize(
    ("means", "verdict"),
    [
        ([0, 1, 2, 3], "increasing"),
        ([3, 2, 1, 0], "decreasing"),
        ([0, 2, 2, 0], "non_monotonic"),
        ([0, 0, 0, 0], "cannot_tell"),
        ([0, 2, 1.9, 4], "not_decreasing"),
        ([4, 1.9, 2, 0], "not_increasing"),
    ],
)
def test_each_pattern_gets_its_verdict(means, verdict):
    generator = np.random.default_rng(3)
    noise = generator.standard_normal((300, 4))
    compared = compare_means(noise - noise.mean(axis=0) + means, 5, 499, generator)
    assert judge(compared.plain, 0.02) == verdict


def test_a_flat_estimate_establishes_no_direction_when_mr_would_pass_both():
    assert (
        judge({"mr": bootstrap.Tested(0, 0.01), "mr_decreasing": bootstrap.Tested(0, 0.01)}, 0.05)
        == "cannot_tell"
    )


def test_a_panel_without_variance_is_still_judged():
    compared = compare_means(np.zeros((50, 4)), 5, 99, np.random.default_rng(4))
    assert {o.p_value for o in (*compared.plain.values(), *compared.adjusted.values())} == {1}
