"""Charts of a `news` result."""

from collections.abc import Iterator

from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import AMBER, BLUE, Axis, Plot, percent_axis, time_axis
from tailcast.presentation.charts.forecasts import forecast_charts
from tailcast.presentation.charts.units import PROBABILITY
from tailcast.presentation.charts.view import View

_GROWTH, _CHANCE = Axis("Growth a quarter", suffix="%"), percent_axis("Probability")
_PARAMETERS = {
    "mu1": ("mean growth in expansions", _GROWTH),
    "mu2": ("mean growth in recessions", _GROWTH),
    "sigma1": ("volatility in expansions", _GROWTH),
    "sigma2": ("volatility in recessions", _GROWTH),
    "q11": ("the chance that an expansion lasts", _CHANCE),
    "q22": ("the chance that a recession lasts", _CHANCE),
    "chi": ("the accuracy of news", _CHANCE),
    "bias": ("the survey's bias", Axis("Bias")),
    "sigma_z": ("the survey's noise", Axis("Standard deviation")),
}
_SOURCES = {
    "shock_variance": "Shocks",
    "regime_variance": "Next regime",
    "state_variance": "Present state",
    "parameter_variance": "Parameters",
}


def _probability(view: View, column: str, title: str, colour: str, caveat: str = "") -> Chart:
    rows, outside = view["probabilities"], view["outside_series"]
    plot = Plot(time_axis(rows), PROBABILITY.axis())
    note = f"From the data up to each quarter, as they read now and not as first published.{caveat}"
    if outside and (outside["recessions"] == 1).any():
        plot.shade(outside["date"], outside["recessions"] == 1)
        note += " The recessions that you supplied are shaded."
    plot.line(rows["date"], rows[column], colour=colour)
    return plot.chart(rows, title, note)


def _uncertainty(rows: Rows) -> Chart:
    plot = Plot(time_axis(rows), Axis("Variance, squared % a quarter"))
    plot.stack(rows["date"], {name: rows[column] for column, name in _SOURCES.items()})
    note = "The variance of next quarter's growth, split by what is not known."
    return plot.chart(rows, "Uncertainty about growth", note)


def _learning(rows: Rows, parameter: str) -> Chart:
    meaning, axis = _PARAMETERS[parameter]
    plot = Plot(time_axis(rows), axis)
    plot.band(rows["date"], rows["q05"], rows["q95"], "5% to 95%")
    plot.line(rows["date"], rows["q50"], "Median", BLUE)
    note = f"The posterior of {parameter} after each quarter."
    return plot.chart(rows, f"Learning {meaning}", note, wide=False)


def charts(view: View) -> Iterator[Chart]:
    """The filtered probabilities, uncertainty, the forecasts, then each parameter's learning."""
    yield _probability(view, "recession", "Probability of recession", BLUE)
    # In the other variants its probability stays at a half.
    if view.result.summary["method"] == "news":
        caveat = " It assumes that the survey holds news; the findings say whether it does."
        yield _probability(view, "bad_news", "Probability of bad news", AMBER, caveat)
    yield _uncertainty(view["uncertainty"])
    yield from forecast_charts(view)
    for parameter, rows in view["parameters"].split("parameter"):
        yield _learning(rows, parameter)
