"""The GARCH kernels against arch, and against finite differences."""

import numpy as np
import pytest
from arch.univariate import SkewStudent
from scipy import stats

from tailcast.data.samples import sample_datasets
from tailcast.library import series
from tailcast.numerics.garch.likelihood_kernels import cost_at, slopes, work_array
from tailcast.numerics.garch.path_kernels import PATHS, spaced_quantiles
from tailcast.numerics.garch.skewed_t import NORMAL_DEGREES, SkewedT
from testbed.peers.garch import arch_fit, log_likelihood, our_fit

SHAPES = [(2.3, -0.4), (6.0, 0.3), (250.0, -0.9)]


@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize(
    "expression", ["sample_factors.mkt_rf", "sample_factors.hml", "returns(sample_sp500.close)"]
)
def test_the_likelihood_is_never_below_that_of_arch(expression, asymmetric):
    returns, rng = (
        series(expression, sample_datasets()).dropna().to_numpy(),
        np.random.default_rng(0),
    )
    for size in (60, 120, 120, 240, 240, 515, 515, 1000):
        window = returns[rng.integers(len(returns) - size) :][:size]
        window = window / window.std()
        ours = log_likelihood(window, our_fit(window, asymmetric))
        assert ours > arch_fit(window, asymmetric).loglikelihood - 1e-4


@pytest.mark.parametrize(("first", "size"), [(4053, 337), (1140, 832), (1296, 556)])
def test_the_peak_is_reached_where_the_errors_are_all_but_normal(first, size):
    returns = series("returns(sample_sp500.close)", sample_datasets()).dropna().to_numpy()
    window = returns[first : first + size] / returns[first : first + size].std()
    ours = our_fit(window)
    assert ours[-2] > 100
    assert log_likelihood(window, ours) > arch_fit(window).loglikelihood - 1e-4


def test_the_derivatives_are_those_of_the_cost():
    returns, table, work = (
        np.random.default_rng(1).standard_t(5, 77),
        np.empty((6, 6)),
        work_array(77),
    )

    def evaluate(x):
        cost, spread = cost_at(returns, 1.2, x, True, table, work)
        gradient, hessian = np.zeros(7), np.zeros((7, 7))
        slopes(x, True, spread, table, work, gradient, hessian)
        return np.append(cost, gradient), hessian

    x = np.array([0.1, 0.2, 0.07, 0.1, 0.7, 0.15, -0.3])
    found, hessian = evaluate(x)
    changes = np.array([evaluate(x + s)[0] - evaluate(x - s)[0] for s in 1e-5 * np.eye(7)]) / 2e-5
    assert found[1:] == pytest.approx(changes[:, 0], rel=1e-5)
    # The shape's cross derivative is itself a one-sided difference.
    assert np.tril(hessian) == pytest.approx(np.tril(changes[:, 1:]), rel=2e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_skewed_t_is_that_of_arch(shape):
    ours, theirs, levels = SkewedT(*np.array(shape)), SkewStudent(), np.array([0.01, 0.5, 0.97])
    quantiles = theirs.ppf(levels, shape)
    below = [theirs.partial_moment(1, quantile, shape) for quantile in quantiles]
    assert ours.quantile(levels) == pytest.approx(quantiles)
    assert ours.shortfall(levels) == pytest.approx(below / levels)
    assert ours.chance_below(quantiles) == pytest.approx(levels)


def test_the_skewed_t_becomes_the_normal():
    normal, levels = SkewedT(np.array(NORMAL_DEGREES), np.array(0.0)), np.array([0.01, 0.6])
    assert normal.quantile(levels) == pytest.approx(stats.norm.ppf(levels), rel=1e-8)
    expected = -stats.norm.pdf(stats.norm.ppf(levels)) / levels
    assert normal.shortfall(levels) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("shape", [*SHAPES, (NORMAL_DEGREES, 0.0), (8.0, 0.999998)])
def test_simulated_draws_are_evenly_spaced_quantiles(shape):
    found = np.full(PATHS, np.nan)
    spaced_quantiles(*shape, found)
    expected = SkewedT(*np.array(shape)).quantile((np.arange(PATHS) + 0.5) / PATHS)
    # They are interpolated between nodes that are 2.5% apart.
    assert found == pytest.approx(expected, rel=2e-3, abs=2e-4)
