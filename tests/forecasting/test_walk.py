"""The driver, with a method simple enough to work out by hand."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from tailcast.core.specs import ForecastSpec, Sample
from tailcast.data.calendars import ordinals
from tailcast.errors import FitError, InputError
from tailcast.forecasting.courses import origins_table
from tailcast.forecasting.design import build_design
from tailcast.forecasting.forecaster import Fit, Forecaster
from tailcast.forecasting.measures import Output
from tailcast.forecasting.methods import Combination, Roster
from tailcast.forecasting.plan import Issuing, plan_walk
from tailcast.forecasting.series import Series
from tailcast.forecasting.tracks import forecast_rows
from tailcast.forecasting.walk import walk_forward
from tailcast.numerics.execution import Execution

MONTHS = pd.period_range("2000-01", "2003-12", freq="M")
TARGET = pd.Series(np.arange(48) / 100, MONTHS)


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowMean(Forecaster):
    fails_at: range = range(0)

    def fit(self, window):
        if window.stop in self.fails_at:
            raise FitError("No luck.")
        return Fit({"mean": self.design.target[slice(*window)].mean(keepdims=True)})

    def predict(self, state, window, row):
        shift = self.design.regressors[row].sum()
        return state["mean"] + shift - np.arange(len(self.outputs))


def method(name="m", target=TARGET, regressors=None, outputs=None, **fields):
    design = build_design(Series(target), regressors or {}, Sample())
    outputs = outputs or (Output("mean"),)
    return WindowMean(method=name, design=design, outputs=outputs, minimum_rows=6, **fields)


def walk(*forecasters, combinations=(), issuing=None, **spec):
    plan = plan_walk(Roster(forecasters, combinations), ForecastSpec(**spec), issuing)
    return walk_forward(plan, Execution())


def test_predictors_are_paired_by_calendar_not_by_row():
    predictor = pd.Series(np.arange(30.0), pd.period_range("2001-03", periods=30, freq="M"))
    design = build_design(Series(TARGET), {"x": predictor}, Sample())
    assert (str(design.periods[0]), str(design.periods[-1])) == ("2001-04", "2003-09")
    assert design.regressors[:-1, 0].tolist() == predictor.tolist()
    assert str(design.origins[design.last_row]) == "2003-08"


def test_rolling_windows_match_pandas():
    estimation = {"window": "rolling", "size": 12}
    rows = forecast_rows(
        walk(method(), backtest={"start": "2002-01"}, estimation=estimation).backtest
    )
    np.testing.assert_allclose(rows["value"], TARGET.rolling(12).mean().shift()["2002-01":])
    assert rows["realized"].tolist() == TARGET["2002-01":].tolist()


def test_refits_follow_the_calendar_whatever_the_backtest_start():
    origins = walk(method(), backtest={"start": "2002-06"}, estimation={"refit_every": 12})
    fitted = origins_table(origins.courses).set_index("origin")["fitted_through"]
    assert fitted[["2002-05", "2002-12", "2003-01", "2003-12"]].tolist() == [
        *("2002-01", "2002-01", "2003-01", "2003-01")
    ]


def test_one_bad_window_is_reported_and_the_combination_goes_on_without_it():
    both = method("a", fails_at=range(30, 31)), method("b", regressors={"x": TARGET * 0 + 1})
    done = walk(
        *both,
        combinations=(Combination("both", both),),
        backtest={"start": "2002-01"},
    )
    failed = origins_table(done.courses).query("status == 'failed'")
    assert failed[["method", "origin", "detail"]].to_numpy().tolist() == [
        ["a", "2002-06", "No luck."]
    ]
    assert "1 of 25 origins" in next(done.warnings())
    rows = forecast_rows(done.backtest).set_index(["origin", "method"])
    assert rows.loc[("2002-06", "both"), ["value", "members"]].tolist() == [
        *(rows.loc[("2002-06", "b"), "value"], 1)
    ]
    july = rows.loc["2002-07", "value"]
    assert july["both"] == pytest.approx((july["a"] + july["b"]) / 2)


def test_a_job_fails_only_if_every_window_does():
    with pytest.raises(FitError, match="No luck"):
        walk(method(fails_at=range(99)), backtest={"start": "2002-01"})


def test_a_saved_model_stops_where_its_slowest_input_does():
    both = (method("a"), method("b", regressors={"x": TARGET[:"2003-09"]}))
    assert str(walk(*both).plan.origin) == "2003-12"
    issued = walk(*both, issuing=Issuing(after={"target": "2003-06"}))
    assert forecast_rows(issued.tracks)["origin"].unique().tolist() == [
        "2003-07",
        "2003-08",
        "2003-09",
    ]


def test_crossed_quantiles_are_sorted_and_longer_horizons_compound():
    outputs = (Output("quantile", 0.1), Output("quantile", 0.9), Output("mean", None, 3))
    rows = forecast_rows(walk(method(outputs=outputs), backtest={"start": "2003-10"}).backtest)
    assert rows["value"][:2].tolist() == rows["raw_value"][:2].tolist()[::-1]
    assert rows.loc[2, "period"] == "2003-12"
    assert rows.loc[2, "realized"] == pytest.approx(1.45 * 1.46 * 1.47 - 1)
    assert np.isnan(rows.loc[5, "realized"])


def test_a_daily_forecast_is_for_the_next_row():
    days = pd.bdate_range("2020-06-01", "2020-07-10").drop(pd.Timestamp("2020-07-03"))
    target = pd.Series(np.arange(len(days)) / 100, days.to_period("D"))
    rows = forecast_rows(walk(method(target=target), backtest={"start": "2020-07-01"}).tracks)
    following = rows.set_index("origin")["period"]
    assert following[["2020-07-02", "2020-07-10"]].tolist() == ["2020-07-06", "2020-07-13"]


def test_mixed_frequencies_are_refused():
    quarterly = pd.Series(1.0, pd.period_range("2000Q1", periods=16, freq="Q"))
    with pytest.raises(InputError, match="gdp is quarterly but target is monthly"):
        build_design(Series(TARGET), {"gdp": quarterly}, Sample())


def test_a_model_whose_backtest_is_on_record_forecasts_only_new_origins():
    issuing = Issuing(after={"target": "2003-10"}, backfilled=["target"])
    done = walk(method(), issuing=issuing, backtest={"start": "2001-01"})
    assert forecast_rows(done.tracks)["origin"].tolist() == ["2003-11", "2003-12"]
    assert done.backtest == []


def test_an_outcome_is_unknown_across_a_gap_and_before_the_data_begin():
    series = Series(TARGET.mask(TARGET.index == "2001-06"))
    origins = ordinals(pd.PeriodIndex(["1998-01", "1999-12", "2001-02", "2001-03"], freq="M"))
    expected = [np.nan, 1.01 * 1.02 - 1, 1.14 * 1.15 * 1.16 - 1, np.nan]
    np.testing.assert_allclose(series.outcomes(origins, "mean", 3), expected)
    days = Series(pd.Series(0.01, pd.period_range("2020-06-01", periods=5, freq="D")))
    assert np.isnan(days.outcomes(np.array([pd.Period("2020-05-01").ordinal]), "mean")).all()
