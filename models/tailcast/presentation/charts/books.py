"""Charts of a book: its series side by side, then a few of them on their own."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import BLUE, Plot, names_axis, percent_axis
from tailcast.presentation.charts.forecasts import MOST_SERIES
from tailcast.presentation.charts.units import Units
from tailcast.presentation.charts.view import View, left_out
from tailcast.presentation.headlines import keys_of, leading_key
from tailcast.presentation.wording import of_series, output_name, sentence, span

_MOST_BARS = 25


class Ranking(NamedTuple):
    """A book's series by their leading figure at the shortest horizon."""

    rows: Rows
    values: pd.Series
    """As fractions, the worst first. Amounts have no common scale, and are left out."""
    name: str
    span: str

    @property
    def units(self) -> Units:
        """Those of `values`."""
        return Units.named("decimal").for_measure(self.rows.filters["measure"])


def ranking(forecast: Rows, method: str, units_of: Callable[[str], Units]) -> Ranking:
    """From a result's `forecast`, which must have rows of that method."""
    rows = forecast.where(method=method)
    rows = rows.where(horizon=(horizon := int(rows["horizon"].min())))
    measure, level = leading_key(keys_of(rows))
    rows = rows.where(measure=measure, level=level)
    scales = [units_of(name).for_measure(measure).to_percent for name in rows["series"]]
    values = rows["value"] * pd.Series(scales, rows.frame.index, float) / 100
    values = values.set_axis(rows["series"]).dropna().sort_values(ascending=measure[:2] != "p_")
    return Ranking(rows, values, output_name(measure, level), span(horizon, rows["period"].max()))


def book_charts(view: View, charts: Callable[[View], Iterable[Chart]] | None) -> Iterator[Chart]:
    """The ranking, then an analysis's `charts` for each of a few series, or else for the worst."""
    if not view["forecast"]:
        return
    rows, ranked, name, covered = ranking(view["forecast"], view.method, view.units_of)
    if len(ranked) > 1:
        shown = ranked[:_MOST_BARS]
        plot = Plot(percent_axis(sentence(name)), names_axis())
        plot.bars(shown, shown.index, colour=BLUE)
        note = f"From {view.method} {covered}, the worst first."
        note += left_out(len(shown), len(ranked), "series")
        yield plot.chart(rows, f"The {name} by series", note, wide=True)
    names = rows.distinct("series")
    for series in names if len(names) <= MOST_SERIES else ranked.index[:1]:
        for chart in charts(view.of_series(series)) if charts else ():
            title = chart.title.removesuffix(of_series(series)) + of_series(series)
            yield replace(chart, title=title)
