"""Units, unfinished periods and padding, from a file to a forecast."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

import tailcast
from tailcast.analyses import get_analysis
from tailcast.core.specs import explain_invalid
from tailcast.data.dataset import Dataset
from tailcast.data.padding import padding
from tailcast.errors import InputError
from tests.support.files import read

MONTHS = pd.period_range("2005-01", periods=180, freq="M")
RETURNS = pd.Series(np.random.default_rng(1).normal(0.008, 0.03, 180), MONTHS)
QUICK = {"benchmarks": ["prevailing"], "levels": [0.05, 0.5]}


def dataset(values, unit=None):
    return Dataset(values.to_frame("r"), units={"r": unit} if unit else {})


def outlook(data, target="d.r", **fields):
    return tailcast.run("outlook", {"target": target, **QUICK, **fields}, {"d": data})


def values(result):
    return result["forecast"].query("measure != 'p_loss'")["value"].to_numpy()


@pytest.mark.parametrize(
    ("heading", "cell", "unit"),
    [
        ("Fund return (%)", "0.15", "percent"),
        ("Return, per cent", "0.15", "percent"),
        ("Return (%)", "0.15%", "decimal"),
        ("S&P 500 %", "0.15", "percent"),
        ("Fund 2 %", "0.15", "percent"),
        ("Rendement (en pourcentage)", "0.15", "percent"),
        ("Spread (bps)", "15", "basis_points"),
        ("return_bp", "15", "basis_points"),
        ("VaR 95 %", "0.15", None),
        ("P&L", "-15000", "amount"),
        ("Adj Close", "15", "level"),
        ("pct_change", "0.15", None),
        ("Top 30%", "0.15", None),
        ("pnl", "0.015", None),
        ("Price", "-0.015", None),
    ],
)
def test_a_column_knows_its_unit_when_the_file_says_so(heading, cell, unit):
    (note,) = read(f'date,"{heading}"\n2024-01,{cell}\n2024-02,{cell}').dataset.notes.values()
    assert note.unit == unit


def test_a_percent_heading_over_a_stocks_decimals_is_not_believed():
    reading = read(RETURNS.to_frame("Return (%)").to_csv(index_label="date"))
    assert reading.dataset.unit("return") is None
    assert "as small as decimals" in reading.warnings[0]


def test_cash_and_a_wild_fund_go_with_the_decimals_beside_them():
    book = pd.DataFrame({"stock": RETURNS, "wild": 4 * RETURNS, "cash": 0.002, "yield": 4.5})
    data = read(book.add_suffix(" (%)").to_csv(index_label="date")).dataset
    assert [data.unit(column) for column in book] == [None, None, None, "percent"]
    book["wild"] *= 100
    data = read(book.add_suffix(" (%)").to_csv(index_label="date")).dataset
    assert [data.unit(column) for column in book] == [None, "percent", "percent", "percent"]


def test_a_money_fund_under_negative_rates_is_in_the_percent_that_it_says():
    accrual = RETURNS.ewm(alpha=0.1).mean() * 5 - 0.05
    reading = read(accrual.to_frame("Return (%)").to_csv(index_label="date"))
    assert reading.dataset.unit("return") == "percent"


@pytest.mark.parametrize(
    ("expression", "unit"),
    {
        "d.percent / 100": "decimal",
        "0.01 * d.percent": "decimal",
        "100 * d.decimal": "percent",
        "-d.percent": "percent",
        "d.decimal - lag(d.percent) / 1200": "decimal",
        "0.01 * d.percent + 0.99 * d.percent": "percent",
        "0.6 * d.decimal + 0.4 * returns(d.level)": "decimal",
        "100 * logdiff(d.level)": "percent",
        "splice(d.percent / 100, d.decimal)": "decimal",
        'quarterly(max(d.percent, 0), "sum")': "percent",
        "diff(d.level)": "amount",
        "d.decimal / 100": "too_small",
        "d.decimal - d.percent": "mixed",
        "1 + d.decimal": None,
        "d.amount / 1e6": None,
        "d.percent - 0.05": "percent",
        "d.decimal - 0.01 / 12": "decimal",
        "d.percent - d.unknown": "percent",
        "d.decimal - d.unknown": None,
        "d.decimal * d.decimal": None,
    }.items(),
)
def test_the_unit_follows_the_expression(expression, unit):
    units = {name: name for name in ("percent", "decimal", "level", "amount")}
    frame = pd.DataFrame(dict.fromkeys([*units, "unknown"], 1 + RETURNS))
    series = tailcast.series(expression, {"d": Dataset(frame, units=units)})
    assert series.attrs.get("unit") == unit


def test_percent_compounds_as_percent():
    quarters = tailcast.series(
        'quarterly(d.r, "compound")', {"d": dataset(100 * RETURNS, "percent")}
    )
    assert quarters.iloc[0] == pytest.approx(100 * ((1 + RETURNS[:3]).prod() - 1))


@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**32),
    volatility=st.sampled_from([0.0004, 0.005, 0.04, 0.15]),
    stated_by=st.sampled_from(["dataset", "spec", "expression"]),
    analysis=st.sampled_from(["outlook", "quantile"]),
)
def test_rescaling_a_column_with_its_unit_changes_no_forecast(
    seed, volatility, stated_by, analysis
):
    returns = pd.Series(np.random.default_rng(seed).normal(0.003, volatility, 180), MONTHS)

    def forecasts(scale, unit):
        spec = {"target": "d.r", "unit": unit if stated_by == "spec" else None, **QUICK}
        if stated_by == "expression" and unit == "percent":
            spec["target"] = "d.r / 100"
        data = dataset(scale * returns, None if stated_by == "spec" else unit)
        found = values(tailcast.run(analysis, spec, {"d": data}))
        return found / (1 if stated_by == "expression" else scale)

    decimal, percent = forecasts(1, "decimal"), forecasts(100, "percent")
    np.testing.assert_allclose(percent, decimal, atol=1e-6 * np.abs(decimal).max())


@pytest.mark.parametrize("analysis", ["quantile", "regime", "outlook"])
@pytest.mark.parametrize(
    ("unit", "fields", "words"),
    [
        ("decimal", {"unit": "percent"}, 'the spec says "percent"'),
        ("decimal", {"target": "d.r / 100"}, "in decimals already"),
        ("percent", {"target": "d.r - returns(1 + d.r)"}, "different units"),
        ("basis_points", {}, "basis points"),
        ("level", {}, "returns"),
    ],
)
def test_a_spec_that_contradicts_a_known_unit_is_refused(analysis, unit, fields, words):
    with pytest.raises(InputError, match=words):
        tailcast.run(analysis, {"target": "d.r", **fields}, {"d": dataset(RETURNS, unit)})


def test_plain_percent_is_guessed_and_said_to_be():
    result = outlook(dataset(100 * RETURNS))
    np.testing.assert_allclose(values(result), 100 * values(outlook(dataset(RETURNS))), atol=1e-5)
    assert any("taken to be in percent" in warning for warning in result.warnings)


def test_a_steady_return_runs_once_its_unit_is_known():
    bills = 0.003 + RETURNS.rolling(24, min_periods=1).mean() / 20
    with pytest.raises(InputError, match='state the spec\'s "unit"'):
        outlook(dataset(bills))
    for result in (outlook(dataset(bills), unit="decimal"), outlook(dataset(bills, "decimal"))):
        median = result["forecast"].query("method == 'outlook' and horizon == 1 and level == 0.5")
        assert bills.min() < median["value"].iloc[0] < bills.max()
    with pytest.raises(InputError, match="looks like a price"):
        outlook(dataset(100 * (1 + RETURNS).cumprod()), unit="percent")


def test_an_outlier_is_named_and_runs_once_the_unit_is_stated():
    spiked = RETURNS.mask(MONTHS == "2012-06", 20.0)
    with pytest.raises(InputError, match="20 in 2012-06"):
        outlook(dataset(spiked))
    assert outlook(dataset(spiked), unit="decimal").provenance["units"] == {"target": "decimal"}
    assert outlook(dataset(spiked), sample={"start": "2013-01"}).warnings == []


@pytest.mark.parametrize("analysis", ["outlook", "regime"])
def test_amounts_add_up_over_a_horizon(analysis):
    profit = 1e6 * RETURNS
    spec = {"target": "d.r", "horizons": [1, 6], "backtest": {"start": "2019-01"}}
    with pytest.raises(InputError, match='"amount"'):
        tailcast.run(analysis, spec, {"d": dataset(profit)})
    result = tailcast.run(analysis, spec | {"unit": "amount"}, {"d": dataset(profit)})
    first = result["backtest"].query("horizon == 6 and measure == 'mean'").iloc[0]
    assert first["realized"] == pytest.approx(profit["2019-01":"2019-06"].sum())
    spread = result["forecast"].query("method == @analysis and measure == 'volatility'")["value"]
    assert spread.iloc[1] == pytest.approx(6**0.5 * profit.std(), rel=0.25)


def test_periods_that_had_not_ended_are_neither_target_nor_predictor():
    early = replace(dataset(RETURNS), as_of=dt.date(2019, 6, 10))
    assert outlook(early).summary["origin"] == "2019-05"
    spec = {"target": "whole.r", "predictors": {"x": "sd(early.r, 6)"}, "joint": True}
    result = tailcast.run("quantile", spec, {"whole": dataset(RETURNS), "early": early})
    assert result.summary["origin"] == "2019-05"
    assert any("2019-06 is not modelled" in warning for warning in result.warnings)


def test_the_library_leaves_out_a_templates_future_months():
    now = pd.Period.now("M")
    template = RETURNS.set_axis(pd.period_range(end=now + 5, periods=180)).to_frame("r")
    assert outlook(template).summary["origin"] in (str(now - 1), str(now))


@pytest.mark.parametrize(
    "target",
    ["d.r", "d.r - d.rf", "returns(d.price)", "returns(d.carried)", "returns(d.carried) - d.rf"],
)
def test_zeros_before_launch_and_after_the_feed_died_are_not_returns(target):
    live = RETURNS["2009-01":"2018-06"]
    price = (1 + live).cumprod()
    frame = pd.DataFrame({"r": live, "rf": 0.001, "price": price, "carried": price})
    padded = frame.reindex(MONTHS, fill_value=0.0).assign(rf=0.001)
    padded["carried"] = price.reindex(MONTHS).ffill().bfill()
    result = outlook(padded, target)
    pd.testing.assert_frame_equal(result["forecast"], outlook(frame, target)["forecast"])
    assert any("padding" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    "live", [[*RETURNS.abs(), 0.001], [0.01, -0.02, 0.015, 0.004]], ids=["never loses", "new"]
)
def test_any_funds_padding_is_found(live):
    series = np.r_[np.zeros(20), live, np.zeros(20)]
    np.testing.assert_array_equal(padding(series), series == 0)


@pytest.mark.parametrize(
    "series",
    [
        [0, 0, 0, 1, 1, 0, 1, 0, 0, 0, 0],
        [*np.linspace(0.4, 0.01, 40), 0, 0, 0, 0],
        [*RETURNS, 0],
        [*RETURNS[:50], 0, 0, 0, *RETURNS[50:], 0, 0, 0],
    ],
    ids=["a dummy", "a rate that sank", "one flat month", "a strategy in cash"],
)
def test_real_zeros_are_kept(series):
    assert not padding(np.array(series, float)).any()


@pytest.mark.parametrize("price", [-30.0, 0.0])
def test_a_bad_price_matters_only_inside_the_sample(price):
    prices = (100 * (1 + RETURNS).cumprod()).mask(MONTHS == "2006-02", price)
    with pytest.raises(InputError, match="2006-02"):
        outlook(dataset(prices), "returns(d.r)")
    later = outlook(dataset(prices), "returns(d.r)", sample={"start": "2006-04"})
    np.testing.assert_allclose(values(later), values(outlook(dataset(RETURNS["2006-04":]))), 1e-6)


def test_a_closed_week_is_no_gap_but_a_missing_month_of_weeks_is():
    weeks = pd.period_range("2015-01-05", periods=180, freq="W")
    prices = (1 + RETURNS).cumprod().set_axis(weeks)
    closed = prices.drop(weeks[170])
    returns = tailcast.series("returns(d.r)", {"d": dataset(closed)})
    np.testing.assert_allclose(returns, closed.pct_change().dropna())
    result = outlook(dataset(closed), "returns(d.r)", horizons=[1], backtest={"start": "2018-03"})
    realized = result["backtest"].query("method == 'outlook' and measure == 'mean'")["realized"]
    np.testing.assert_allclose(realized, returns[-len(realized) :])
    with pytest.raises(InputError, match="no value for"):
        outlook(dataset(prices.drop(weeks[100:104])), "returns(d.r)")


def test_messages_name_the_real_cause():
    data = {"d": pd.DataFrame({"r": RETURNS, "late": RETURNS["2019-01":], "long": RETURNS**2})}
    spec = {"target": "d.r", "predictors": {"short": "d.late", "full": "d.long"}, "joint": True}
    with pytest.raises(InputError, match=r"because short covers 2019-01 to 2019-12\."):
        tailcast.run("quantile", spec, data)
    with pytest.raises(InputError, match="only one row"):
        tailcast.run("quantile", {"target": "d.r", "sample": {"start": "2019-12"}}, data)
    with pytest.raises(ValidationError) as invalid:
        get_analysis("quantile").spec(target="d.r", predictors=["d.x"], backtest="2010-01")
    message = explain_invalid(invalid.value.errors())
    assert '{"name": "dataset.column"}' in message
    assert '{"start": "2010-01"}' in message
