"""Charts of an `outlook` result."""

from collections.abc import Iterator

from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import BLUE, Plot, names_axis, percent_axis, time_axis
from tailcast.presentation.charts.forecasts import forecast_charts
from tailcast.presentation.charts.view import View, left_out

_MOST_TERMS = 15


def _weights(rows: Rows) -> Chart:
    weights = rows.frame.pivot(index="date", columns="component", values="weight").fillna(0)
    layers = {component: weights[component] for component in rows.distinct("component")}
    note = "Each forecast's weights come from earlier periods alone."
    if len(weights) == 1:
        plot = Plot(percent_axis("Weight", (0, 100)), names_axis())
        plot.bars([layer.iloc[0] for layer in layers.values()], layers, colour=BLUE)
    else:
        plot = Plot(time_axis(rows, "of the outcome"), percent_axis("Weight", (0, 100)))
        plot.stack(weights.index, layers)
    return plot.chart(rows, "Weights of the volatility models", note)


def _mean_drivers(view: View, rows: Rows) -> Chart:
    shown = rows.frame.assign(size=rows["effect"].abs()).nlargest(_MOST_TERMS, "size")
    plot = Plot(view.units.change_axis("Contribution"), names_axis())
    plot.bars(shown["effect"], shown["term"], colour=BLUE)
    plot.rule(x=0)
    note = f"They add up to next period's mean.{left_out(len(shown), len(rows), 'terms')}"
    return plot.chart(rows, "What makes up the mean", note)


def _volatility_drivers(view: View, rows: Rows) -> Chart:
    is_level = rows["term"] == "long_run"
    factors, level = rows.frame[~is_level], view.units.show(rows["effect"][is_level].iloc[0])
    shown = factors.assign(size=(factors["effect"] - 1).abs()).nlargest(_MOST_TERMS, "size")
    plot = Plot(percent_axis("Change in volatility"), names_axis())
    plot.bars(shown["effect"] - 1, shown["term"], colour=BLUE)
    plot.rule(x=0)
    note = f"Compounded, they take the long-run volatility of {level} to next period's."
    more = left_out(len(shown), len(factors), "terms")
    return plot.chart(rows, "What moves volatility from its long-run level", note + more)


def charts(view: View) -> Iterator[Chart]:
    """The forecasts, then what they are made of."""
    yield from forecast_charts(view)
    if view["drivers"]:
        yield _mean_drivers(view, view["drivers"].where(measure="mean"))
        yield _volatility_drivers(view, view["drivers"].where(measure="volatility"))
    if view["weights"]:
        yield _weights(view["weights"])
