"""Verdicts, awkward forecasts and invariance, through `tailcast.run`."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.analyses.encompassing.contest_data import market, outside, run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    ("candidate", "benchmark", "verdict", "weights"),
    [
        ("{right}", "{noisy}", "candidate", [1, 0]),
        ("{noisy}", "{right}", "benchmark", [0, 1]),
        ("{noisy}", "2 * {right} - {noisy}", "combine", [0.5, 0.5]),
    ],
)
@pytest.mark.parametrize("level", [0.05, None])
def test_known_verdicts_and_weights(candidate, benchmark, verdict, weights, level):
    names = {"right": "d.right", "noisy": "d.noisy"}
    if level is None:
        names = {"right": "d.mean", "noisy": "d.noisy_mean"}
    spec = outside(candidate.format(**names), benchmark.format(**names), level)
    found = run(spec, market(2000, freq="B"))
    assert found["tests"]["verdict"].item() == verdict
    slopes = found["weights"].query("term != 'const'")
    assert (abs(slopes["estimate"] - weights) < 3 * slopes["std_error"]).all()
    if verdict != "combine":
        assert found["comparisons"]["better"].item() == verdict
        assert found["confidence_set"]["included"].tolist() == [bool(w) for w in weights]


@pytest.mark.parametrize(
    ("candidate", "benchmark", "terms", "df"),
    [
        ("d.right", "d.noisy", ["const", "candidate", "benchmark"], 2),
        ("d.right", "0 * d.r - 0.07", ["candidate", "benchmark"], 2),
        ("d.right", "0.01 * d.noisy - 0.07", ["candidate", "benchmark"], 2),
        ("d.right", "d.right - 0.02", ["candidate", "benchmark"], 2),
        ("d.right", "1.5 * d.right", ["const", "candidate"], 1),
        ("0 * d.r - 0.07", "0 * d.r - 0.1", ["candidate"], 1),
    ],
)
def test_terms_that_cannot_be_told_apart_are_dropped(candidate, benchmark, terms, df):
    found = run(outside(candidate, benchmark))
    assert found["weights"]["term"].tolist() == terms
    assert found["weights"]["std_error"].gt(0).all()
    test = found["tests"].iloc[0]
    assert (test["df"], test["verdict"]) == (df, "candidate")
    assert pd.isna(test["note"]) == (len(terms) == 3)


def test_a_zero_forecast_has_no_weight():
    found = run(outside("d.mean", "0 * d.r", 0.5))
    assert found["weights"]["term"].tolist() == ["const", "candidate"]
    assert found["tests"][["df", "verdict"]].values.tolist() == [[1, "candidate"]]


def test_the_constant_is_kept_on_request_unless_it_is_redundant():
    found = run(outside(benchmark="0.01 * d.noisy - 0.07", keep_constant=True))
    assert "const" in found["weights"]["term"].tolist()
    found = run(outside(benchmark="0 * d.r - 0.07", keep_constant=True))
    assert "const" not in found["weights"]["term"].tolist()


@pytest.mark.parametrize("level", [0.5, None])
def test_identical_forecasts_cannot_be_told_apart(level):
    found = run(outside("d.mean", "d.mean * 100 / 100", level))
    assert found["tests"][["df", "verdict"]].values.tolist() == [[0, "cannot_tell"]]
    assert found["confidence_set"]["included"].all()
    assert found["weights"].empty
    assert "the same forecast" in found.findings[1]


def test_forecasts_that_are_never_breached_still_get_a_report():
    found = run(outside("0 * d.r - 0.19", "0 * d.r - 0.2", 0.01), market(60))
    assert found["scores"]["hits"].tolist() == [0, 0]
    assert found["tests"]["verdict"].item() == "cannot_tell"
    assert any("Fewer than 5" in warning for warning in found.warnings)


def test_a_biased_winner_is_pointed_out():
    found = run(outside("d.right + 0.03"))
    assert found["tests"]["verdict"].item() == "candidate"
    assert "only once a constant is added" in found.findings[-1]


def test_the_fluctuation_path_finds_a_break():
    data = market()
    late = np.arange(432) >= 216
    data["first"] = data["right"] - 0.1 * late
    data["second"] = data["right"] - 0.1 * ~late
    found = run(outside("d.first", "d.second", draws=999), data)
    path, comparison = found["fluctuation"], found["comparisons"].iloc[0]
    assert comparison["better"] == "cannot_tell"
    assert comparison["fluctuation_p"] <= 0.05
    assert path["statistic"].iloc[0] > path["critical_value"].iloc[0] > 0
    assert path["statistic"].iloc[-1] < -path["critical_value"].iloc[-1]
    assert (path["period"].iloc[0], len(path)) == ("1980-10", 432 - 130 + 1)
    saved = 432 * (comparison["benchmark_loss"] - comparison["loss"])
    assert path["loss_saved"].iloc[-1] == pytest.approx(saved)


def wide_spec():
    def source(lower, mean):
        return {"levels": {"0.05": lower, "0.5": mean, "0.95": f"-({lower})"}, "mean": mean}

    forecasts = {
        "mine": source("d.right", "d.mean"),
        "slow": source("lag(ma(d.noisy, 60))", "lag(ma(d.r, 60))"),
        "other": source("d.noisy", "d.noisy_mean"),
    }
    return outside() | {"forecasts": forecasts}


def test_threads_change_nothing():
    one, three = run(wide_spec()), run(wide_spec(), threads=3)
    json.dumps(one.summary, allow_nan=False)
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, three[name], check_exact=True)


@pytest.mark.parametrize("scale", [100, 1e-4])
def test_units_change_only_the_units(scale):
    data = market().round(3)
    plain, scaled = run(wide_spec(), data), run(wide_spec(), data * scale)
    in_units = ["loss", "benchmark_loss", "loss_saved"]
    for name in ("tests", "scores", "comparisons", "confidence_set", "fluctuation"):
        first, second = (r[name].drop(columns=in_units, errors="ignore") for r in (plain, scaled))
        pd.testing.assert_frame_equal(first, second, rtol=1e-6)
    factors = np.where(plain["weights"]["term"] == "const", scale, 1)[:, None]
    columns = ["estimate", "std_error", "gmm_estimate", "gmm_std_error"]
    expected = plain["weights"][columns] * factors
    np.testing.assert_allclose(scaled["weights"][columns], expected, rtol=1e-6, atol=1e-12)


def test_a_lead_that_no_breach_has_tested_is_not_called_real():
    data = market(60)
    data["r"] = data["r"].clip(lower=-0.07)
    found = run(outside("0 * d.r - 0.08", "0 * d.r - 0.1"), data)
    assert found["scores"]["hits"].tolist() == [0, 0]
    assert found["comparisons"]["better"].item() == "cannot_tell"
    assert found["confidence_set"]["included"].all()
    assert "too few forecasts or breaches" in found.findings[1]


def test_an_outcome_that_equals_its_forecast_is_no_hit_in_any_units():
    data = market().round(2)
    spec = outside("0 * d.r - 0.07", "0 * d.r - 0.05")
    hits = [(data["r"] < forecast).sum() for forecast in (-0.07, -0.05)]
    assert run(spec, data * 100 * 0.01)["scores"]["hits"].tolist() == hits
    assert run(spec, data - 1e-16)["scores"]["hits"].tolist() == hits
