import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tailcast.core.specs import Sample
from tailcast.data.calendars import labels
from tailcast.data.dataset import ColumnNote, Dataset
from tailcast.data.expressions import columns_used, evaluate
from tailcast.errors import InputError, LimitError
from tailcast.forecasting.design import build_design
from tailcast.forecasting.series import Series

NAN = np.nan


def monthly(start="2020-01", **columns):
    frame = pd.DataFrame(columns, dtype=float)
    return Dataset(frame.set_axis(pd.period_range(start, periods=len(frame), freq="M")))


def daily(days, **columns):
    return Dataset(pd.DataFrame(columns, pd.PeriodIndex(days, freq="D"), dtype=float))


def weekdays(start, end, value=0.01):
    return daily(pd.bdate_range(start, end), r=value)


def dated(expression, use_release_lags=False, **datasets):
    series = evaluate(expression, datasets, use_release_lags=use_release_lags)
    return dict(zip(labels(series.index), series, strict=True))


DATA = {
    "m": monthly(x=[1, 2, 4, 8, 16, 32], gap=[1, NAN, NAN, 4, 5, NAN], empty=NAN),
    "late": monthly("2020-05", y=[100, 200, 300], **{"yield": 1, "return": 2}),
    "d": weekdays("2020-01-01", "2020-03-31"),
}


@pytest.mark.parametrize(
    ("expression", "start", "expected"),
    [
        ("1 + 2 * m.x ** 2 / 4", "2020-01", [1.5, 3, 9, 33, 129, 513]),
        (
            "-m.x ** 2 + 2 ** -1 + 2 ** 3 ** 0",
            "2020-01",
            [1.5, -1.5, -13.5, -61.5, -253.5, -1021.5],
        ),
        ("m.x - 1 - 1", "2020-01", [-1, 0, 2, 6, 14, 30]),
        ("m.x + late.y", "2020-05", [116, 232]),
        ("late.yield + late.return", "2020-05", [3, 3, 3]),
        ("m.gap >= 4", "2020-01", [0, NAN, NAN, 1, 1]),
        ("m.gap ** 0", "2020-01", [1, NAN, NAN, 1, 1]),
        ("(m.x == 2) + (m.x != 4) + (m.x < 2)", "2020-01", [2, 2, 0, 1, 1, 1]),
        ("exp(log(sqrt(abs(-m.x * m.x))))", "2020-01", [1, 2, 4, 8, 16, 32]),
        ("min(max(m.gap, 2), 4.5, m.x + 2)", "2020-01", [2, NAN, NAN, 4, 4.5]),
        ("lag(m.x)", "2020-02", [1, 2, 4, 8, 16, 32]),
        ("diff(m.x, 2)", "2020-03", [3, 6, 12, 24]),
        ("logdiff(m.x) / log(2)", "2020-02", [1] * 5),
        ("returns(late.y)", "2020-06", [1, 0.5]),
        ("ma(m.x, 2)", "2020-02", [1.5, 3, 6, 12, 24]),
        ("sum(m.gap, 2)", "2020-05", [9]),
        ("sd(late.y, 3)", "2020-07", [100]),
        ("detrend(m.x, 2)", "2020-03", [2.5, 5, 10, 20]),
        ("fill(m.gap, 1)", "2020-01", [1, 1, NAN, 4, 5, 5]),
        ("fill(m.x, 3)", "2020-01", [1, 2, 4, 8, 16, 32]),
        ("splice(m.gap, late.y)", "2020-01", [1, NAN, NAN, 4, 5, 200, 300]),
        ("on(m.x, m.gap)", "2020-01", [1, NAN, NAN, 8, 16]),
        ('monthly(d.r, "sum")', "2020-01", [0.23, 0.20, 0.22]),
        ("monthly(d.r, 'compound')", "2020-01", [1.01**23 - 1, 1.01**20 - 1, 1.01**22 - 1]),
        ('quarterly(m.x, "mean")', "2020Q1", [7 / 3, 56 / 3]),
        ('quarterly(m.x, "last")', "2020Q1", [4, 32]),
        ("realized_var(d.r)", "2020-01", [23e-4, 20e-4, 22e-4]),
        ("realized_cov(d.r, -2 * d.r)", "2020-01", [-46e-4, -40e-4, -44e-4]),
    ],
)
def test_values_worked_by_hand(expression, start, expected):
    series = evaluate(expression, DATA)
    assert series.index.equals(pd.period_range(pd.Period(start), periods=len(expected)))
    np.testing.assert_allclose(series, expected, rtol=1e-13)  # Rounding alone.


def test_a_missing_row_is_a_gap_and_not_a_neighbour():
    holed = Dataset(DATA["m"].frame.drop(pd.Period("2020-03")))
    np.testing.assert_array_equal(evaluate("diff(m.x)", {"m": holed}), [1, NAN, NAN, 8, 16])


def test_daily_lags_count_own_rows_and_joins_are_inner():
    prices = daily(["2020-01-03", "2020-01-06", "2020-01-07", "2020-01-08"], p=[1, NAN, 2, 6])
    index = daily(pd.period_range("2020-01-03", periods=6), level=[0, 1, 3, 6, 10, 15])
    assert dated("returns(a.p)", a=prices) == {"2020-01-07": 1, "2020-01-08": 2}
    assert dated("diff(on(b.level, a.p))", a=prices, b=index) == {"2020-01-07": 10, "2020-01-08": 5}
    assert list(dated("a.p + b.level", a=prices, b=index).values()) == [1, 12, 21]
    assert list(dated("fill(a.p, 1)", a=prices).values()) == [1, 1, 2, 6]


@pytest.mark.parametrize(
    ("end", "through", "last_month"),
    [
        ("2021-05-27", None, "2021-04"),
        ("2021-05-28", None, "2021-04"),  # Monday the 31st was a holiday, which only a user knows.
        ("2021-05-28", dt.date(2021, 5, 31), "2021-05"),
        ("2021-06-01", None, "2021-05"),
        ("2021-07-30", None, "2021-07"),  # A Friday, before a weekend that ends the month.
    ],
)
def test_an_unfinished_month_is_left_out(end, through, last_month):
    data = replace(weekdays("2021-03-01", end), complete_through=through)
    assert max(dated("realized_var(d.r)", d=data)) == last_month


def test_data_with_weekends_finish_a_month_on_its_last_day():
    index = daily(pd.period_range("2021-06-01", "2021-07-30"), level=1.0)
    assert list(dated('monthly(d.level, "mean")', d=index)) == ["2021-06"]


def test_a_month_that_the_data_join_midway_has_a_last_value_but_no_sum():
    data = weekdays("2021-03-15", "2021-04-30")
    assert list(dated('monthly(d.r, "sum")', d=data)) == ["2021-04"]
    assert list(dated('monthly(d.r, "last")', d=data)) == ["2021-03", "2021-04"]
    after_new_year = weekdays("2020-01-02", "2020-01-31")
    assert list(dated('monthly(d.r, "sum")', d=after_new_year)) == ["2020-01"]


def test_weeks_count_in_the_month_that_they_end_in():
    weeks = Dataset(pd.DataFrame({"x": 1.0}, pd.period_range("2021-01-03", periods=10, freq="W")))
    assert dated('monthly(w.x, "sum")', w=weeks) == {"2021-01": 5, "2021-02": 4}


def test_release_lags_move_a_column_before_the_expression():
    data = replace(
        monthly(cpi=[1, 2, 3], rate=[10, 20, 30]), notes={"cpi": ColumnNote(release_lag=1)}
    )
    assert dated("m.rate + m.cpi", True, m=data) == {"2020-02": 21, "2020-03": 32}
    assert dated("m.rate + m.cpi", m=data)["2020-03"] == 33
    assert dated("m.rate + m.cpi", True, m=replace(data, release_lags={"cpi": 0}))["2020-03"] == 33


@pytest.mark.parametrize(
    ("code", "last"),
    [(1, 24), (2, 18), (3, 14), (4, np.log(24)), (5, np.log(4)), (6, np.log(4 / 3)), (7, 1)],
)
def test_transform_applies_the_fred_md_code(code, last):
    data = replace(monthly(x=[1, 2, 6, 24]), notes={"x": ColumnNote(transform_code=code)})
    assert evaluate("transform(m.x)", {"m": data}).iloc[-1] == pytest.approx(last)


def test_one_missing_month_is_named_and_points_to_fill():
    data = {"m": monthly("2025-07", r=[1, 2, 3, 4, 5, 6], cpi=[1, 2, 3, NAN, 5, 6])}
    target = evaluate("m.r", data)
    with pytest.raises(InputError, match=r"no value for 2025-10.*fill\(x, n\)"):
        build_design(Series(target), {"cpi": evaluate("m.cpi", data)}, Sample())
    assert (
        len(build_design(Series(target), {"cpi": evaluate("fill(m.cpi, 1)", data)}, Sample())) == 5
    )


@pytest.mark.parametrize(
    ("expression", "character", "words"),
    [
        ("1 + m.gapp", 5, "Did you mean m.gap?"),
        ("lat.y", 1, "Did you mean late?"),
        ("M.X", 1, "Did you mean m?"),
        ("2 * gap", 5, "Did you mean m.gap?"),
        ("lgo(m.x)", 1, "Did you mean log?"),
        ("m.x ^ 2", 5, "Write a power as **"),
        ("log(m.x", 8, "found the end"),
        ("m.x m.x", 5, "Expected an operator"),
        ("", 1, "found the end"),
        ("3", 1, "holds no series"),
        ("m.empty", 1, "is empty"),
        ("lag(m.x, -1)", 10, "nothing may look forward"),
        ("ma(m.x, 1.5)", 9, "whole number"),
        ("ma(m.x)", 1, "ma(x, n)"),
        ("m.x + d.r", 5, "mixes monthly and daily"),
        ("monthly(d.r, last)", 14, 'quotes: "last"'),
        ('monthly(d.r, "first")', 14, '"compound"'),
        ('quarterly(-m.x, "compound")', 1, "loss of over 100%"),
        ("realized_var(m.x)", 1, "daily returns"),
        ("transform(m.x)", 1, "transform code"),
        ("1 < m.x < 3", 9, "do not chain"),
        ("log(m.x - 2)", 1, "in 2020-01 and 1 more"),
        ("1 / (m.x - 4)", 3, "divides by zero in 2020-03"),
        ("exp(100 * m.x)", 1, "too large to hold in 2020-04"),
        ("m.x * 1e999", 7, "too large"),
        ("__import__('os')", 1, "no function"),
        ("m.x.__class__", 4, "Expected an operator"),
    ],
)
def test_errors_point_at_the_place_and_the_fix(expression, character, words):
    with pytest.raises(InputError) as refusal:
        evaluate(expression, DATA)
    assert str(refusal.value).startswith(f"At character {character} ")
    assert words in str(refusal.value)


def test_limits_bound_nesting_but_not_a_long_sum():
    assert evaluate(" + ".join(["m.x"] * 300), DATA).iloc[0] == 300
    assert evaluate("abs(" * 32 + "m.x" + ")" * 32, DATA).iloc[0] == 1
    for deep in ("(" * 33 + "m.x" + ")" * 33, "-" * 900 + "m.x", "m.x" + "**1" * 500):
        with pytest.raises(LimitError, match="MAX_EXPRESSION_DEPTH"):
            evaluate(deep, DATA)
    with pytest.raises(LimitError, match="MAX_EXPRESSION_LENGTH"):
        columns_used("m.x" + " " * 2000)


def test_columns_used_needs_no_data():
    assert columns_used("log(a.b / lag(c.yield, 2)) - a.b") == {("a", "b"), ("c", "yield")}
