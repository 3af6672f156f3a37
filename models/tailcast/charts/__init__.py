"""Charts of results, described once for the dashboard, reports and the library.

An analysis draws its own in `analyses/<name>/charts.py`, whose `charts(view)` yields them. They
are plain plotly.js data, so plotly's Python package is loaded only for `Chart.figure`.
"""

import importlib
import importlib.util

from tailcast import analyses
from tailcast.charts.chart import Chart
from tailcast.charts.forecasts import forecast_charts
from tailcast.charts.view import View
from tailcast.registry import analysis_names
from tailcast.results import Result

__all__ = ["Chart", "charts_of", "plot"]


def charts_of(view: View) -> list[Chart]:
    module = f"{analyses.__name__}.{view.result.analysis}.charts"
    if view.result.analysis in analysis_names() and importlib.util.find_spec(module):
        return list(importlib.import_module(module).charts(view))
    return list(forecast_charts(view))


def plot(result: Result) -> list[Chart]:
    """The result's charts, most important first. Each one's `figure` is a plotly figure."""
    return charts_of(View(result))
