"""Charts and reports, through the library."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.analyses import get_analysis
from tailcast.presentation.charts.chart import Rows
from tailcast.presentation.charts.thinning import visible
from tailcast.presentation.charts.units import Units
from tailcast.presentation.reports.sheets import PAPER, sheet
from tailcast.presentation.wording import number
from testbed.markets import simulated_market, small_spec

PLOTLY_BYTES = 5_000_000


def titled(result, start):
    return next(chart for chart in tailcast.plot(result) if chart.title.startswith(start))


def trace(chart, name):
    return next(trace for trace in chart.plotly["data"] if trace["name"] == name)


@pytest.fixture(scope="module")
def backtested():
    spec = small_spec("m", backtest={"start": "2012-01"})
    return tailcast.run("quantile", spec, {"m": simulated_market()})


@pytest.mark.parametrize("name", tailcast.analysis_names())
def test_every_analysis_has_labelled_charts_and_a_report(name):
    result = tailcast.run(name, get_analysis(name).example, tailcast.sample_datasets())
    charts, page = tailcast.plot(result), tailcast.report(result)
    assert len({chart.title for chart in charts}) == len(charts) >= 2
    for chart in charts:
        assert Rows(chart.table, result[chart.table]).where(**chart.filters), chart.title
        # Plotly checks every property as it builds the figure.
        figure = chart.figure
        assert any(value is not None for trace in figure.data for value in trace.y), chart.title
        for axis in (figure.layout.xaxis, figure.layout.yaxis):
            assert axis.title.text or axis.type == "category", chart.title
    headings = [
        page.index(f"<h2>{part}</h2>") for part in ("Findings", "Charts", "Tables", "Provenance")
    ]
    assert headings == sorted(headings) and page.count('class="plot"') == len(charts)
    assert ("Sample data" in page) == ("sample_" in str(result.provenance["spec"]))
    assert len(page) < PLOTLY_BYTES + 500_000


def test_the_fan_marks_the_breaches_that_the_scores_count(backtested):
    chart = titled(backtested, "Forecast range")
    scores = backtested["scores"].set_index(["method", "level"]).loc[chart.filters["method"]]
    assert len(trace(chart, "Below 5%")["x"]) == scores.loc[0.05, "hits"] > 0
    above = scores.loc[0.95, "n"] - scores.loc[0.95, "hits"]
    assert len(trace(chart, "Above 95%")["x"]) == above
    outcomes = 100 * simulated_market()["r"]["2012-01":]
    assert trace(chart, "Outcome")["y"] == pytest.approx(outcomes.tolist(), rel=1e-4)


def test_cumulative_loss_ends_at_the_skill(backtested):
    skill = backtested["scores"].set_index(["method", "level"])["skill"]["x", 0.05]
    # Charts keep five digits.
    assert trace(titled(backtested, "Cumulative"), "x")["y"][-1] == pytest.approx(100 * skill, 1e-4)


@pytest.mark.parametrize("levels", [[0.01], [0.5], [0.1, 0.2, 0.99]])
def test_any_levels_can_be_drawn(levels):
    spec = small_spec("m", levels=levels, backtest={"start": "2019-11"})
    result = tailcast.run("quantile", spec, {"m": simulated_market()})
    assert titled(result, "Forecast range").figure.data and tailcast.report(result)


def test_a_long_backtest_is_thinned_but_keeps_every_breach(backtested):
    days = pd.date_range("1990-01-01", periods=9_500).strftime("%Y-%m-%d")
    realized = 0.04 * np.random.default_rng(0).standard_normal(len(days))
    outcomes = pd.DataFrame({"origin": days, "period": days, "date": days, "realized": realized})
    rows = outcomes.merge(backtested["forecast"].drop(columns=outcomes.columns), "cross")
    result = replace(backtested, tables={**backtested.tables, "backtest": rows})
    chart = titled(result, "Forecast range")
    lowest = rows[(rows["method"] == chart.filters["method"]) & (rows["level"] == 0.05)]
    breaches = lowest[lowest["realized"] < lowest["value"]]
    assert len(rows) > 85_000 and "thinned" in chart.note
    assert trace(chart, "Below 5%")["x"] == breaches["date"].tolist()
    assert len(tailcast.report(result)) < len(tailcast.report(backtested)) + 300_000


def test_thinning_keeps_the_ends_and_every_spike():
    values = np.zeros(100_003)
    spikes = np.arange(7, len(values), 999)
    values[spikes], values[500:900] = np.resize([1, -1], len(spikes)), np.nan
    kept = visible(values)
    assert {0, len(values) - 1, *spikes} <= set(kept) and len(kept) <= 802


@pytest.mark.parametrize(
    ("unit", "size", "shown"),
    [("decimal", 0.04, "4.00%"), ("percent", 4, "4.00%"), ("decimal", 4, "4.000")],
)
def test_percentages_appear_only_where_the_unit_is_certain(unit, size, shown):
    assert Units.of({"spec": {"unit": unit}}, pd.Series([size, -size])).show(size) == shown


def test_numbers_are_rounded_for_reading():
    values = [0.1 + 0.2, 1234567.891, 3.21e-9, 0, np.nan]
    assert [number(v) for v in values] == ["0.3000", "1,234,568", "3.2e\u221209", "0", "\u2013"]
    table = pd.DataFrame({"level": [0.025], "dq_p": [1e-17], "skill": [0.12345]})
    assert [column.cells[0] for column in sheet(table).columns] == ["2.5%", "<0.001", "12.3%"]


def test_a_wide_table_prints_in_parts_that_lose_no_column(backtested):
    whole = sheet(backtested["scores"])
    parts = [[column.title for column in part.columns] for part in whole.parts(PAPER)]
    assert len(parts) > 1 and all("level" in part for part in parts)
    assert {title for part in parts for title in part} == {c.title for c in whole.columns}


def test_a_report_loads_no_web_package_and_importing_loads_no_plotting():
    script = """
import sys, tailcast
from tailcast.analyses import all_analyses, get_analysis
all_analyses()
assert not {"plotly", "jinja2"} & sys.modules.keys()
spec = get_analysis("monotonicity").example
result = tailcast.run("monotonicity", spec, tailcast.sample_datasets())
assert "From the first portfolio" in tailcast.report(result)
assert not {"plotly", "fastapi", "starlette", "sqlalchemy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
