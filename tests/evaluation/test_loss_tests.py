"""Tests of one forecast against another."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from tailcast.evaluation.draws import Draws
from tailcast.evaluation.loss_tests import clark_west, diebold_mariano
from tailcast.evaluation.trading import trade
from tailcast.forecasting.measures import Output


def test_clark_west_is_the_t_ratio_of_the_adjusted_loss_difference():
    realized, forecast, benchmark = np.random.default_rng(2).normal(size=(3, 90))
    adjusted = (realized - benchmark) ** 2 - (realized - forecast) ** 2
    adjusted += (benchmark - forecast) ** 2
    t = sm.OLS(adjusted, np.ones(90)).fit(cov_type="HC0").tvalues[0]
    assert clark_west(realized, forecast, benchmark) == pytest.approx((t, stats.norm.sf(t)))


def compared(gains, output=Output("mean"), seed=0):  # noqa: B008
    gap = np.resize([1.0, -1.0], len(gains))
    return diebold_mariano(gains, gap, gains, output, Draws(seed, 399))


def test_diebold_mariano_is_a_t_test_without_overlap_and_keeps_its_size_with_it():
    noise = np.random.default_rng(3).normal(size=(1000, 305))
    expected, test = stats.ttest_1samp(noise[0], 0), compared(noise[0])
    assert (test.statistic, test.asymptotic_p) == pytest.approx(
        (expected.statistic, expected.pvalue)
    )
    overlapping = np.lib.stride_tricks.sliding_window_view(noise, 6, axis=1).sum(axis=2)
    tests = [
        compared(gains, Output("mean", None, 6), seed) for seed, gains in enumerate(overlapping)
    ]
    sizes = np.mean([(test.p_value <= 0.05, test.asymptotic_p <= 0.05) for test in tests], axis=0)
    assert sizes == pytest.approx(0.05, abs=0.021)  # three Monte Carlo standard errors


@pytest.mark.parametrize(
    ("periods", "output", "is_tested"),
    [
        (99, Output("quantile", 0.05), False),
        (100, Output("quantile", 0.05), True),
        (100, Output("quantile", 0.95), True),
        (299, Output("quantile", 0.05, 3), False),
        (11, Output("mean"), False),
        (119, Output("mean", None, 12), False),
    ],
)
def test_too_few_breaches_or_forecasts_give_no_p_value(periods, output, is_tested):
    test = compared(np.random.default_rng(4).normal(1, 0.1, periods), output)
    assert np.isfinite(test).tolist() == [is_tested] * 3


def test_trades_allow_for_drift_and_pay_to_enter():
    traded = trade(np.array([0.5, 0.5, 0.0]), np.array([0.2, 0.0, 0.1]))
    assert traded.turnover == pytest.approx([0.5, 0.6 / 1.1 - 0.5, 0.5])
    assert traded.net(0.01)[[0, 2]] == pytest.approx([0.095, -0.005])


def test_diebold_mariano_keeps_its_size_when_errors_outlast_its_blocks():
    rng, draws = np.random.default_rng(5), Draws(0, 999)
    spells = (rng.random((1500, 2, 144)) < 1 / 40).cumsum(axis=2)
    errors = np.take_along_axis(rng.normal(0, 0.17, spells.shape), spells, axis=2)
    p_values = [
        diebold_mariano((y - b) ** 2 - (y - a) ** 2, a - b, y, Output("mean"), draws).p_value
        for (a, b), y in zip(errors, rng.normal(size=(1500, 144)), strict=True)
    ]
    # With the blocks taken as independent it is 11%.
    assert 0.03 <= np.mean(np.array(p_values) <= 0.05) <= 0.08


def test_a_steady_lead_is_found_however_long_the_gap_lasts():
    gains, outcomes = np.random.default_rng(6).normal([[1], [0]], 1, (2, 240))
    test = diebold_mariano(gains, np.linspace(0, 9, 240), outcomes, Output("mean"), Draws(0))
    assert test.p_value < 0.01
