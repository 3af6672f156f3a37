import numpy as np
import pytest
from arch.bootstrap import StationaryBootstrap
from scipy.signal import lfilter
from scipy.stats import chisquare

from tailcast.numerics import bootstrap


def persistent_series(rows):
    return lfilter([1], [1, -0.7], np.random.default_rng(0).standard_normal(rows))


def test_the_spread_of_a_mean_agrees_with_arch():
    values = persistent_series(203)
    indices = bootstrap.stationary_indices(np.random.default_rng(1), len(values), 8, 4000)
    means = values[indices].mean(axis=1)
    reference = StationaryBootstrap(8, values, seed=2).apply(np.mean, 4000)
    # Each deviation has a relative standard error of 1.1%, so 5% is three of their difference.
    assert means.std() == pytest.approx(reference.std(), rel=0.05)


def test_stationary_blocks_have_the_mean_length_and_cover_every_row_evenly():
    indices = bootstrap.stationary_indices(np.random.default_rng(3), 50, 5, 5000)
    continued = np.diff(indices) % 50 == 1
    assert continued.mean() == pytest.approx(0.8 + 0.2 / 50, abs=0.003)
    for position in (0, 1, 49):
        assert chisquare(np.bincount(indices[:, position], minlength=50)).pvalue > 0.001


def test_resampled_means_do_not_depend_on_the_batching():
    values = np.column_stack([persistent_series(3000), np.arange(3000)])
    means = bootstrap.resampled_means(np.random.default_rng(4), values, 10, 400)
    indices = bootstrap.stationary_indices(np.random.default_rng(4), 3000, 10, 400)
    np.testing.assert_allclose(means, values[indices].mean(axis=1), atol=1e-9)


def test_a_monte_carlo_p_value_is_never_zero():
    assert bootstrap.upper_tail_p(5.0, np.zeros(99)) == 0.01
    assert bootstrap.upper_tail_p(0.0, np.zeros(99)) == 1.0
