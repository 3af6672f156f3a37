import numpy as np
import pytest
import statsmodels.api as sm

from tailcast.errors import FitError
from tailcast.numerics.components import principal_components
from tailcast.numerics.regression import long_run_variance, regress

# Both sides are exact algebra, so only rounding separates them.
EXACT = {"rtol": 1e-9}


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    regressors = random.normal(size=(200, 3)).cumsum(axis=0) + 50
    return 0.1 * regressors[:, 0] + random.standard_t(5, 200), regressors


@pytest.mark.parametrize(
    ("errors", "lags", "options"),
    [
        ("ols", None, {}),
        ("white", None, {"cov_type": "HC0"}),
        ("newey_west", 7, {"cov_type": "HAC", "cov_kwds": {"maxlags": 7}}),
        ("newey_west", None, {"cov_type": "HAC", "cov_kwds": {"maxlags": 4}}),
    ],
)
def test_regression_agrees_with_statsmodels(rows, errors, lags, options):
    target, regressors = rows
    ours = regress(target, regressors)
    theirs = sm.OLS(target, sm.add_constant(regressors)).fit(use_t=True, **options)
    np.testing.assert_allclose(ours.coefficients, theirs.params, **EXACT)
    np.testing.assert_allclose(ours.covariance(errors, lags), theirs.cov_params(), **EXACT)
    np.testing.assert_allclose(ours.p_values(errors, lags), theirs.pvalues, **EXACT)
    np.testing.assert_allclose(ours.r2, theirs.rsquared, **EXACT)


def test_t_statistics_do_not_depend_on_units(rows):
    target, regressors = rows
    rescaled = regress(target * 1e-20, regressors * [1e30, 1, 1e-30])
    np.testing.assert_allclose(rescaled.t_statistics(), regress(*rows).t_statistics(), **EXACT)


@pytest.mark.parametrize("column", [lambda x: x[:, 0] - x[:, 1], lambda x: np.full(len(x), 0.1)])
def test_collinear_regressors_are_refused(rows, column):
    target, regressors = rows
    with pytest.raises(FitError, match="collinear"):
        regress(target, np.column_stack([regressors, column(regressors)]))


def test_uniform_long_run_variance_sums_autocovariances(rows):
    covariances = sm.tsa.acovf(rows[0], nlag=3)
    expected = covariances[0] + 2 * covariances[1:].sum()
    np.testing.assert_allclose(long_run_variance(rows[0], 3, "uniform"), expected, **EXACT)


def test_components_agree_with_statsmodels_and_ignore_a_constant(rows):
    panel = rows[1]
    theirs = sm.PCA(panel, ncomp=3)
    padded = np.column_stack([panel * [1, 1e6, 1e-6], np.full(len(panel), 0.1)])
    ours = principal_components(padded, 4)
    scores = ours.scores(padded)
    np.testing.assert_allclose(np.abs(scores[:, :3]), np.abs(theirs.factors) * 199**0.5, atol=1e-8)
    np.testing.assert_allclose(ours.shares[:3], np.diff(theirs.rsquare), **EXACT)
    assert not scores[:, 3].any()
    np.testing.assert_allclose(principal_components(panel, 3).scores(panel), scores[:, :3], 0, 1e-8)
