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
from tailcast.analyses import all_analyses, get_analysis
from tailcast.core.inputs import datasets_used
from tailcast.core.specs import DataSpec
from tailcast.engine.agreement import differences
from tailcast.engine.analysis import Forecasting
from tailcast.engine.running import execute, prepare, prepare_inputs
from tailcast.forecasting.held_fits import forecast_from, origins_of
from tailcast.forecasting.tracks import FORECAST_KEY
from tailcast.numerics.execution import Execution
from tailcast.presentation.table_text import arrow_table
from tailcast_store.blobs import pack_state, unpack_state

ANALYSES = [analysis.name for analysis in all_analyses()]
FORECASTING = [analysis.name for analysis in all_analyses() if isinstance(analysis, Forecasting)]
SAMPLES = tailcast.sample_datasets()
# The others read no data, so neither dates nor units apply to them.
ON_DATA = [analysis.name for analysis in all_analyses() if issubclass(analysis.spec, DataSpec)]


def prepared(name, data=SAMPLES, **changes):
    analysis = get_analysis(name)
    return prepare(analysis, analysis.spec.model_validate({**analysis.example, **changes}), data)


def result_of(ready, threads=1):
    return execute(ready, Execution(threads))[0]


@cache
def watched(name):
    """The example's result, and the progress that it reported."""
    reported = []
    return execute(prepared(name), Execution(progress=reported.append))[0], reported


def baseline(name):
    return watched(name)[0]


def forecasts(result):
    rows = pd.concat([result["backtest"], result["forecast"]])
    return rows.set_index(FORECAST_KEY)["value"]


def middle_origin(name):
    origins = baseline(name)["backtest"]["origin"].unique()
    return origins[len(origins) // 2]


@cache
def started_later(name):
    """From the middle origin, with one subperiod that holds all of it and one that is empty."""
    start = str(pd.Period(middle_origin(name)) + 1)
    subperiods = [{"start": start}, {"end": "1930-12"}]
    return result_of(prepared(name, backtest={"start": start, "subperiods": subperiods}))


def corrupted_after(period):
    corrupted, rng = {}, np.random.default_rng(0)
    for dataset, data in SAMPLES.items():
        later = data.frame.index.start_time > pd.Period(period).end_time
        noise = np.where(later[:, None], rng.uniform(0.97, 1.03, data.frame.shape), 1)
        corrupted[dataset] = replace(data, frame=data.frame * noise)
    return corrupted


def select(values, keep):
    return values[keep(values.index.get_level_values("origin"))]


@pytest.mark.parametrize("name", FORECASTING)
def test_corrupting_everything_after_an_origin_leaves_its_forecast_identical(name):
    origin = middle_origin(name)
    corrupted = corrupted_after(origin)
    before, after = forecasts(baseline(name)), forecasts(result_of(prepared(name, corrupted)))
    assert select(after, lambda o: o <= origin).equals(select(before, lambda o: o <= origin))
    assert not after.equals(before)


@pytest.mark.parametrize("name", FORECASTING)
def test_a_forecast_is_the_same_from_any_backtest_start_and_live(name):
    origin, whole = middle_origin(name), forecasts(baseline(name))
    assert forecasts(started_later(name)).equals(select(whole, lambda o: o >= origin))

    sample = {**get_analysis(name).example.get("sample", {}), "end": origin}
    live = result_of(prepared(name, backtest=None, sample=sample))["forecast"]
    # A portfolio's holdings are forecast, but only the portfolio has a backtest.
    live = live[live["series"].isin(baseline(name)["backtest"]["series"])]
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
    held = forecast_from(prepared(name).plan.roster, fits, origins_of(result["forecast"]))
    pd.testing.assert_frame_equal(held, result["forecast"], rtol=1e-12, atol=0)


@pytest.mark.parametrize("name", ON_DATA)
def test_nothing_after_the_samples_end_reaches_any_table(name):
    sample = {**get_analysis(name).example.get("sample", {}), "end": "2008Q4"}
    changes = {"sample": sample} | (
        {"backtest": {"start": "2008Q4"}} if name in FORECASTING else {}
    )
    before, after = (
        result_of(prepared(name, data, **changes)) for data in (SAMPLES, corrupted_after("2008Q4"))
    )
    assert not any(gap for _, gap in differences(before.tables, after.tables))


@pytest.mark.parametrize("name", sorted(set(ON_DATA) - set(FORECASTING)))
def test_a_studys_p_values_are_the_same_in_any_units(name):
    ready = prepared(name)
    series = {field: values / 100 for field, values in ready.inputs.series.items()}
    for values in series.values():
        values.attrs.pop("unit", None)
    spec = ready.spec.model_copy(update={"unit": "decimal"})
    rescaled = result_of(prepare_inputs(ready.analysis, spec, replace(ready.inputs, series=series)))
    tested = [
        (table, column)
        for table, rows in rescaled.tables.items()
        for column in rows
        if column.endswith(("_p", "p_value"))
    ]
    assert tested
    for table, column in tested:
        np.testing.assert_allclose(
            rescaled[table][column], baseline(name)[table][column], atol=1e-6
        )


def test_the_news_model_rescales_with_its_priors():
    priors = {
        "mu1": {"mean": 3.4, "sd": 1.0},
        "mu2": {"mean": -1.2, "sd": 1.4},
        "sigma1": {"median": 2.6, "log_sd": 0.3},
        "sigma2": {"median": 3.6, "log_sd": 0.3},
    }
    yearly = prepared("news", growth="400 * logdiff(sample_macro.realgdp)", priors=priors)
    assert_rescaled(forecasts(baseline("news")), forecasts(result_of(yearly)), 4)


def assert_rescaled(before, after, factor):
    is_probability = before.index.get_level_values("measure").str.startswith("p_")
    size = before.abs().groupby(level="measure").transform("max")
    assert ((after / np.where(is_probability, 1, factor) - before).abs() <= 1e-6 * size).all()


@pytest.mark.parametrize("name", [name for name in FORECASTING if name != "news"])
def test_units_rescale_the_answer_and_nothing_else(name):
    ready = prepared(name)
    was, *_ = baseline(name).provenance["units"].values()
    factor, unit = (100, "percent") if was == "decimal" else (0.01, "decimal")
    series = {
        field: values * (1e4 if field.startswith(("predictors.", "transition.")) else factor)
        for field, values in ready.inputs.series.items()
    }
    for values in series.values():
        values.attrs.pop("unit", None)
    # A shock is in the unit of the returns, and no forecast depends on it.
    spec = ready.spec.model_copy(update={"unit": unit, "stresses": {}})
    rescaled = result_of(prepare_inputs(ready.analysis, spec, replace(ready.inputs, series=series)))
    assert_rescaled(forecasts(baseline(name)), forecasts(rescaled), factor)


@pytest.mark.parametrize("name", FORECASTING)
def test_forecasts_stand_beside_a_benchmark_and_never_cross(name):
    result = baseline(name)
    assert {"forecast", "backtest", "scores", "origins", "series"} <= set(result.tables)
    assert "prevailing" in set(result["forecast"]["method"])
    assert "failed" not in set(result["origins"]["status"])
    quantiles = result["backtest"].query("measure == 'quantile'").sort_values("level")
    steps = quantiles.groupby(["series", "method", "origin", "horizon"])["value"].diff()
    assert not (steps < 0).any()


@pytest.mark.parametrize("name", ANALYSES)
def test_results_are_flat_dated_and_explained(name):
    result, reported = watched(name)
    assert reported[-1] == 1 and all(0 <= done <= 1 + 1e-9 for done in reported)
    assert result.findings and all(finding.endswith(".") for finding in result.findings)
    for table, rows in result.tables.items():
        assert not any(field.type.num_fields for field in arrow_table(rows).schema), table
        is_by_origin = table in ("forecast", "backtest")
        assert is_by_origin or "date" not in rows or rows["date"].is_monotonic_increasing, table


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
from tailcast.engine.running import prepare
from tailcast.analyses import all_analyses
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


@pytest.mark.parametrize("name", FORECASTING)
def test_every_score_table_is_repeated_for_each_subperiod_and_an_empty_one_is_named(name):
    result = started_later(name)
    for table in {"scores", *get_analysis(name).scores}:
        whole = result[table]
        pd.testing.assert_frame_equal(result[f"subperiod_{table}"][list(whole)], whole)
    assert sum("subperiods.1 holds no forecast" in warning for warning in result.warnings) == 1


@pytest.mark.parametrize(
    "name", [n for n in FORECASTING if "predictors" in get_analysis(n).spec.model_fields]
)
def test_a_predictor_that_ends_early_is_named(name):
    yields = SAMPLES["sample_yields"]
    data = {**SAMPLES, "sample_yields": replace(yields, frame=yields.frame[:"2016-03"])}
    predictors = {"ended": "sample_yields.baa - sample_yields.aaa"}
    changes = {"restrictions": None} if name == "predictability" else {}
    result = result_of(prepared(name, data, predictors=predictors, backtest=None, **changes))
    [row] = result["series"].to_dict("records")
    assert (row["origin"], row["status"]) == ("2016-03", "waiting")
    assert "predictors.ended ends in 2016-03" in row["detail"] and row["detail"] in result.warnings
