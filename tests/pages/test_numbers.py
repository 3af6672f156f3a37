"""One way to write a number, and the user's names, checked over the registry."""

import re
from functools import cache

import pytest

import tailcast
from tailcast.analyses import get_analysis
from tailcast.core.needs import expression_title
from tailcast.engine.books import charts_of
from tailcast.presentation.charts.units import PROBABILITY
from tailcast.presentation.charts.view import View
from tailcast.presentation.reports.contents import contents_of
from tailcast.presentation.wording import plainly, span, subject, typeset
from testbed.markets import simulated_market, small_spec

SAMPLES = tailcast.sample_datasets()
MARKET = simulated_market()
HYPHEN_AS_MINUS = re.compile(r"(?<![\w.])-\d")
BARE_RETURN = re.compile(
    r"(mean|volatility|quantiles?|shortfall|growth|averages|grow) (of |is |are )?"
    r"\N{MINUS SIGN}?\d+\.\d+(?![\d%]| times)"
)
WHOLE_PERCENT = re.compile(r"(chance|probability)[^.%]* is \d+%|\b\d+% chance")


@cache
def example(name):
    return tailcast.run(name, get_analysis(name).example, SAMPLES)


def contents(result):
    analysis, view = get_analysis(result.analysis), View(result)
    about = subject(analysis.spec.model_validate(view.spec))
    return contents_of(view, "", charts_of(analysis, view), [], analysis.returns, about)


def cells(sheet, title):
    return next(column.cells for column in sheet.columns if column.title == title)


@pytest.mark.parametrize("name", tailcast.analysis_names())
def test_every_analysis_writes_numbers_and_names_one_way(name):
    result, shown = example(name), contents(example(name))
    texts = [shown.title, *result.findings, *result.warnings]
    texts += [text for chart in shown.charts for text in (chart.title, chart.note)]
    for sheet in shown.sheets.values():
        texts += [sheet.note, *(column.title for column in sheet.columns)]
        texts += [cell for column in sheet.columns for cell in column.cells]
    for text in texts:
        for fault in (HYPHEN_AS_MINUS, BARE_RETURN, WHOLE_PERCENT, r"\btarget\b", r"\bnan\b"):
            assert not re.search(fault, text), text
    for table, columns in get_analysis(name).returns.items():
        assert set(columns) <= set(result[table]), table
    if "forecast" in result.tables:
        assert all(cell.endswith("%") for cell in cells(shown.sheets["forecast"], "value"))
        assert " of " in shown.title


@pytest.mark.parametrize("name", ["outlook", "predictability", "quantile", "regime"])
def test_findings_read_the_same_in_decimals_and_in_percent(name):
    spec = get_analysis(name).example
    in_percent = {**spec, "target": spec["target"].removesuffix(" / 100")}
    if "daily" in spec:
        in_percent["daily"] = f"100 * ({spec['daily']})"
    assert tailcast.run(name, in_percent, SAMPLES).findings == example(name).findings


def test_a_finding_the_forecast_grid_and_the_table_print_one_number():
    result = example("outlook")
    own = result["forecast"].query("method == 'outlook' and measure == 'quantile'")
    value = own.query("level == 0.05 and horizon == 1")["value"].item()
    written, shown = f"\N{MINUS SIGN}{-100 * value:.2f}%", contents(result)
    assert f"The 5% quantile is {written}" in result.findings[0]
    assert any(written in column.cells for column in shown.forecast.columns)
    assert written in cells(shown.sheets["forecast"], "value")
    assert set(cells(shown.sheets["forecast"], "method")) == {"outlook"}
    assert shown.title == "Outlook analysis of sample_factors.mkt_rf"


def test_a_small_chance_is_not_rounded_to_none():
    shown = [PROBABILITY.show(p) for p in (0.005, 0.0004, 0.9996, 0.382, 0)]
    assert shown == ["0.5%", "<0.1%", ">99.9%", "38.2%", "0.0%"]


def test_a_series_goes_by_what_the_user_typed():
    assert expression_title("funds.alder  / 100") == "funds.alder"
    assert expression_title("-funds.alder") == "-funds.alder"
    long = "log(1 + markets.total_return) - log(1 + markets.bill_rate)"
    assert expression_title(long) == "markets.bill_rate, markets.total_return"


def test_an_alert_gets_its_minus_signs_back_on_a_page():
    message = "a-1 came in at \N{MINUS SIGN}2.00% for 2019-12."
    assert typeset(plainly(message)) == message != plainly(message)


def test_a_longer_horizon_is_never_passed_off_as_one_period():
    assert span(2, "2020Q2") == "over the 2 quarters to 2020Q2"
    data = {"m": MARKET.assign(z=0.03 * MARKET["z"])}
    spec = {"targets": {"a": "m.r", "b": "m.z"}, "horizons": [3], "benchmarks": []}
    result = tailcast.run("outlook", spec, data)
    texts = [*result.findings, *(f"{c.title} {c.note}" for c in tailcast.plot(result))]
    dated = [text for text in texts if "2020-03" in text]
    assert len(dated) > 3 and all("ver the 3 months to 2020-03" in text for text in dated)


def test_a_short_monthly_chart_is_ticked_by_months():
    spec = small_spec("m", backtest={"start": "2019-10"})
    result = tailcast.run("quantile", spec, {"m": MARKET})
    axis = tailcast.plot(result)[0].plotly["layout"]["xaxis"]
    assert axis["tickvals"] == ["2019-10-15", "2019-11-15", "2019-12-15", "2020-01-15"]
    assert axis["tickformat"] == "%Y-%m"
