"""Where forecasts come from, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import tailcast
from tailcast.analyses.encompassing.contests import line_up
from tailcast.analyses.encompassing.spec import EncompassingSpec
from tailcast.core.inputs import evaluate_inputs
from tailcast.core.needs import Reference
from tailcast.data.samples import sample_datasets
from tailcast.errors import InputError
from tests.analyses.encompassing.contest_data import job, market, outside, result, rows, run

MINE = {"levels": {"0.05": "d.right"}}


def numbers(outcome, table="tests"):
    return outcome[table].select_dtypes("number")


def warned(outcome, text):
    return any(text in warning for warning in outcome.warnings)


@pytest.mark.parametrize("freq", ["M", "Q", "W", "B"])
def test_a_job_a_model_and_expressions_give_the_same_numbers(freq):
    data = market(200, freq=freq)
    expected = run(outside(), data)
    for spec in (
        {"job": "past"},
        {"model": "past"},
        {"forecasts": {"mine": MINE, "prevailing": {"job": "past", "method": "prevailing"}}},
    ):
        found = run(spec | {"draws": 199}, data, past=job(data))
        for table in ("tests", "weights", "comparisons", "confidence_set", "fluctuation"):
            pd.testing.assert_frame_equal(numbers(found, table), numbers(expected, table))
        pd.testing.assert_frame_equal(found["design"], expected["design"])


def test_a_real_backtest_keeps_its_losses_and_lends_its_predictor():
    data = sample_datasets()
    spread = "sample_yields.baa - sample_yields.aaa"
    study = {
        "target": "sample_factors.mkt_rf",
        "predictors": {"spread": spread},
        "levels": [0.1, 0.9],
        "dynamics": "none",
        "benchmarks": ["prevailing"],
        "backtest": {"start": "2005-01"},
    }
    past = tailcast.run("quantile", study, data)
    found = tailcast.run("encompassing", {"job": "past"}, results={"past": past})
    both = found["scores"].merge(past["scores"], on=["method", "level"])
    assert len(both) == len(past["scores"])
    for column in ("n", "loss", "skill", "coverage", "kupiec_p"):
        np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], atol=1e-12)

    lagged = tailcast.series(f"lag({spread})", data)
    given = {"forecasts": {"own": {"job": "past", "method": "base", "predictor": spread}}}
    spec = EncompassingSpec.model_validate({"job": "past", **given})
    lineup = line_up(spec, evaluate_inputs(spec, data, {Reference("job", "past"): past}))
    for name in ("spread", "own"):
        last_return, predictor = lineup.pair(0.1, name).instruments
        np.testing.assert_array_equal(predictor, lagged[lineup.periods])
        np.testing.assert_array_equal(last_return[1:], lineup.outcomes[:-1])


def test_each_pair_uses_its_own_common_periods():
    data = market()
    data["late"] = data["mean"].where(np.arange(432) >= 100) - 0.07
    spec = {"job": "past", "forecasts": {"late": {"levels": {"0.05": "d.late"}}}, "draws": 199}
    found = run(spec, data, past=job(data.iloc[:400]))
    assert dict(found["tests"][["candidate", "n"]].values) == {"late": 300, "good": 400}
    assert set(found["confidence_set"]["n"]) == {300}
    alone = run({"job": "past", "draws": 199}, data, past=job(data.iloc[:400]))
    assert numbers(found).iloc[1].equals(numbers(alone).iloc[0])


def test_a_forecast_that_misses_the_others_does_not_cost_them_their_confidence_set():
    data = market(200)
    past = result(
        rows(data.iloc[:40], "early", "right"),
        rows(data.iloc[60:], "late", "right"),
        rows(data, "prevailing", "noisy"),
    )
    found = run({"job": "past", "draws": 199}, past=past)
    members = found["confidence_set"][["method", "n"]].values.tolist()
    assert members == [["late", 140], ["prevailing", 140]]
    assert warned(found, "does not judge early")


def test_a_newcomer_with_too_few_breaches_does_not_stop_the_others_being_judged():
    data = market().assign(timid=lambda frame: 3 * frame["right"])
    past = result(
        rows(data, "timid", "timid"),
        rows(data.iloc[-35:], "new", "right"),
        rows(data, "prevailing", "noisy"),
    )
    found = run({"job": "past", "draws": 199}, past=past)
    members = found["confidence_set"][["method", "n", "included"]].values.tolist()
    assert members == [["timid", 432, False], ["prevailing", 432, True]]
    assert warned(found, "does not judge new") and warned(found, "concerns only new")


def test_the_sample_and_levels_narrow_the_comparison():
    data = market()
    upper = job(data.assign(right=-data["right"], noisy=-data["noisy"]), level=0.95)
    past = result(job(data)["backtest"], upper["backtest"])
    spec = {"job": "past", "levels": [1 - 0.95], "sample": {"start": "1980-01", "end": "1989-12"}}
    found = run(spec, past=past)
    assert found["tests"][["level", "n"]].values.tolist() == [[0.05, 120]]
    assert (found.summary["start"], found.summary["end"]) == ("1980-01", "1989-12")


def test_a_level_that_only_one_side_has_is_named():
    source = {"levels": {"0.05": "d.right", "0.01": "1.4 * d.right"}}
    found = run({"job": "past", "forecasts": {"mine": source}}, past=job(market()))
    assert set(found["tests"]["level"]) == {0.05}
    assert warned(found, "mine is not compared at level 0.01")


def test_a_record_counts_live_forecasts_and_skips_unknown_outcomes():
    data = market(100)
    data.iloc[-1, 0] = np.nan
    record = job(data, kind=["backfill"] * 90 + ["live"] * 10)
    sources = run({"model": "saved"}, saved=record)["sources"]
    assert sources[["n", "live"]].values.tolist() == [[99, 9], [99, 9]]


def test_failed_origins_and_short_methods_are_reported():
    data = market()
    past = result(
        rows(data.drop(data.index[50]), "good", "right"),
        rows(data.iloc[:10], "brief", "right"),
        rows(data, "prevailing", "noisy"),
    )
    found = run({"job": "past"}, past=past)
    assert found["tests"][["candidate", "n"]].values.tolist() == [["good", 431]]
    assert warned(found, "Left out: brief")
    assert warned(found, "inside the span are left out for good")


def test_series_and_horizons_are_chosen_never_mixed():
    first, second = market(seed=1), market(seed=2)
    past = result(
        job(first, series="winners")["backtest"],
        job(second, series="losers")["backtest"],
        job(first, series="losers", horizon=3)["backtest"],
    )
    with pytest.raises(InputError, match=r'winners, losers\. Set "series"'):
        run({"job": "past"}, past=past)
    with pytest.raises(InputError, match=r"horizon 6.*1, 3"):
        run({"job": "past", "series": "losers", "horizon": 6}, past=past)
    for horizon, data in ((1, second), (3, first)):
        found = run({"job": "past", "series": "losers", "horizon": horizon}, past=past)
        np.testing.assert_array_equal(found["design"]["target"], data["r"])


def test_the_target_is_compounded_over_the_horizon():
    data = market()
    found = run(outside("lag(d.right, 2) * 1.7", "lag(d.noisy, 2) * 1.7", horizon=3), data)
    compounded = (1 + data["r"]).rolling(3).apply(np.prod).dropna() - 1
    np.testing.assert_allclose(found["design"]["target"], compounded, atol=1e-14)
    with pytest.raises(InputError, match="overlapping 12-period"):
        run(outside(horizon=12, target="sum(d.r, 12)"))
    assert warned(run(outside("3 * d.right", "3 * d.noisy", target="sum(d.r, 12)")), '"horizon"')


def test_percent_outcomes_are_refused_until_scaled():
    data = market()
    source = {"job": "percent", "method": "good"}
    results = {"past": job(data), "percent": job(100 * data)}
    with pytest.raises(InputError, match=r'percent and decimal.*"scale": 0\.01'):
        run({"job": "past", "forecasts": {"mine": source}}, **results)
    found = run({"job": "past", "forecasts": {"mine": source | {"scale": 0.01}}}, **results)
    np.testing.assert_allclose(*numbers(found).to_numpy(float), rtol=1e-6)


def test_revised_outcomes_warn_and_other_returns_are_refused():
    data = market()
    spec = {"job": "past", "target": "d.r"}
    found = run(spec, data.round(4), past=job(data))
    assert warned(found, "differ slightly")
    np.testing.assert_array_equal(found["design"]["target"], data["r"].round(4))
    for other in ("d.r + 0.003", "lag(d.r)"):
        with pytest.raises(InputError, match="different returns"):
            run(spec | {"target": other}, data, past=job(data))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (outside("100 * d.right"), '"scale": 0.01'),
        (outside("d.right / 100"), '"scale": 100'),
        (outside("100 * d.mean", "d.noisy_mean", None), '"scale": 0.01'),
        (outside("-d.right"), "wrong tail.*minus"),
        (outside(level=0.95), r"wrong tail.*level 0\.05\.$"),
        (outside("ma(d.r, 36) - 1.645 * sd(d.r, 36)"), r"looks ahead.*lag\(x\)"),
        (outside("ma(d.r, 60)", "d.mean", None), "looks ahead"),
        (outside("d.r", "d.mean", None), "looks ahead"),
        (outside(benchmark="quarterly(d.noisy, 'last')"), "quarterly but target is monthly"),
        (outside(target="100 + sum(d.r, 36)"), "price or other level"),
        (outside(sample={"end": "1971-12"}), "fewer than 30 periods.*1970-01 to 1971-12"),
        (outside(sample={"start": "2020-01"}), "no row in the sample"),
        (outside(levels=[0.5]), "has no level 0.5. It has level 0.05"),
        (outside() | {"benchmark": "garch"}, "one of mine, other"),
        ({"job": "empty"}, "no past forecasts"),
        ({"job": "chances"}, "forecasts p_recession"),
        ({"job": "daily", "forecasts": {"mine": MINE}}, "daily but .* is monthly"),
        ({"job": "past", "forecasts": {"good": MINE}}, "already has a method named good"),
        ({"job": "past", "forecasts": {"mine": {"job": "past"}}}, "methods good, prevailing"),
        ({"job": "past", "forecasts": {"mine": {"mean": "d.mean"}}}, "mine has the mean"),
    ],
)
def test_a_slip_is_refused_with_its_fix(spec, message):
    results = {
        "past": job(market()),
        "empty": result(),
        "chances": job(market(40), measure="p_recession"),
        "daily": job(market(40, freq="B")),
    }
    with pytest.raises(InputError, match=message):
        run(spec, **results)


def test_a_gap_in_outside_forecasts_is_refused_inside_the_sample_only():
    data = market()
    data.loc["1980-03", "right"] = np.nan
    with pytest.raises(
        InputError, match=r"forecasts\.mine\.levels\.0\.05 has no value for 1980-03"
    ):
        run(outside(), data)
    assert run(outside(sample={"start": "1980-04"}), data).summary["n"] == 309


@pytest.mark.parametrize("persistence", [0.0, 0.9])
def test_great_skill_is_not_taken_for_hindsight(persistence):
    rng, data = np.random.default_rng(3), market()
    data["mean"] = pd.Series(rng.standard_normal(432)).ewm(alpha=1 - persistence).mean().values
    data["r"] = data["mean"] + 0.5 * data["mean"].std() * rng.standard_normal(432)
    found = run(outside("d.mean", "0 * d.mean", None), data)
    assert found["tests"]["verdict"].item() == "candidate"
    assert not warned(found, "react")


def test_crossing_quantiles_are_scored_as_given():
    spec = outside()
    spec["forecasts"]["mine"]["levels"]["0.1"] = "d.noisy"
    spec["forecasts"]["other"]["levels"]["0.1"] = "d.noisy + 0.01"
    assert warned(run(spec), "quantiles of mine cross")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({}, "at least two"),
        (outside(target=None), 'need a "target"'),
        ({"job": "a", "model": "b"}, '"job" or "model"'),
        ({"job": "a", "forecasts": {"x": {"job": "b", "mean": "d.r"}}}, "give one of"),
        ({"job": "a", "forecasts": {"x": {"mean": "d.r", "method": "y"}}}, "go with"),
        ({"job": "a", "forecasts": {"x": {"levels": {"5": "d.r"}}}}, "less than 1"),
        ({"job": "a", "forecasts": {"x": {"levels": {"0.1": "d.r", "0.10": "d.r"}}}}, "twice"),
    ],
)
def test_a_malformed_spec_is_refused(spec, message):
    with pytest.raises(ValidationError, match=message):
        EncompassingSpec.model_validate(spec)


def test_a_stored_spec_reads_back_the_same():
    spec = EncompassingSpec.model_validate(outside(level=1e-5))
    assert EncompassingSpec.model_validate(spec.model_dump(mode="json")) == spec
