"""Charts of a `portfolio` result."""

from collections.abc import Iterator

from tailcast.analyses.portfolio.spec import PORTFOLIO
from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import (
    BLUE,
    GREY,
    INK,
    Plot,
    names_axis,
    percent_axis,
    time_axis,
)
from tailcast.presentation.charts.forecasts import forecast_charts
from tailcast.presentation.charts.units import Units
from tailcast.presentation.charts.view import View, left_out
from tailcast.presentation.wording import output_name

_MOST_BARS, _MOST_LINES = 15, 6


def _shares(rows: Rows, column: str) -> Chart:
    shown = rows.frame.loc[rows["share"].abs().nlargest(_MOST_BARS).index]
    plot = Plot(percent_axis("Share"), names_axis())
    plot.bars(
        shown["weight"] / rows["weight"].abs().sum(), shown[column], "Of the gross weight", GREY
    )
    plot.bars(shown["share"], shown[column], "Of the shortfall", BLUE)
    plot.rule(x=0)
    name = output_name("expected_shortfall", rows.filters["level"])
    note = "Shares of the shortfall add up to 100%. A negative one is a hedge."
    more = left_out(len(shown), len(rows), f"{column}s")
    return plot.chart(rows, f"Who contributes the {name}, by {column}", note + more)


def _stresses(rows: Rows, units: Units) -> Chart:
    shown = rows.frame.nsmallest(_MOST_BARS, "return")
    plot = Plot(units.axis(), names_axis())
    for is_filled, name, colour in (
        (False, "From own returns", BLUE),
        (True, "Partly filled", GREY),
    ):
        if len(own := shown[shown["filled"] == is_filled]):
            plot.bars(own["return"], own["stress"], name, colour)
    plot.rule(x=0)
    note = "What today's weights would return, bought at the start of each and held."
    return plot.chart(rows, "Stress tests", note + left_out(len(shown), len(rows), "stresses"))


def _over_time(rows: Rows, units: Units) -> Chart:
    parts = rows.frame.pivot(index="date", columns="group", values="contribution").fillna(0)
    largest = parts.abs().mean().nlargest(_MOST_LINES).index
    plot = Plot(time_axis(rows, "of the outcome"), units.axis("Contribution"))
    plot.line(parts.index, parts.sum(axis=1), PORTFOLIO, INK, width=2.4)
    for group in largest:
        plot.line(parts.index, parts[group], group, width=1.3)
    plot.rule(y=0)
    name = output_name("expected_shortfall", rows["level"].iloc[0])
    note = "Each forecast uses the weights held at its origin. The groups add up to the portfolio."
    more = left_out(len(largest), parts.shape[1], "groups")
    return plot.chart(rows, f"The {name} over time, by group", note + more)


def series_charts(view: View, series: str) -> Iterator[Chart]:
    """Contributions, stresses and risk over time, which belong to the portfolio alone."""
    if series != PORTFOLIO:
        return
    units, history = view.units_of(PORTFOLIO), view["risk_history"]
    if history and view["contributions"]:
        key = {"horizon": int(history["horizon"].iloc[0]), "level": history["level"].iloc[0]}
        yield _shares(view["contributions"].where(**key), "holding")
        if view.spec["groups"]:
            yield _shares(view["group_contributions"].where(**key), "group")
    if stresses := view["stresses"].where(holding=PORTFOLIO):
        yield _stresses(stresses, units)
    if len(history.distinct("date")) > 1:
        yield _over_time(history, units)


def charts(view: View) -> Iterator[Chart]:
    """Those, then the portfolio's fans and scores."""
    yield from series_charts(view, PORTFOLIO)
    yield from forecast_charts(view, [PORTFOLIO])
