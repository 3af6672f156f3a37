"""The shortfall test and the zones, on returns whose right forecasts are known."""

import numpy as np
import pytest
from scipy import stats

import tailcast
from tailcast.evaluation.pairing import Paired
from tailcast.evaluation.track_record import track_record_table
from tailcast.evaluation.zones import quantile_zone
from tailcast.forecasting.measures import Output
from testbed.cases import shortfall_trials
from testbed.cases.shortfall_trials import failure_rate, student_tail, trials


@pytest.mark.parametrize("periods", [120, 432])
@pytest.mark.parametrize("degrees", [3, 5, 1000])
def test_right_forecasts_seldom_fail(periods, degrees):
    assert 0.015 < failure_rate(trials(periods, 0.025, degrees, count=1500)) < 0.08


def test_the_stated_power_is_that_against_twice_the_breaches():
    rng, (quantile, shortfall) = np.random.default_rng(0), student_tail(0.05, 5)
    tails = stats.t.ppf(0.05 * rng.random((1500, 240)), 5)
    outcomes = np.where(rng.random(tails.shape) < 0.1, tails, 0)
    tests = [shortfall_trials.tested(each, quantile, shortfall, 0.05) for each in outcomes]
    # Three standard errors.
    assert failure_rate(tests) == pytest.approx(tests[0].power, abs=0.04)


def test_the_ratio_is_realised_over_forecast_shortfall():
    outcomes = stats.t.ppf((np.arange(200_000) + 0.5) / 200_000, 5)
    quantile, shortfall = student_tail(0.025, 5)
    right, small = (
        shortfall_trials.tested(outcomes, quantile, shortfall / by, 0.025) for by in (1, 1.2)
    )
    assert (right.ratio, small.ratio) == pytest.approx((1, 1.2), rel=1e-3)
    assert (right.zone, small.zone) == ("green", "red")


def test_a_shortfall_that_is_a_gain_has_a_verdict_and_no_ratio():
    outcomes, tail = np.random.default_rng(1).standard_t(5, 400), np.array(student_tail(0.05, 5))
    plain, gains = (shortfall_trials.tested(outcomes + by, *(tail + by), 0.05) for by in (0, 10))
    assert np.isnan(gains.ratio) and gains.p_value == pytest.approx(plain.p_value)


def test_a_short_record_can_fail_but_not_pass():
    calm, crash = np.zeros(24), np.append(np.zeros(23), -12)
    zones = [shortfall_trials.tested(each, -2.0, -3.0, 0.025).zone for each in (calm, crash)]
    assert zones == ["cannot_tell", "amber"]


@pytest.mark.parametrize("level", [0.01, 0.99])
@pytest.mark.parametrize(
    ("periods", "breaches", "zone"),
    [
        # The Basel Committee's table for 250 days: 5 or fewer have a chance of 95.88%, and 10 or
        # fewer 99.99%.
        *[(250, 5, "cannot_tell"), (250, 6, "amber"), (250, 10, "amber"), (250, 11, "red")],
        *[(1000, 0, "green"), (0, 0, "cannot_tell")],
    ],
)
def test_a_quantiles_zone_follows_the_binomial_tail(level, periods, breaches, zone):
    side = np.sign(level - 0.5)
    outcomes, forecast = 2.0 * side * (np.arange(periods) < breaches), np.full(periods, side)
    pair = Paired(
        output=Output("quantile", level), forecast=forecast, outcomes=outcomes, benchmark=forecast
    )
    assert quantile_zone(pair) == zone


def test_a_record_has_the_zones_of_its_backtest():
    backtest = {"start": "1990-01", "subperiods": [{"start": "2008-09", "end": "2009-02"}]}
    spec = {"target": "sample_factors.mkt_rf / 100", "horizons": [1, 3], "backtest": backtest}
    result = tailcast.run("outlook", spec, tailcast.sample_datasets())
    issued = result["backtest"].assign(version=1, kind="live", late=False, unit="decimal")
    record = track_record_table(issued)
    key = ["method", "horizon", "level"]
    for measure, table in (("quantile", "scores"), ("expected_shortfall", "shortfall_scores")):
        kept = record[record["measure"] == measure].set_index(key)["zone"]
        assert kept.sort_index().equals(result[table].set_index(key)["zone"].sort_index())
    assert record["zone"][record["level"].isna()].isna().all()
    crisis = result["subperiod_shortfall_scores"].query("horizon == 1 and level == 0.05")
    assert crisis.set_index("method")["zone"]["prevailing"] in ("amber", "red")


@pytest.mark.parametrize("gap", [0, 1e-9])
def test_a_quantile_passed_off_as_a_shortfall_fails(gap):
    outcomes = stats.norm.ppf((np.arange(400) + 0.5) / 400)
    assert shortfall_trials.tested(outcomes, -1.96, -1.96 - gap, 0.025).zone == "red"
    assert shortfall_trials.tested(outcomes, -4.0, -4.0 - gap, 0.025).zone == "green"
