import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.linalg import toeplitz

from tailcast.numerics.execution import Execution
from tailcast.numerics.mining import kernels
from tailcast.numerics.mining import search as mining
from tailcast.numerics.mining.histogram import Histogram
from tailcast.numerics.mining.search import Null, Search, mine
from testbed.peers.predictive_regressions import best_t_ratios

SEARCH = Search(observations=200, pool=(0.95,), trials=4000)
PERSISTENT = Null(0.95, 0.1)


def mined(null=PERSISTENT, observed=(), threads=1, **changes):
    return mine(replace(SEARCH, **changes), {null: observed}, Execution(threads))[null]


@pytest.mark.parametrize(("persistence", "share"), [(0.99, 0.1), (-0.5, 0.6), (0.9, 1), (0.9, 0)])
def test_paths_have_the_covariance_of_their_process(persistence, share):
    # Paths are linear in the shocks, so unit shocks give a square root of the covariance.
    unit, correlations = np.eye(40, dtype=np.float32), toeplitz(persistence ** np.arange(40))
    root = kernels.noisy_autoregressions(unit, persistence, float(share))
    np.testing.assert_allclose(root.T @ root, share * correlations + (1 - share) * unit, atol=1e-5)
    root = kernels.autoregressions(unit, np.full(40, persistence))
    np.testing.assert_allclose(root.T @ root * (1 - persistence**2), correlations, atol=1e-5)


def test_shocks_are_standard_normal_and_uncorrelated():
    shocks = mining.normal_shocks(np.random.default_rng(0), 2, 50_001)
    assert stats.kstest(shocks.ravel(), "norm").pvalue > 0.01
    assert abs(np.corrcoef(shocks**2)[0, 1]) < 0.015  # three standard errors


@pytest.mark.parametrize("remedy", ["none", "detrend", "lagged_return"])
@pytest.mark.parametrize("lags", [kernels.NO_CORRECTION, kernels.AUTOMATIC, 0, 20])
def test_each_regression_agrees_with_statsmodels(remedy, lags):
    search, null = replace(SEARCH, remedy=remedy), Null(0.95, 0.2)
    random, persistences = np.random.default_rng(1), np.full(6, 0.95)
    return_shocks = mining.normal_shocks(random, 6, 200 + (remedy == "lagged_return"))
    shocks = mining.normal_shocks(random, 6, 200 + 12 * (remedy == "detrend"))
    best, no_hits = np.zeros((3, 6)), np.zeros((1, 0), np.int64)
    paths = mining._return_paths(search, null, return_shocks)
    bank = mining._regressor_paths(search, persistences, shocks)
    kernels.search_bank(*paths, bank, persistences, lags, 0.0, 1.0, 0.0, best, np.empty(0), no_hits)

    returns = kernels.noisy_autoregressions(return_shocks, 0.95, 0.2).astype(float)
    levels = kernels.autoregressions(shocks, persistences).astype(float)
    for y, x, t_ratio, r2 in zip(returns, levels, best[0], best[1], strict=True):
        if remedy == "detrend":
            x = np.array([x[t] - x[t - 12 : t].mean() for t in range(12, 212)])
        if remedy == "lagged_return":
            y, x = y[1:], np.column_stack([x, y[:-1]])
        fit = sm.OLS(y, sm.add_constant(x)).fit()
        significant = np.abs(sm.tsa.acf(fit.resid, nlags=12)) > 2 / np.sqrt(200)
        used = np.flatnonzero(significant)[-1] if lags == kernels.AUTOMATIC else lags
        if lags != kernels.NO_CORRECTION:
            fit = fit.model.fit(cov_type="HAC", cov_kwds={"maxlags": used})
        # Single precision leaves about five digits.
        assert (t_ratio, r2) == pytest.approx((abs(fit.tvalues[1]), fit.rsquared), abs=1e-4)


@pytest.mark.parametrize("searched", [1, 30])
def test_with_no_persistence_the_critical_values_are_those_of_students_t(searched):
    found = mined(Null(0.0, 0.1), pool=(0.0,), errors="ols", searched=searched, trials=20_000)
    t = stats.t.isf((1 - 0.95 ** (1 / searched)) / 2, 198)
    assert abs(found.critical_t - t) < 3.5 * found.critical_t_error
    assert abs(found.critical_r2 - t**2 / (198 + t**2)) < 3.5 * found.critical_r2_error


def test_critical_searches_is_sidaks_when_nothing_persists():
    observed = np.array([1.0, 2.4, -3.0, 3.6])
    plain = {"pool": (0.0,), "errors": "ols", "trials": 20_000, "search_limit": 200}
    found = mined(Null(0.0, 0.0), [*observed, 9], **plain)
    expected = np.ceil(np.log(0.95) / np.log(1 - 2 * stats.t.sf(np.abs(observed), 198)))
    # A share of 5% is known to 3% of itself, and the count is inversely proportional to it.
    np.testing.assert_allclose(found.critical_searches[:4], expected, rtol=0.12)
    assert found.critical_searches[4] == 201
    assert found.beyond_limit.tolist() == [False] * 4 + [True]


def test_a_result_survives_exactly_the_searches_below_its_critical_number():
    (needed,) = mined(observed=[4.0]).critical_searches
    assert mined(searched=needed - 1).critical_t < 4.0 < mined(searched=needed).critical_t
    assert mined(observed=[4.0], searched=3 * needed).critical_searches == [needed]


def test_the_best_of_several_agrees_with_independent_draws_in_numpy():
    found = mined(searched=8, trials=20_000)
    share = np.mean(best_t_ratios(200, 0.95, searched=8, trials=6000) > found.critical_t)
    assert share == pytest.approx(0.05, abs=0.01)  # three standard errors of the difference


@pytest.mark.parametrize(
    "changes", [{}, {"observations": 40, "lags": 20}, {"horizon": 12, "lags": 12}]
)
def test_screening_by_the_plain_t_loses_nothing(monkeypatch, changes):
    screened = mined(observed=[7.0], searched=20, search_limit=60, **changes)
    monkeypatch.setattr(mining, "_SCREENING_MARGIN", 1e9)
    complete = mined(observed=[7.0], searched=20, search_limit=60, **changes)
    # A rare miss may move a trial or two of the 200 in the tail.
    assert screened.critical_t == pytest.approx(complete.critical_t, rel=2e-3)
    assert screened.critical_searches == pytest.approx(complete.critical_searches, abs=1)


def test_overlapping_sums_inflate_the_plain_t_by_the_root_of_the_horizon():
    found = mined(Null(0.0, 0.0), observations=2000, pool=(0.99,), horizon=4, errors="ols")
    assert found.critical_t == pytest.approx(2 * 1.96, rel=0.05)  # three Monte Carlo errors


def test_the_reported_error_is_the_spread_over_seeds():
    runs = [mined(searched=20, trials=2000, seed=seed) for seed in range(40)]
    spread = np.std([run.critical_t for run in runs], ddof=1)
    # The spread of 40 runs is itself known to 11%.
    assert np.mean([run.critical_t_error for run in runs]) == pytest.approx(spread, rel=0.33)


def test_a_null_gives_the_same_bits_on_more_threads_and_beside_other_nulls():
    search = replace(SEARCH, searched=5)
    together = mine(search, {Null(0.5, 0.3, 0.1): [3.0], PERSISTENT: [5.0]}, Execution(3))
    alone = mined(observed=[5.0], searched=5)
    assert together[PERSISTENT].critical_t == alone.critical_t
    assert together[PERSISTENT].critical_searches == alone.critical_searches


def test_memory_does_not_grow_with_the_trials():
    peaks = []
    for trials in 5000, 5000, 100_000:
        tracemalloc.start()
        mined(observations=30, trials=trials)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


def test_histogram_quantiles_match_those_of_the_values():
    values, histogram = np.abs(np.random.default_rng(2).standard_t(5, 50_000)), Histogram()
    histogram.add(values)
    levels = 0.1, 0.5, 0.95
    quantiles = histogram.quantiles(*levels)
    # Bins are 0.9% wide, and interpolation recovers most of that.
    assert quantiles == pytest.approx(np.quantile(values, levels), rel=2e-3)
    assert [1 - histogram.share_above(quantile) for quantile in quantiles] == pytest.approx(levels)
