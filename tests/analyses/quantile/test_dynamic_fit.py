from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from tailcast.analyses.quantile.kernels import profile_at
from tailcast.analyses.quantile.model import quantile_model
from tailcast.core.specs import Estimation, Sample
from tailcast.data.samples import sample_datasets
from tailcast.forecasting.forecaster import Forecaster, Window
from tailcast.forecasting.plan import steps_for
from tailcast.forecasting.series import Series
from tailcast.library import series
from tailcast.numerics.execution import Execution
from tailcast.numerics.quantiles.regression import sample_quantiles, tick_loss
from testbed.cases.quantile_fits import ENGLE_MANGANELLI, awkward_column, engle_manganelli
from testbed.cases.quantile_processes import Process, monthly
from testbed.peers.quantile_multistart import mean_loss, multistart_loss
from testbed.peers.quantile_programme import highs_loss

LEVELS = (0.05, 0.3, 0.5, 0.9)


def market_model(levels=LEVELS, **options):
    target = series("sample_factors.mkt_rf / 100", sample_datasets())
    spread = series("sample_yields.baa - sample_yields.aaa", sample_datasets())
    return quantile_model("spread", Series(target), {"spread": spread}, Sample(), levels, **options)


def losses(model, window, state):
    fitted = model.path(state, window.start, np.arange(*window))
    return tick_loss(model.design.target[slice(*window), None] - fitted, model.levels).mean(axis=0)


@pytest.mark.parametrize(("start", "level"), [(0, 0.05), (150, 0.5), (300, 0.9), (590, 0.2)])
def test_a_multistart_search_does_no_better(start, level):
    model, window = market_model((level,)), Window(start, start + 515)
    state = model.fit(window).state
    problem = model.design.regressors[slice(*window)], model.design.target[slice(*window)], level
    ours = mean_loss(
        np.append(state["coefficients"], state["persistence"]), *problem, state["initial"][0]
    )
    assert losses(model, window, state)[0] == pytest.approx(ours, rel=1e-12)
    assert ours <= multistart_loss(*problem, state["initial"][0]) * (1 + 1e-7)


def test_the_profile_is_the_linear_programmes():
    model, persistences = market_model(), np.array([0, 0.5, 0.95, 0.999])
    columns, target = model.columns()[:, :301].copy(), 100 * model.design.target[:301]
    ours, _ = profile_at(columns, target, 0.1, -5.0, np.arctanh(persistences))
    for loss, persistence in zip(ours, persistences, strict=True):
        filtered = lfilter([1], [1, -persistence], columns).T
        offset = -5.0 * persistence ** np.arange(1, 302)
        assert loss / 301 == pytest.approx(highs_loss(filtered, target - offset, 0.1), rel=1e-9)


@st.composite
def awkward_models(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.integers(60, 400))
    target = awkward_column(
        draw(st.sampled_from(["normal", "heavy", "rounded", "stale"])), rows, rng
    )
    kind = draw(st.sampled_from(["normal", "dummy", "rounded", "pegged", "stale", "rare"]))
    predictor = awkward_column(kind, rows, rng)
    predictor[0] += 1
    dynamics = draw(st.sampled_from(["symmetric", "asymmetric"]))

    def build(unit=1.0, predictor_unit=1.0):
        predictors = {"x": monthly(predictor * predictor_unit)}
        return quantile_model(
            "x", Series(monthly(target * unit)), predictors, Sample(), LEVELS, dynamics=dynamics
        )

    return build, Window(1, rows - 1)


@given(awkward_models())
def test_no_point_of_a_fine_profile_is_better(case):
    build, window = case
    model = build()
    state, grid = model.fit(window).state, np.linspace(0, np.arctanh(0.999), 300)
    columns, target = model.columns()[:, slice(*window)].copy(), model.design.target[slice(*window)]
    for level, initial, loss in zip(
        LEVELS, state["initial"], losses(model, window, state), strict=True
    ):
        profile, _ = profile_at(columns, target.copy(), level, initial, grid)
        assert loss <= profile.min() / len(target) * (1 + 1e-6)


@settings(max_examples=150)
@given(awkward_models(), st.integers(-9, 9), st.integers(-9, 9))
def test_the_fit_is_the_same_in_any_units(case, power, predictor_power):
    build, window = case
    rows, paths = np.arange(window.start, window.stop + 1), []
    for model in (build(), build(10.0**power, 10.0**predictor_power)):
        paths.append(model.path(model.fit(window).state, window.start, rows))
    assert np.abs(paths[1] / 10.0**power - paths[0]).max() < 1e-6


@pytest.mark.parametrize("dynamics", ["symmetric", "asymmetric", "none"])
@pytest.mark.parametrize("estimation", [{}, {"window": "rolling", "size": 240, "refit_every": 5}])
def test_the_batched_walk_is_fit_and_predict_bit_for_bit(dynamics, estimation):
    model = market_model(dynamics=dynamics)
    steps = steps_for(model, Estimation(**estimation), np.arange(700, 760))
    batched, plain = model.walk(steps, Execution()), Forecaster.walk(model, steps, Execution())
    assert np.array_equal(batched.values, plain.values)
    assert all(np.array_equal(batched.state[name], plain.state[name]) for name in plain.state)


@settings(max_examples=40)
@given(awkward_models(), st.sampled_from([{}, {"window": "rolling", "size": 45}]))
def test_ties_do_not_let_one_window_steer_the_next(case, estimation):
    model = case[0]()
    steps = steps_for(model, Estimation(**estimation), np.arange(-12, 0) + len(model.design))
    batched, plain = model.walk(steps, Execution()), Forecaster.walk(model, steps, Execution())
    assert np.array_equal(batched.values, plain.values, equal_nan=True)


def test_a_level_does_not_depend_on_the_others():
    window = Window(0, 600)
    alone, among = market_model((0.5,)).fit(window).state, market_model().fit(window).state
    assert np.array_equal(alone["coefficients"][0], among["coefficients"][2])


def test_the_initial_quantile_is_the_samples_given_or_iterated():
    model, window = market_model(), Window(100, 500)
    state = model.fit(window).state
    assert np.array_equal(state["initial"], sample_quantiles(model.design.target[100:500], LEVELS))
    single = market_model((0.05,))
    initial = state["initial"][0]
    for _ in range(4):
        given_state = replace(single, initial=initial).fit(window).state
        assert given_state["initial"] == initial
        initial = single.path(given_state, 100, np.array([100])).item()
    assert replace(single, initial="iterated").fit(window).state["initial"] == initial


def test_a_long_sample_recovers_its_parameters():
    process = Process(0.8, 0.12, -0.05, 0.3, 0.5)
    returns, predictor, *_ = (path[0] for path in process.simulate(1, 40_000, seed=0))
    model = quantile_model(
        "x", Series(monthly(returns)), {"x": monthly(predictor)}, Sample(), (0.05,)
    )
    state = model.fit(Window(0, len(model.design))).state
    found = np.append(state["coefficients"], state["persistence"])
    # About three standard errors at this length.
    assert found == pytest.approx(list(process.coefficients(0.05).values()), abs=0.04)


def test_a_quantile_on_a_run_of_zeros_is_exactly_zero():
    returns = awkward_column("stale", 3000, np.random.default_rng(0))
    model = quantile_model("base", Series(monthly(returns)), {}, Sample(), (0.5,))
    state = model.fit(Window(0, 2999)).state
    assert not any(array.any() for array in state.values())


@pytest.mark.parametrize("level", [0.01, 0.05])
def test_engle_and_manganellis_rows_reproduce(level):
    ours, published = engle_manganelli(level), ENGLE_MANGANELLI[level]
    # They print four decimals, from a simplex search that stopped near there. The loss has two,
    # and at 1% ours is 105.8250, on the line between two roundings.
    assert ours["coefficients"] == pytest.approx(published["coefficients"], abs=2e-4)
    assert ours["errors"] == pytest.approx(published["errors"], abs=2e-4)
    assert ours["loss"] == pytest.approx(published["loss"], abs=0.01)
    assert ours["hits"] == pytest.approx(published["hits"])
    assert ours["dq_p"] == pytest.approx(published["dq_p"], abs=1e-4)
