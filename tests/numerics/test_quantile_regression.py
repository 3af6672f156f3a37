import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

from tailcast.numerics.quantiles.kernels import fit_windows
from tailcast.numerics.quantiles.regression import (
    densities_at_quantile,
    quantile_regression,
    sample_quantiles,
    sandwich_covariance,
    tick_loss,
)
from testbed.cases.quantile_fits import COLUMN_KINDS, awkward_column
from testbed.peers.quantile_programme import highs_loss

LEVELS = st.sampled_from([0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99])


@st.composite
def regressions(draw, fewest_rows=3):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.integers(fewest_rows, 200))
    kinds = draw(st.lists(st.sampled_from(COLUMN_KINDS), max_size=6))
    table = np.column_stack(
        [awkward_column(kind, rows, rng) for kind in [draw(st.sampled_from(COLUMN_KINDS)), *kinds]]
    )
    if draw(st.booleans()):
        table = table[rng.integers(rows, size=rows)]
    return table[:, 1:], table[:, 0] + draw(st.sampled_from([0, 1])) * table[:, 1:2].sum(axis=1)


def scales(count):
    exponents = st.lists(st.integers(-9, 9), min_size=count, max_size=count)
    return exponents.map(lambda powers: 10.0 ** np.array(powers))


@settings(max_examples=300)
@given(regressions(), LEVELS, st.booleans(), st.data())
def test_the_loss_is_the_linear_programmes_optimum(regression, level, intercept, data):
    regressors, target = regression
    intercept |= not regressors.shape[1]
    scaled = regressors * data.draw(scales(regressors.shape[1]))
    fit = quantile_regression(scaled, target, level, intercept=intercept)
    columns = np.column_stack([np.ones(len(target))] * intercept + [regressors])
    # The absolute part is for exact fits, whose loss is rounding alone.
    loss = tick_loss(fit.residuals, level).mean()
    assert loss == pytest.approx(highs_loss(columns, target, level), rel=1e-9, abs=1e-13)


@given(regressions(), LEVELS, st.data())
def test_ties_are_broken_alike_in_any_units(regression, level, data):
    regressors, target = regression
    unit, *units = data.draw(scales(1 + regressors.shape[1]))
    plain = quantile_regression(regressors, target, level)
    scaled = quantile_regression(regressors * units, target * unit, level)
    restored = scaled.coefficients * [1, *units] / unit
    assert restored == pytest.approx(plain.coefficients, rel=1e-6, abs=1e-9)


@given(regressions(fewest_rows=60), st.booleans())
def test_no_bit_depends_on_the_windows_before(regression, rolling):
    regressors, target = regression
    columns = np.array([np.ones(len(target)), *regressors.T], order="C")
    stops, levels = np.arange(40, len(target)), np.array([0.05, 0.5, 0.75])
    starts = (stops - 40) * rolling
    warm, statuses = fit_windows(columns, True, target, starts, stops, levels)
    assert statuses.min() >= 0
    for w in range(len(stops)):
        cold, _ = fit_windows(columns, True, target, starts[w : w + 1], stops[w : w + 1], levels)
        assert np.array_equal(warm[w], cold[0])


@pytest.mark.parametrize("level", [0.05, 0.07, 0.5, 0.9])
def test_a_constant_alone_gives_the_lowest_sample_quantile(level):
    values = np.random.default_rng(0).permutation(np.arange(1.0, 101))
    assert sample_quantiles(values, level) == round(100 * level)
    fit = quantile_regression(np.empty((100, 0)), values, level)
    assert fit.coefficients == pytest.approx([round(100 * level)], rel=1e-14)


def test_a_dependent_column_gets_zero():
    first, second, noise = np.random.default_rng(1).standard_normal((3, 80))
    fit = quantile_regression(np.column_stack([first, second, first - second]), first + noise, 0.3)
    without = quantile_regression(np.column_stack([first, second]), first + noise, 0.3)
    assert fit.coefficients == pytest.approx([*without.coefficients, 0], rel=1e-12)


def test_a_long_sample_of_mostly_zeros_is_solved():
    rng = np.random.default_rng(2)
    returns = awkward_column("stale", 6001, rng).round(1)
    regressors = np.column_stack([np.abs(returns[:-1]), awkward_column("dummy", 6000, rng)])
    assert not quantile_regression(regressors, returns[1:], 0.5).coefficients.any()
    expected = highs_loss(sm.add_constant(regressors), returns[1:], 0.1)
    fit = quantile_regression(regressors, returns[1:], 0.1)
    assert tick_loss(fit.residuals, 0.1).mean() == pytest.approx(expected, 1e-9)


def test_coefficients_match_statsmodels():
    rng = np.random.default_rng(3)
    regressors = rng.standard_normal((501, 2))
    target = regressors @ [1, -2] + rng.standard_t(4, 501)
    theirs = sm.QuantReg(target, sm.add_constant(regressors)).fit(0.2, p_tol=1e-10, max_iter=10**4)
    # Their iterated least squares only approaches the vertex.
    assert quantile_regression(regressors, target, 0.2).coefficients == pytest.approx(
        theirs.params, abs=1e-4
    )


@pytest.mark.parametrize("level", [0.05, 0.5])
def test_the_sandwich_reaches_its_closed_form(level):
    from scipy.stats import norm

    n, rng = 200_000, np.random.default_rng(4)
    columns = np.column_stack([np.ones(n), 1e6 * rng.standard_normal(n)])
    residuals = 2 * (rng.standard_normal(n) - norm.ppf(level))
    covariance = sandwich_covariance(columns, densities_at_quantile(residuals, level), level)
    error = np.sqrt(level * (1 - level) / n) * 2 / norm.pdf(norm.ppf(level))
    # The kernel's standard error is about 2% here.
    assert np.sqrt(np.diag(covariance)) == pytest.approx([error, error / 1e6], rel=0.06)


def test_a_singular_sandwich_is_missing():
    assert np.isnan(sandwich_covariance(np.ones((50, 2)), np.ones(50), 0.5)).all()
