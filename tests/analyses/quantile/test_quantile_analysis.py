import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pydantic import ValidationError
from sklearn.metrics import mean_pinball_loss

import tailcast
from tailcast.data.samples import sample_datasets
from tailcast.errors import InputError
from testbed.cases.quantile_study import study_spec
from testbed.paper_data import paper_datasets

SPEC = {
    "target": "d.ret",
    "predictors": {"spread": "d.spread", "short": "d.short"},
    "levels": [0.05, 0.1, 0.5, 0.95],
    "estimation": {"window": "rolling", "size": 240},
    "backtest": {"start": "2014-01", "subperiods": [{"end": "2015-12"}, {"start": "2016-01"}]},
}
QUICK = SPEC | {"benchmarks": ["prevailing"]}


@pytest.fixture(scope="module")
def frame():
    expressions = {
        "ret": "sample_factors.mkt_rf / 100",
        "spread": "sample_yields.baa - sample_yields.aaa",
        "short": "sample_factors.smb",
    }
    columns = {name: tailcast.series(text, sample_datasets()) for name, text in expressions.items()}
    columns["short"] = columns["short"]["1990-01":"2016-12"]
    return pd.DataFrame(columns).loc["1970-01":"2018-11"]


@pytest.fixture(scope="module")
def result(frame):
    return run(frame, SPEC)


def run(frame, spec=QUICK, threads=1, **changes):
    return tailcast.run("quantile", spec | changes, {"d": frame}, threads=threads)


def wide(table, method, column="value"):
    return table[table["method"] == method].pivot(index="period", columns="level", values=column)


def test_coefficients_and_design_rebuild_the_fit_and_the_forecast(frame):
    found = run(frame, estimation={}, backtest=None)
    terms = found["coefficients"].query("method == 'spread' and level == 0.05")
    b = dict(zip(terms["term"], terms["estimate"], strict=True))
    fit = found["fits"].query("method == 'spread' and level == 0.05").iloc[0]
    path = [fit["initial_quantile"]]
    for ret, spread in frame[["ret", "spread"]].to_numpy():
        drive = b["const"] + b["spread"] * spread + b["abs_return"] * abs(ret)
        path.append(drive + b["lag_quantile"] * path[-1])
    assert found["design"]["spread"].tolist() == frame["spread"].iloc[:-1].tolist()
    assert wide(found["fitted"], "spread", "raw_value")[0.05].tolist() == pytest.approx(path[1:-1])
    assert wide(found["forecast"], "spread", "raw_value")[0.05].item() == pytest.approx(path[-1])
    assert fit["loss"] == pytest.approx(mean_pinball_loss(frame["ret"][1:], path[1:-1], alpha=0.05))


def test_each_predictor_uses_its_own_span(result):
    spans = result["fits"].groupby("method")[["start", "end"]].first()
    assert spans.loc["short"].tolist() == ["1990-02", "2017-01"]
    assert spans.loc["spread"].tolist() == ["1970-02", "2018-11"]
    members = wide(result["backtest"], "equal_weight", "members")[0.05]
    assert (members["2017-01"], members["2017-02"]) == (2, 1)
    assert any(
        "short" in warning and "no current forecast" in warning for warning in result.warnings
    )


def test_equal_weight_is_the_mean_and_nothing_crosses(result):
    for table in (result["backtest"], result["fitted"]):
        both = (wide(table, "spread") + wide(table, "short")).dropna() / 2
        assert wide(table, "equal_weight").loc[both.index].to_numpy() == pytest.approx(
            both.to_numpy()
        )
        assert table.groupby(["method", "period"])["value"].is_monotonic_increasing.all()


def test_scores_are_those_of_the_backtest_rows(result):
    rows, naive = result["backtest"], wide(result["backtest"], "prevailing")
    cumulative = result["cumulative_loss"].groupby(["method", "level"])["loss_saved"].last()
    assert set(result["scores"]["method"]) == {
        "spread",
        "short",
        "equal_weight",
        "base",
        "prevailing",
        "garch",
    }
    for score in result["scores"].itertuples():
        own = rows[(rows["method"] == score.method) & (rows["level"] == score.level)]
        loss, naive_loss = (
            mean_pinball_loss(own["realized"], values, alpha=score.level)
            for values in (own["value"], naive.loc[own["period"], score.level])
        )
        expected = len(own), loss, 1 - loss / naive_loss, (own["realized"] < own["value"]).mean()
        assert (score.n, score.loss, score.skill, score.coverage) == pytest.approx(expected)
        saved = cumulative.get((score.method, score.level), 0)
        assert saved == pytest.approx(len(own) * (naive_loss - loss))


def test_a_subperiod_scores_as_a_backtest_of_its_own(frame, result):
    later = run(frame, SPEC, backtest={"start": "2016-01"})["scores"]
    part = result["subperiod_scores"].query("start == '2016-01'").drop(columns=["start", "end"])
    pd.testing.assert_frame_equal(part.reset_index(drop=True), later)


def test_ols_and_bonferroni(frame, result):
    theirs = sm.OLS(frame["ret"].to_numpy()[1:], sm.add_constant(frame["spread"].to_numpy()[:-1]))
    ours = result["ols"].query("method == 'spread'")
    assert ours["estimate"].tolist() == pytest.approx(theirs.fit().params)
    assert ours["ols_p"].tolist() == pytest.approx(theirs.fit().pvalues)
    robust = theirs.fit(cov_type="HAC", cov_kwds={"maxlags": 5}, use_t=True)
    assert ours["std_error"].tolist() == pytest.approx(robust.bse)
    assert ours["newey_west_p"].tolist() == pytest.approx(robust.pvalues)
    smallest = result["coefficients"].query("term == 'spread'")["p_value"].min()
    assert result["significance"].query("term == 'spread'")["bonferroni_p"].item() == min(
        1, 4 * smallest
    )


def test_a_predictors_mean_does_not_change_its_least_squares_slope(frame):
    predictors = {"near": "d.ret > 0.12", "far": "(d.ret > 0.12) + 3e11"}
    ols = run(frame, predictors=predictors, backtest=None)["ols"].query("term == method")
    near, far = ols[["estimate", "p_value"]].to_numpy()
    assert far == pytest.approx(near, rel=1e-6)


def test_moments_come_from_their_five_levels(frame, result):
    five = run(frame, levels=[0.025, 0.25, 0.5, 0.75, 0.975], backtest=None)
    lowest, lower, median, upper, highest = wide(five["fitted"], "spread").to_numpy().T
    moments = result["moments"].query("method == 'spread'")
    assert moments["skewness"].to_numpy() == pytest.approx(
        (upper + lower - 2 * median) / (upper - lower)
    )
    assert moments["kurtosis"].to_numpy() == pytest.approx(
        (highest - lowest) / (upper - lower) - 2.91
    )


def test_a_static_scenario_is_the_line_at_that_value(frame):
    found = run(frame, dynamics="none", levels=[0.1], backtest=None)
    constant, slope = found["coefficients"].query("method == 'spread'")["estimate"]
    scenarios, known = found["scenarios"].query("method == 'spread'"), found["design"]["spread"]
    values = known.mean() + known.std() * np.array([-2, 0, 2])
    assert scenarios["predictor_value"].to_numpy() == pytest.approx(values)
    assert scenarios["value"].to_numpy() == pytest.approx(constant + slope * values)


def test_a_persistence_on_its_bound_has_no_standard_error(frame):
    levels = [level / 20 for level in range(1, 20)]
    lags = run(frame, levels=levels, backtest=None)["coefficients"].query("term == 'lag_quantile'")
    assert lags["at_bound"].any()
    assert (lags["estimate"].isin([0, 0.999]) == lags["at_bound"]).all()
    assert (lags["std_error"].isna() == lags["at_bound"]).all()


def test_a_joint_asymmetric_model_has_every_term(frame):
    found = run(frame, joint=True, dynamics="asymmetric")
    terms = found["coefficients"].query("method == 'joint' and level == 0.5")["term"]
    assert list(terms) == ["const", "spread", "short", "pos_return", "neg_return", "lag_quantile"]
    assert set(found["forecast"]["origin"]) == {"2016-12"}


@pytest.mark.parametrize("dynamics", ["symmetric", "none"])
def test_every_table_is_the_same_on_threads_and_in_other_units(frame, dynamics):
    frame = frame.assign(ret=frame["ret"].round(2))
    plain, threaded = (run(frame, threads=threads, dynamics=dynamics) for threads in (1, 3))
    for name, table in plain.tables.items():
        pd.testing.assert_frame_equal(threaded[name], table, check_exact=True)
    scaled = run(frame * [1e9, 1e-9, 1e3], dynamics=dynamics)
    for name, columns in {
        "coefficients": ["p_value", "wald_p"],
        "ols": ["p_value"],
        "moments": ["skewness", "kurtosis"],
        "scores": ["skill", "hits", "kupiec_p", "dq_p"],
        "fits": ["crossings"],
    }.items():
        pd.testing.assert_frame_equal(
            scaled[name][columns], plain[name][columns], rtol=1e-6, atol=1e-6
        )


@pytest.mark.parametrize("dynamics", ["symmetric", "none"])
def test_a_predictor_that_is_pegged_in_a_window_is_left_out_there_and_said_so(frame, dynamics):
    pegged = frame.assign(spread=frame["spread"].where(frame.index >= "2016-01", 0.375))
    found = run(pegged, dynamics=dynamics)
    origins = found["origins"].query("method == 'spread'").set_index("origin")
    assert origins.loc[:"2016-01", "status"].eq("degraded").all()
    assert origins.loc["2016-02":, "status"].eq("ok").all()
    assert any("spread is constant in this window" in warning for warning in found.warnings)
    own, base = (wide(found["backtest"], name).loc[:"2016-02"] for name in ("spread", "base"))
    assert own.to_numpy() == pytest.approx(base.to_numpy(), abs=1e-7)


@pytest.mark.parametrize("frequency", ["D", "W"])
def test_daily_and_weekly_returns(frequency):
    closes = tailcast.series("sample_sp500.close", sample_datasets())
    closes = closes.groupby(closes.index.asfreq(frequency)).last()
    spec = {
        "target": "returns(d.close)",
        "levels": [0.01, 0.05],
        "dynamics": "asymmetric",
        "estimation": {"refit_every": 250},
        "backtest": {"start": "2010-01"},
        "benchmarks": ["prevailing", "garch", "gjr_garch"],
    }
    scores = (
        run(closes.to_frame("close"), spec)["scores"].query("level == 0.05").set_index("method")
    )
    assert scores["n"].eq((closes.index >= "2010-01-01").sum()).all()
    assert scores.loc[["base", "gjr_garch"], "skill"].min() > 0.03


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"predictors": {"flat": "d.spread * 0 + 3"}}, "flat is constant"),
        (
            {"predictors": {"a": "d.spread", "b": "1 - 2 * d.spread"}, "joint": True},
            "a, b are collinear",
        ),
        ({"predictors": {"size": "abs(d.ret)"}}, "size, abs_return are collinear"),
        ({"sample": {"start": "2018-01"}, "predictors": {}}, "11 usable rows .* at least 30"),
        ({"levels": [0.001]}, "At these levels, .* at least 1000"),
        ({"levels": [5e-324]}, "At these levels"),
        ({"estimation": {"window": "rolling", "size": 12}}, "estimation.size is 12"),
        ({"target": "exp(sum(d.ret, 120))"}, "target looks like a price"),
        ({"target": "d.ret * 0"}, "target is constant"),
        ({"target": "abs(d.ret)", "dynamics": "asymmetric"}, "neg_return .* other dynamics"),
        ({"target": "d.gappy"}, "target has no value for 2001-09"),
        ({"predictors": {"gappy": "d.gappy"}}, "gappy has no value for 2001-09"),
    ],
)
def test_bad_data_are_refused_by_name(frame, changes, message):
    with pytest.raises(InputError, match=message):
        run(frame.assign(gappy=frame["ret"].mask(frame.index == "2001-09")), **changes)


@pytest.mark.parametrize(
    "changes",
    [
        *({"levels": [level]} for level in (0, 1, 5, float("nan"))),
        {"levels": [0.1, 0.1]},
        {"initial": float("inf")},
        {"benchmarks": ["garch", "garch"]},
        {"joint": True, "predictors": {}},
    ],
)
def test_bad_fields_are_refused(frame, changes):
    with pytest.raises(ValidationError, match=next(iter(changes)).removesuffix("s")):
        run(frame, **changes)


def test_the_papers_right_tail_gain_reproduces():
    spec = study_spec(levels=[0.95], benchmarks=["prevailing"])
    scores = tailcast.run("quantile", spec, paper_datasets("gw"))["scores"].set_index("method")
    assert scores.loc["equal_weight", "n"] == 432
    assert scores.loc["equal_weight", "skill"] > 0.02
