"""Inputs that are known to break other packages. Each gets a sound fit or a clear refusal."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.data.samples import sample_datasets
from tailcast.errors import FitError, InputError
from tailcast.forecasting.forecaster import Window
from testbed.cases.regime_processes import Truth, simulate
from testbed.cases.regime_specs import SIMULATED, by_term, forecasters, run, whole_fit


def assert_sound(result):
    regimes = result["regimes"]
    assert result["fits"].converged.all()
    assert regimes.volatility.is_monotonic_increasing
    assert regimes.volatility.min() >= 0.05 * result["design"].target.std()
    assert regimes.share.min() >= 0.05
    assert np.isfinite(result["forecast"].value).all()


def warned(result, text):
    return any(text in warning for warning in result.warnings)


def measure(result, name, table="forecast"):
    return result[table].query("method == 'regime' and measure == @name").value.to_numpy()


@pytest.mark.parametrize("errors", ["normal", "t"])
@pytest.mark.parametrize("first", [0, 300, 561])
def test_forty_stale_zeros_do_not_become_a_regime(frame, first, errors):
    frame.loc[frame.index[first : first + 40], "r"] = 0.0
    result = run(tailcast.read(frame, confirm=True), errors=errors)
    assert_sound(result)
    assert result["regimes"].volatility.tolist() == pytest.approx([0.035, 0.085], rel=0.3)
    assert warned(result, "looks like stale data" if first == 300 else "padding, not returns")


@pytest.mark.parametrize("share", [0.1, 0.25])
def test_scattered_zeros_do_not_become_a_regime(frame, share):
    frame.loc[np.random.default_rng(0).random(len(frame)) < share, "r"] = 0.0
    assert run(frame)["regimes"].volatility.tolist() == pytest.approx([0.035, 0.085], rel=0.3)


def test_a_sample_that_is_mostly_stale_is_refused_by_name(frame):
    frame.loc[frame.index[100:500], "r"] = 0.0
    with pytest.raises(FitError, match="0 for 400 periods running, 1978-04 to 2011-07"):
        run(frame)


@pytest.mark.parametrize("newest", [-0.9, 3.0])
def test_one_extreme_newest_point_gets_no_regime_of_its_own(frame, newest):
    frame.loc[frame.index[-1], "r"] = newest
    result = run(frame)
    assert_sound(result)
    assert result["probabilities"].filtered.iloc[-1] > 0.999
    assert warned(result, "in 2019-12 is")
    robust = run(frame, errors="t")
    assert_sound(robust)
    assert measure(robust, "volatility").item() < 0.15


def test_an_absurd_newest_point_is_refused_by_name(frame):
    frame.loc[frame.index[-1], "r"] = 1e6
    with pytest.raises(FitError, match=r"The return of 1e\+06 in 2019-12"):
        run(frame, errors="t")


@pytest.mark.parametrize("end", ["1987-10", "1987-11", "1997-12"])
def test_october_1987_is_a_volatile_month_and_not_a_regime(end):
    spec = {"target": "sample_factors.mkt_rf / 100", "sample": {"start": "1977-01", "end": end}}
    result = tailcast.run("regime", spec, sample_datasets())
    assert_sound(result)
    crash = result["probabilities"].query("period == '1987-10' and regime == 'high_vol'")
    assert crash.filtered.item() > 0.99
    assert 0.02 < measure(result, "volatility").item() < 0.15


def test_a_lone_crash_holds_the_volatile_regime_at_its_floor():
    frame = simulate(Truth(volatilities=(0.03, 0.03)), 400, np.random.default_rng(0))
    frame.loc[frame.index[200], "r"] = -0.22
    result = run(frame, predictors={}, transition={})
    assert_sound(result)
    assert result["fits"].held_at_floor.item()
    assert result["regimes"].share.min() == pytest.approx(0.05, abs=0.002)
    assert result["origins"].status[0] == "degraded"


@pytest.mark.parametrize(("column", "name"), [("r", "target"), ("x2", "x2"), ("z", "z")])
def test_a_missing_value_is_refused_by_period(frame, column, name):
    frame.loc[pd.Period("2001-03"), column] = np.nan
    with pytest.raises(InputError, match=f"{name} has no value for 2001-03"):
        run(frame)


def test_price_levels_are_refused(frame):
    frame["r"] = 100 * (1 + frame.r).cumprod()
    with pytest.raises(InputError, match="looks like a price"):
        run(frame)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"errors": "t", "shared_intercept": True},
        {"regimes": 3, "starts": 6},
        {"regimes": 4, "starts": 2, "transition": {}},
    ],
)
def test_units_rescale_the_answer_and_nothing_else(frame, fields):
    plain = run(frame, horizons=[1, 3], **fields)
    frame = frame.assign(r=100 * frame.r, x1=1e-4 * frame.x1, x2=1e7 * frame.x2, z=1e-4 * frame.z)
    scaled = run(frame, horizons=[1, 3], unit="percent", **fields)
    table = plain["coefficients"]
    factor = np.where(table.equation.isin(["mean", "volatility"]), 100, 1)
    factor = factor / table.term.map({"x1": 1e-4, "x2": 1e7, "z": 1e-4}).fillna(1)
    for column in ("estimate", "std_error"):
        np.testing.assert_allclose(
            scaled["coefficients"][column], table[column] * factor, rtol=1e-6
        )
    factor = np.where(plain["forecast"].measure.str.startswith("p_"), 1, 100)
    expected = plain["forecast"].value * factor
    np.testing.assert_allclose(scaled["forecast"].value, expected, rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(scaled["tests"].p_value, plain["tests"].p_value, rtol=1e-6)


def test_seeds_agree_on_the_labels_and_the_optimum(frame):
    first, *others = (by_term(run(frame, seed=seed)["coefficients"]) for seed in range(5))
    for other in others:
        np.testing.assert_allclose(other, first, rtol=1e-7)


def test_seeds_agree_on_short_windows_with_a_driver():
    credit = {"credit": "detrend(sample_yields.baa - sample_yields.aaa, 12)"}
    spec = {"target": "sample_factors.hml / 100", "predictors": credit, "transition": credit}
    (forecaster,) = forecasters(spec, sample_datasets())
    for start in range(0, len(forecaster.design) - 120, 40):
        one, other = (replace(forecaster, seed=s).fit(Window(start, start + 120)) for s in (0, 1))
        np.testing.assert_allclose(one.state["moves"], other.state["moves"], atol=1e-6)


def test_labels_hold_from_one_refit_to_the_next(frame):
    truth, previous = frame.state.to_numpy()[1:561], None
    for end in pd.period_range("2017-01", periods=12, freq="M"):
        (forecaster,) = forecasters(SIMULATED | {"sample": {"end": str(end)}}, {"sim": frame})
        smoothed = whole_fit(forecaster).probabilities.smoothed[1, :560]
        assert np.corrcoef(smoothed, truth)[0, 1] > 0.7
        assert previous is None or np.abs(smoothed - previous).mean() < 0.02
        previous = smoothed


def test_regimes_of_equal_volatility_say_that_their_names_mean_little():
    truth = Truth(intercepts=(0.06, -0.06), volatilities=(0.04, 0.04))
    assert warned(run(simulate(truth, 600, np.random.default_rng(0))), "names mean little")


def test_a_hundred_rows_for_three_regimes(frame):
    short = frame.iloc[-101:]
    with pytest.raises(InputError, match=r"has 100 usable rows .* needs at least 120"):
        run(short, regimes=3)
    result = run(short.iloc[1:], regimes=3, predictors={}, transition={})
    assert_sound(result)
    assert result["regimes"].share.min() * 100 >= 8
    assert warned(result, "100 rows for 12 parameters")


def test_one_failing_window_leaves_the_rest_of_a_rolling_run(frame):
    frame.loc[pd.Period("2008-01") : pd.Period("2017-12"), "x2"] = 1.0
    estimation = {"window": "rolling", "size": 120}
    result = run(frame, estimation=estimation, backtest={"start": "2017-07"}, starts=4)
    failed = result["origins"].query("status == 'failed'")
    assert failed.origin.tolist() == ["2018-01"]
    assert failed.detail.item().startswith("A predictor is constant in this window.")
    assert len(measure(result, "mean", "backtest")) == 29
    assert warned(result, "status failed at 1 of 31 origins")
    assert set(result["trading"].query("state == 'all'").n) == {29}


def test_one_failing_portfolio_leaves_the_others(frame):
    frame["stale"] = frame.r.mask((frame.index.year > 1970) & (frame.index.year <= 2005), 0.0)
    targets = {"good": "sim.r", "bad": "sim.stale"}
    result = run(frame, target=None, targets=targets, backtest={"start": "2019-11"})
    assert result["fits"].converged.tolist() == [True, False]
    assert set(result["forecast"].query("method == 'regime'").series) == {"good"}
    assert warned(result, "bad has no whole-sample fit")
