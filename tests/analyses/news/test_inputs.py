import warnings

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import tailcast
from tailcast.data.frames import DataWarning
from tailcast.errors import InputError
from tests.analyses.news.economy import SPEC, economy, run_news


def says(sentences, words):
    return any(words in sentence for sentence in sentences)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"survey": "100 * us.survey"}, "divide it by 100"),
        ({"survey": "us.survey - 0.5"}, "probability from 0 to 1"),
        ({"survey": "0 * us.survey"}, "constant"),
        ({"growth": "us.growth / 100"}, "percent a quarter"),
        ({"growth": "4 * us.growth"}, "not annualised"),
        ({"growth": "5000 + 30 * us.growth"}, "logdiff"),
        ({"growth": "1 + us.growth / 100"}, "percent a quarter"),
        ({"recessions": "us.survey"}, "0 or 1"),
        ({"sample": {"end": "1991Q1"}}, "at least 8"),
        ({"sample": {"start": "2015Q1"}}, "no quarter to fit"),
        ({"backtest": {"start": "1990Q3"}}, "earliest start is 1992Q1"),
    ],
)
def test_unusable_series_are_refused_with_the_fix(fields, message):
    with pytest.raises(InputError, match=message):
        run_news(economy(), **fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"news_accuracy": 0.4},
        {"news_accuracy": 0.8, "survey": None},
        {"priors": {"mu1": -1.0, "mu2": 1.0}},
        {"priors": {"q11": {"a": 0, "b": 1}}},
        {"exclude": ["2020-04"]},
    ],
)
def test_impossible_specs_are_refused(fields):
    with pytest.raises(ValidationError):
        run_news(economy(), **fields)


def test_monthly_growth_is_refused():
    monthly = economy().set_axis(pd.period_range("1990-01", periods=60, freq="M"))
    with pytest.raises(InputError, match="monthly, but the model is quarterly"):
        tailcast.run("news", {"growth": "us.growth"}, {"us": monthly})


@pytest.mark.parametrize(("value", "message"), [(np.nan, "no value for 1995Q1"), (690, "break")])
def test_a_gap_or_break_in_growth_is_refused_unless_excluded(value, message):
    frame = economy()
    frame.loc["1995Q1", "growth"] = value
    with pytest.raises(InputError, match=message):
        run_news(frame)
    expected = run_news(economy(), exclude=["1995Q1"])["parameters"]
    pd.testing.assert_frame_equal(run_news(frame, exclude=["1995Q1"])["parameters"], expected)


def test_certain_and_missing_surveys_are_filtered():
    frame = economy()
    frame.iloc[[10, 20, 30, -1], 1] = [0, 1, np.nan, np.nan]
    result = run_news(frame)
    assert np.isfinite(result["probabilities"].select_dtypes("number")).all(axis=None)
    outlook = result["probabilities"]["recession_next"]
    assert outlook[10] < 0.1 < 0.5 < outlook[20]
    assert result.summary["origin"] == "2004Q4"
    assert says(result.findings, "no survey in 1997Q3, 2004Q4")
    assert says(result.findings, "1992Q3, 1995Q1")
    assert says(result.warnings, "survey ends in 2004Q3")


def test_the_survey_sets_the_default_start_and_leads_growth_by_one_quarter_at_most():
    frame = economy()
    frame.iloc[:12, 1], frame.iloc[-5:, 0] = np.nan, np.nan
    result = run_news(frame)
    assert result["design"]["period"].iloc[[0, -1]].tolist() == ["1993Q1", "2003Q4"]
    assert says(result.warnings, "surveys after 2003Q4 are not used")
    assert run_news(frame, sample={"start": "1990Q1"})["design"]["period"][0] == "1990Q1"


def test_2020_is_set_aside_by_default_and_flagged_if_not():
    frame = economy(80, start="2005Q1")
    ordinary = run_news(frame, exclude=[], particles=2000)
    frame.loc["2020Q2":"2020Q3", "growth"] = [-8.2, 7.5]
    default, kept = (run_news(frame, particles=2000, **f) for f in ({}, {"exclude": []}))
    assert default.summary["sigma2"] == pytest.approx(ordinary.summary["sigma2"], rel=0.1)
    assert says(default.findings, "2020Q2, 2020Q3 is treated as missing")
    assert kept.summary["sigma2"] > 1.5 * default.summary["sigma2"]
    assert says(kept.warnings, "% in 2020Q2 is far outside")
    assert kept["diagnostics"]["effective_sample_size"].min() > 200


def test_a_survey_dated_by_the_quarter_forecast_gives_the_same_answer():
    frame = economy()
    chart = frame[["survey"]].set_axis(frame.index + 1).add_prefix("anxious_index_")
    both, survey = pd.concat([frame, chart], axis=1), "us.anxious_index_survey"
    moved = run_news(both, survey=survey, survey_dated_by="forecast_quarter")
    pd.testing.assert_frame_equal(moved["probabilities"], run_news(frame)["probabilities"])
    assert not moved.warnings
    assert says(run_news(both, survey=survey).warnings, "forecast_quarter")


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"survey_dated_by": "forecast_quarter"},
        {"survey": "splice(chart.anxious_index / 100, us.survey)"},
    ],
)
def test_the_publishers_chart_file_is_moved_back_once(tmp_path, fields):
    frame = economy()
    frame["survey"] = np.ceil(128 * frame["survey"]) / 128
    # A splice takes its last ten quarters from the series that is dated by survey quarter.
    charted = frame["survey"].iloc[: 50 if "survey" in fields else None]
    lines = [f"{(q + 1).year},{(q + 1).quarter},{100 * p},0" for q, p in charted.items()]
    file = tmp_path / "chart.csv"
    file.write_text("\n".join(["Obs Year,Obs Quarter,Anxious Index,RECESS", *lines]))
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        chart = tailcast.read(file)
    spec = SPEC | {"survey": "chart.anxious_index / 100"} | fields
    result = tailcast.run("news", spec, {"us": frame, "chart": chart})
    pd.testing.assert_frame_equal(result["design"], run_news(frame)["design"])
    assert says(result.findings, "moved back one quarter")
    assert not result.warnings
    assert str(chart.frame.index[0]) == "1990Q2"


def test_a_collapse_of_the_particles_anywhere_in_the_history_draws_a_warning():
    result = run_news(economy(20), news_accuracy=0.999, particles=100)
    assert result["diagnostics"]["effective_sample_size"].min() < 30
    assert says(result.warnings, "effective sample size of only")


def test_an_upside_down_survey_draws_a_warning():
    assert says(run_news(economy(), survey="1 - us.survey").warnings, "use 1 - x")


@pytest.mark.parametrize(
    ("fields", "methods"),
    [
        ({}, ["news", "no_news", "no_survey"]),
        ({"news_accuracy": 0.5}, ["no_news", "no_survey"]),
        ({"survey": None}, ["no_survey"]),
    ],
)
def test_the_plain_tables_hold_the_variant_asked_for(fields, methods):
    result = run_news(economy(20), compare=True, **fields)
    assert result["variant_probabilities"]["method"].unique().tolist() == methods
    assert result["probabilities"]["method"].tolist() == [methods[0]] * 20
    assert result["parameters"]["parameter"].nunique() == (6 if methods == ["no_survey"] else 9)


def test_priors_in_another_unit_rescale_the_answer():
    priors = {
        "mu1": {"mean": 3.4, "sd": 1.0},
        "mu2": {"mean": -1.2, "sd": 1.4},
        "sigma1": {"median": 2.6, "log_sd": 0.3},
        "sigma2": {"median": 3.6, "log_sd": 0.3},
    }
    plain, annual = run_news(economy()), run_news(economy(), growth="4 * us.growth", priors=priors)
    assert annual.summary["mu2"] == pytest.approx(4 * plain.summary["mu2"], rel=1e-6)
    np.testing.assert_allclose(*(r["probabilities"]["recession"] for r in (annual, plain)), 1e-6)
