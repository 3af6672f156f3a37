"""What every analysis promises, checked on its example, so a new one is covered at once."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numba.core.dispatcher import Dispatcher
from pydantic import ValidationError

import tailcast
from tailcast.agreement import differences
from tailcast.analysis import Forecasting
from tailcast.engine import execute, prepare, prepare_inputs
from tailcast.held_fits import forecast_from
from tailcast.inputs import datasets_used
from tailcast.numerics.execution import Execution
from tailcast.numerics.tracks import FORECAST_KEY
from tailcast.registry import all_analyses, get_analysis
from tailcast.table_text import arrow_table
from tailcast_store.blobs import pack_state, unpack_state

ANALYSES = [analysis.name for analysis in all_analyses()]
FORECASTING = [analysis.name for analysis in all_analyses() if isinstance(analysis, Forecasting)]
SAMPLES = tailcast.sample_datasets()


def prepared(name, data=SAMPLES, **changes):
    analysis = get_analysis(name)
    return prepare(analysis, analysis.spec.model_validate({**analysis.example, **changes}), data)


def result_of(ready, threads=1):
    return execute(ready, Execution(threads))[0]


@cache
def baseline(name):
    return result_of(prepared(name))


def forecasts(result):
    rows = pd.concat([result["backtest"], result["forecast"]])
    return rows.set_index(FORECAST_KEY)["value"]


def middle_origin(name):
    origins = baseline(name)["backtest"]["origin"].unique()
    return origins[len(origins) // 2]


def select(values, keep):
    return values[keep(values.index.get_level_values("origin"))]


@pytest.mark.parametrize("name", FORECASTING)
def test_corrupting_everything_after_an_origin_leaves_its_forecast_identical(name):
    origin, rng = middle_origin(name), np.random.default_rng(0)
    corrupted = {}
    for dataset, data in SAMPLES.items():
        later = data.frame.index.start_time > pd.Period(origin).end_time
        noise = np.where(later[:, None], rng.uniform(0.97, 1.03, data.frame.shape), 1)
        corrupted[dataset] = replace(data, frame=data.frame * noise)
    before, after = forecasts(baseline(name)), forecasts(result_of(prepared(name, corrupted)))
    assert select(after, lambda o: o <= origin).equals(select(before, lambda o: o <= origin))
    assert not after.equals(before)


@pytest.mark.parametrize("name", FORECASTING)
def test_a_forecast_is_the_same_from_any_backtest_start_and_live(name):
    origin, whole = middle_origin(name), forecasts(baseline(name))
    later = result_of(prepared(name, backtest={"start": str(pd.Period(origin) + 1)}))
    assert forecasts(later).equals(select(whole, lambda o: o >= origin))

    sample = {**get_analysis(name).example.get("sample", {}), "end": origin}
    live = result_of(prepared(name, backtest=None, sample=sample))["forecast"]
    assert live.set_index(FORECAST_KEY)["value"].equals(select(whole, lambda o: o == origin))


@pytest.mark.parametrize("name", ANALYSES)
def test_threads_change_no_bit(name):
    threaded = result_of(prepared(name), threads=3)
    assert not any(gap for _, gap in differences(baseline(name).tables, threaded.tables))
    assert threaded.findings == baseline(name).findings


@pytest.mark.parametrize("name", FORECASTING)
def test_the_stored_fit_gives_the_forecast(name):
    result = baseline(name)
    fits = [fit._replace(state=unpack_state(pack_state(fit.state))) for fit in result.fits]
    held = forecast_from(prepared(name).plan.methods, fits, result.summary["origin"])
    pd.testing.assert_frame_equal(held, result["forecast"], rtol=1e-12, atol=0)


# The news model's units are fixed by its priors.
@pytest.mark.parametrize("name", [name for name in FORECASTING if name != "news"])
def test_units_rescale_the_answer_and_nothing_else(name):
    ready = prepared(name)
    factor, unit = (100, "percent") if ready.spec.unit == "decimal" else (0.01, "decimal")
    series = {
        field: values * (1e4 if field.startswith(("predictors.", "transition.")) else factor)
        for field, values in ready.inputs.series.items()
    }
    spec = ready.spec.model_copy(update={"unit": unit})
    rescaled = result_of(prepare_inputs(ready.analysis, spec, replace(ready.inputs, series=series)))
    before, after = forecasts(baseline(name)), forecasts(rescaled)
    is_probability = before.index.get_level_values("measure").str.startswith("p_")
    size = before.abs().groupby(level="measure").transform("max")
    assert ((after / np.where(is_probability, 1, factor) - before).abs() <= 1e-6 * size).all()


@pytest.mark.parametrize("name", FORECASTING)
def test_forecasts_stand_beside_a_benchmark_and_never_cross(name):
    result = baseline(name)
    assert {"forecast", "backtest", "scores", "origins"} <= set(result.tables)
    assert any(method.is_benchmark for method in prepared(name).plan.methods.forecasters)
    assert "failed" not in set(result["origins"]["status"])
    quantiles = result["backtest"].query("measure == 'quantile'").sort_values("level")
    steps = quantiles.groupby(["series", "method", "origin", "horizon"])["value"].diff()
    assert not (steps < 0).any()


@pytest.mark.parametrize("name", ANALYSES)
def test_results_are_flat_dated_and_explained(name):
    reported = []
    result = execute(prepared(name), Execution(progress=reported.append))[0]
    assert reported[-1] == 1 and all(0 <= done <= 1 + 1e-9 for done in reported)
    assert result.findings and all(finding.endswith(".") for finding in result.findings)
    for table, rows in result.tables.items():
        assert not any(field.type.num_fields for field in arrow_table(rows).schema), table
        assert (
            "date" not in rows
            or rows["date"].is_monotonic_increasing
            or table
            in (
                "forecast",
                "backtest",
            )
        ), table


@pytest.mark.parametrize("name", ANALYSES)
def test_bad_input_is_refused_before_any_fit(name):
    with pytest.raises(ValidationError, match="misspelt"):
        prepared(name, misspelt=1)
    used = datasets_used(prepared(name).spec)
    for spoil in (lambda frame: frame.iloc[-3:], lambda frame: frame * 0 + 1) if used else ():
        spoilt = {dataset: replace(d, frame=spoil(d.frame)) for dataset, d in SAMPLES.items()}
        with pytest.raises(tailcast.InputError):
            prepared(name, spoilt)


def test_checking_a_spec_loads_no_compiler():
    script = """
import sys, tailcast
from tailcast.engine import prepare
from tailcast.registry import all_analyses
analyses = all_analyses()
assert not {"numba", "arch", "statsmodels", "scipy.stats"} & set(sys.modules), "on import"
samples = tailcast.sample_datasets()
already = set(sys.modules)
for analysis in analyses:
    prepare(analysis, analysis.spec.model_validate(analysis.example), samples)
assert not [name for name in set(sys.modules) - already if name.endswith("compiled")]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_kernel_releases_the_gil_and_lives_where_the_cache_key_looks():
    for name in ANALYSES:
        baseline(name)
    kernels = [
        value
        for module_name, module in list(sys.modules.items())
        if module_name.startswith("tailcast.")
        for value in vars(module).values()
        if isinstance(value, Dispatcher)
    ]
    assert kernels
    for kernel in kernels:
        assert kernel.targetoptions["nogil"] and kernel.py_func.__module__.endswith("kernels")
