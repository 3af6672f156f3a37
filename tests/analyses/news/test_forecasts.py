from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tailcast.analyses.news import ANALYSIS, filtering
from tailcast.analyses.news.learning import Learner
from tailcast.data.frames import as_dataset
from tailcast.engine.running import prepare
from tailcast.forecasting.forecaster import Window
from tests.analyses.news.economy import FIXED, SPEC, TRUTH, economy, run_news

BACKTEST = {"start": "2001Q1"}


def lead_forecaster(frame, **fields):
    spec = ANALYSIS.spec.model_validate(SPEC | fields)
    return prepare(ANALYSIS, spec, {"us": as_dataset(frame)}).plan.roster.forecasters[0]


def values(result, table="forecast", method="news"):
    return result[table].query("method == @method")["value"].to_numpy()


def test_fixed_parameters_forecast_the_two_normal_mixture():
    result = run_news(economy(), **FIXED)
    recession, decline, mean, volatility, *quantiles = values(result)
    states = result["states"]
    assert recession == pytest.approx(states["probability"] @ states["recession_next"])
    weights = np.array([1 - recession, recession])
    parts = stats.norm([TRUTH["mu1"], TRUTH["mu2"]], [TRUTH["sigma1"], TRUTH["sigma2"]])
    assert [decline, mean] == pytest.approx([weights @ parts.cdf(0), weights @ parts.mean()])
    assert volatility**2 == pytest.approx(weights @ parts.moment(2) - mean**2)
    levels = [weights @ parts.cdf(quantile) for quantile in quantiles]
    assert levels == pytest.approx([0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95], abs=1e-10)


@pytest.mark.parametrize(
    "estimation", [{}, {"refit_every": 4}, {"window": "rolling", "size": 20, "refit_every": 8}]
)
def test_the_walk_is_fit_and_predict(estimation):
    frame = economy()
    result = run_news(frame, estimation=estimation, backtest=BACKTEST)
    forecaster = lead_forecaster(frame, estimation=estimation)
    origins = result["origins"].query("method == 'news'")
    made = pd.concat([result["backtest"], result["forecast"]]).query("method == 'news'")
    for _, origin in origins.iloc[[2, -1]].iterrows():
        stop = frame.index.get_loc(origin["fitted_through"]) + 1
        window = Window(stop - origin["n"], stop)
        row = frame.index.get_loc(origin["origin"]) + 1
        direct = forecaster.predict(forecaster.fit(window).state, window, row)
        np.testing.assert_array_equal(direct, made[made["origin"] == origin["origin"]]["value"])
    assert len(result["probabilities"]) == len(frame)


def test_later_data_change_nothing_earlier():
    frame = economy()
    changed = frame.copy()
    changed.loc["2003Q1":, ["growth", "survey"]] = [-2.0, 0.9]
    first, second = (run_news(f, compare=True, backtest=BACKTEST) for f in (frame, changed[:-3]))
    for table in ("variant_parameters", "variant_probabilities", "variant_uncertainty"):
        pd.testing.assert_frame_equal(
            *(r[table].query("period < '2003Q1'") for r in (first, second)), check_exact=True
        )
    earlier = [r["backtest"].query("origin < '2003Q1'")["value"] for r in (first, second)]
    np.testing.assert_array_equal(*earlier)


def test_threads_do_not_change_a_bit(monkeypatch):
    monkeypatch.setattr(filtering, "THREADED_WORK", 0)
    one, two = (run_news(economy(), threads=threads, particles=5000) for threads in (1, 2))
    for table in one.tables:
        pd.testing.assert_frame_equal(one[table], two[table], check_exact=True)
    assert sum(array.nbytes for array in one.fits[0].state.values()) < 300_000


def test_the_report_reuses_the_walk(monkeypatch):
    steps, step = [], Learner.step
    monkeypatch.setattr(Learner, "step", lambda self: (steps.append(1), step(self)))
    run_news(economy(), backtest=BACKTEST)
    assert len(steps) == 60


def test_a_held_fit_answers_to_revisions_new_quarters_and_scenarios():
    frame, window = economy(), Window(0, 59)
    state = run_news(frame[:59]).fits[0].state
    longer = lead_forecaster(frame)
    np.testing.assert_array_equal(longer.predict(state, window, 59), values(run_news(frame[:59])))
    calm, anxious = (longer.design.regressors.copy() for _ in range(2))
    calm[60], anxious[60] = 0.02, 0.8
    low, high = (
        replace(longer, design=replace(longer.design, regressors=survey)).predict(state, window, 60)
        for survey in (calm, anxious)
    )
    assert low[0] < 0.1 < 0.5 < high[0]
    revised = frame.copy()
    revised.iloc[58, 0] -= 3
    assert lead_forecaster(revised).predict(state, window, 59)[0] != values(run_news(frame[:59]))[0]


def test_a_survey_without_growth_is_an_origin_that_growth_later_restates():
    frame = economy()
    early = frame.copy()
    early.iloc[-1, 0] = np.nan
    provisional = run_news(early, compare=True, backtest=BACKTEST)
    complete = run_news(frame, compare=True, backtest=BACKTEST)
    assert provisional.summary["origin"] == complete.summary["origin"] == "2004Q4"
    assert provisional.summary["awaits_growth"]
    assert set(provisional["forecast"]["method"]) == {"news", "no_news", "no_survey", "prevailing"}
    assert not np.array_equal(values(provisional), values(complete))
    np.testing.assert_array_equal(values(provisional, "backtest"), values(complete, "backtest"))
    assert provisional["backtest"].query("period == '2004Q4'")["realized"].isna().all()
    np.testing.assert_array_equal(values(provisional), values(run_news(frame, exclude=["2004Q4"])))
    np.testing.assert_array_equal(
        values(run_news(early, wait_for_growth=True)), values(run_news(frame[:-1]))
    )


def test_scores_beat_the_benchmark_on_the_models_own_data():
    result = run_news(
        economy(160, start="1980Q1"),
        compare=True,
        recessions="us.state",
        sentiment="-us.survey",
        exclude=["2010Q1"],
        backtest={"start": "1990Q1", "subperiods": [{"end": "1999Q4"}]},
    )
    scores = result["point_scores"].set_index(["measure", "method"])
    assert scores.loc[("mean", "news"), "skill"] > scores.loc[("mean", "no_survey"), "skill"] > 0
    rows = result["backtest"].query("method == 'news' and measure == 'mean' and period != '2010Q1'")
    error = ((rows["value"] - rows["realized"]) ** 2).mean()
    assert scores.loc[("mean", "news"), ["n", "loss"]].tolist() == pytest.approx([119, error])
    assert scores.loc[("p_recession", "survey"), "n"] == 120
    assert set(result["scores"]["n"]) == {119}
    assert (
        set(result["subperiod_point_scores"]["n"]) == set(result["subperiod_scores"]["n"]) == {40}
    )

    dated, filtered = result["outside_series"], result["probabilities"]
    inside, outside = (filtered["recession"][dated["recessions"] == flag] for flag in (1, 0))
    auc = stats.mannwhitneyu(inside, outside).statistic / (len(inside) * len(outside))
    assert result["recession_scores"]["auc"].iloc[0] == pytest.approx(auc)
    correlation = filtered["bad_news"].corr(dated["sentiment"])
    assert result["sentiment"]["correlation"].iloc[0] == pytest.approx(correlation)
