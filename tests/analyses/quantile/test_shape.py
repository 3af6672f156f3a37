"""The distribution that is served, where the model's own quantiles cross or bunch."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri

import tailcast
from tailcast.analyses.quantile.shape import coherent_quantiles, served_quantiles
from tailcast.forecasting.forecaster import Steps, Window
from testbed.cases.quantile_processes import monthly
from testbed.paper_data import paper_datasets

LEVELS = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
NORMAL = ndtri(LEVELS)


def served(raw, own=NORMAL):
    return coherent_quantiles(np.array([raw]), np.array([own]), LEVELS)[0]


def test_a_new_centre_width_or_skew_is_left_alone_and_slight_crossing_is_sorted():
    skewed = 3 + np.where(NORMAL < 0, 9, 2) * NORMAL
    assert np.array_equal(served(skewed), skewed)
    assert np.array_equal(served(NORMAL[[0, 1, 2, 3, 4, 6, 5, *range(7, 13)]]), NORMAL)


def test_a_departure_twice_the_plausible_keeps_a_quarter():
    raw, bump = 10 * NORMAL, 2 * 0.15 * (NORMAL[11] - NORMAL[1]) * np.sqrt(11)
    raw[2] += bump
    assert served(raw) == pytest.approx(10 * NORMAL + bump / 4 * (LEVELS == 0.1))


@given(st.integers(0, 2**32))
def test_any_quantiles_come_out_in_order_with_their_tails_and_median(seed):
    rng = np.random.default_rng(seed)
    raw, own = rng.standard_t(2, 13), np.sort(rng.integers(-2, 3, 13) * rng.integers(2) * 0.5)
    found = served(raw, own)
    assert (np.diff(found) >= -1e-12).all()
    assert np.array_equal(found[[0, 1, 6, 11, 12]], np.sort(raw)[[0, 1, 6, 11, 12]])
    assert served(1e6 * raw + 5, 1e6 * own) == pytest.approx(1e6 * found + 5)


def after(last, history, raw, levels=LEVELS, follows_returns=True):
    """What is served once `last` has followed a window of `history`."""
    steps = Steps.within(Window(0, len(history)), np.array([len(history) + 1]))
    returns = np.append(history, last)
    return served_quantiles(np.array([raw]), levels, returns, steps, follows_returns)[0]


def test_a_return_two_ranges_away_keeps_the_width_and_a_quarter_of_the_shift():
    ascending = ndtri(np.arange(1, 1000) / 1000)
    history, span = np.random.default_rng(0).permutation(ascending), NORMAL[11] - NORMAL[1]
    raw = 3 * NORMAL + 8
    assert after(-2 * span, history, raw) == pytest.approx(3 * NORMAL + 2)
    assert after(-2 * span, history, 0.2 * NORMAL) == pytest.approx(0.8 * NORMAL)
    assert after(0.99 * span, history, raw) == pytest.approx(raw)
    assert after(-2 * span, history, raw, follows_returns=False) == pytest.approx(raw)
    assert after(-2 * span, history, raw[:7], LEVELS[:7]) == pytest.approx(raw[:7])
    # A series that trends, as a bill rate does, really has moved.
    assert after(2 * span, ascending, raw) == pytest.approx(raw, abs=0.1)


def test_a_backtest_serves_after_a_crash_what_was_served_then():
    returns = monthly(0.04 * np.random.default_rng(0).standard_normal(125))
    returns.iloc[120] = -0.35
    spec, crash = {"target": "d.r", "benchmarks": []}, str(returns.index[120])
    then, later = (
        tailcast.run("quantile", spec | changes, {"d": returns.to_frame("r")})
        for changes in ({"sample": {"end": crash}}, {"backtest": {"start": crash}})
    )
    issued = then["forecast"].query("method == 'base'")
    assert not np.allclose(issued["value"], np.sort(issued["raw_value"]), atol=0.01)
    assert any("respaced" in warning for warning in then.warnings)
    tested = later["backtest"].query("method == 'base' and origin == @crash")
    assert tested["value"].tolist() == issued["value"].tolist()


def test_no_served_quantile_loses_more_than_everything():
    returns = monthly(0.04 * np.random.default_rng(0).standard_normal(120) * np.repeat([1, 4], 60))
    returns.iloc[-1] = -0.9
    spec = {"target": "d.r", "levels": [0.05], "benchmarks": [], "unit": "decimal"}
    rows = tailcast.run("quantile", spec, {"d": returns.to_frame("r")})["forecast"]
    own = rows.set_index("method").loc["base"]
    assert own["raw_value"] < own["value"] == -1


def test_oil_after_march_2020_has_no_hole_in_its_distribution():
    spec = {"target": "industries.oil", "sample": {"start": "2010-01", "end": "2020-03"}}
    rows = tailcast.run("quantile", spec, paper_datasets("industries"))["forecast"]
    own = rows.query("method == 'base'").set_index("level")
    assert own["raw_value"][[0.1, 0.2]].tolist() == pytest.approx([-30.7, 2.9], abs=0.05)
    assert np.ptp(own["value"]) == pytest.approx(np.ptp(own["raw_value"]))
    assert own["value"][0.3] < 0
    # Sorting alone leaves a step of half of the range, and four of under a hundredth.
    assert (np.diff(own["value"]) / np.ptp(own["value"])).max() < 0.3
    assert (np.diff(own["value"]) / np.ptp(own["value"])).min() > 0.04
