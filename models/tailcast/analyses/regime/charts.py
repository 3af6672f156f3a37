"""Charts of a `regime` result."""

from collections.abc import Iterator

from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import AMBER, BLUE, Plot, time_axis
from tailcast.presentation.charts.forecasts import MOST_SERIES, forecast_charts
from tailcast.presentation.charts.units import PROBABILITY
from tailcast.presentation.charts.view import View, left_out
from tailcast.presentation.wording import of_series, words

_HINDSIGHT = "The parameters come from the whole sample."


def _probabilities(rows: Rows, series: str, more: str) -> Chart:
    plot, regimes = Plot(time_axis(rows), PROBABILITY.axis()), rows.distinct("regime")
    if len(regimes) > 2:
        layers = {words(regime): own["smoothed"] for regime, own in rows.split("regime")}
        plot.stack(rows.where(regime=regimes[0])["date"], layers)
        note = f"Smoothed, so with hindsight. Vol 1 is the calmest regime.{more}"
        return plot.chart(rows, f"Regime probabilities{of_series(series)}", note)
    rows = rows.where(regime="high_vol")
    plot.line(rows["date"], rows["filtered"], "Filtered", AMBER, width=0.9)
    plot.line(rows["date"], rows["smoothed"], "Smoothed", BLUE, width=1.6)
    note = f"Filtered uses returns up to each period, and smoothed all of them. {_HINDSIGHT}{more}"
    return plot.chart(rows, f"Probability of the high-volatility regime{of_series(series)}", note)


def _expected(view: View, rows: Rows, series: str) -> Chart:
    plot = Plot(time_axis(rows), view.units_of(series).axis("Return a period"))
    plot.line(rows["date"], rows["mean"], "Expected return", width=1.3)
    plot.line(rows["date"], rows["volatility"], "Volatility", width=1.3)
    plot.rule(y=0)
    note = f"Each is one period ahead. {_HINDSIGHT}"
    return plot.chart(rows, f"Expected return and volatility{of_series(series)}", note)


def _spread(view: View) -> Chart:
    rows = view["spread"]
    plot = Plot(time_axis(rows), view.units.axis("Expected spread a period"))
    plot.shade(rows["date"], rows["recession"] == 1)
    if rows["separate"].notna().any():
        plot.line(rows["date"], rows["separate"], "A model for each leg", AMBER, width=1)
    plot.line(rows["date"], rows["joint"], "One shared regime", BLUE, width=1.6)
    plot.rule(y=0)
    shaded = " Recessions are shaded." if (rows["recession"] == 1).any() else ""
    note = f"The long leg's expected return less the short leg's. {_HINDSIGHT}{shaded}"
    return plot.chart(rows, "Expected spread", note)


def charts(view: View) -> Iterator[Chart]:
    """The spread, the first few series' probabilities and moments, then the forecasts."""
    if view["spread"]:
        yield _spread(view)
    everyone = view["probabilities"].distinct("series")
    more = left_out(min(MOST_SERIES, len(everyone)), len(everyone), "series")
    for series in everyone[:MOST_SERIES]:
        yield _probabilities(view["probabilities"].where(series=series), series, more)
        yield _expected(view, view["expected"].where(series=series), series)
    yield from forecast_charts(view)
