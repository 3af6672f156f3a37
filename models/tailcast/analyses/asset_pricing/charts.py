"""Charts of an `asset_pricing` result."""

from collections.abc import Iterator

from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import BLUE, GREY, Axis, Plot, names_axis, time_axis
from tailcast.presentation.charts.view import View
from tailcast.presentation.wording import sentence, words

_MEASURES = {"risk_free": "Risk-free rate", "equity_premium": "Equity premium"}
_ECONOMIES = {"learning": ("Learning", BLUE), "known": ("Known probabilities", GREY)}


def _axis(name: str) -> Axis:
    return Axis(f"{name} a year", suffix="%")


def _path(rows: Rows, name: str) -> Chart:
    plot = Plot(time_axis(rows), _axis(name))
    for economy, own in rows.split("economy"):
        label, colour = _ECONOMIES[economy]
        plot.band(own["date"], own["q05"], own["q95"], f"{label}, 5% to 95%", colour)
        plot.line(own["date"], own["q50"], f"{label}, median", colour, width=1.4)
    plot.rule(y=0)
    note = "What the model implies for the history of states that the news analysis found."
    return plot.chart(rows, f"{name} through time", note)


def _by_state(rows: Rows, measure: str, name: str) -> Chart:
    plot = Plot(_axis(name), names_axis())
    for economy, own in rows.split("economy"):
        states = [sentence(words(state.replace("_", ", ", 1))) for state in own["state"]]
        plot.bars(own[measure], states, *_ECONOMIES[economy])
    plot.rule(x=0)
    note = "Whether investors know the transition probabilities or must learn them."
    return plot.chart(rows, f"{name} by state", note)


def _by_case(rows: Rows, name: str) -> Chart:
    plot = Plot(_axis(name), names_axis())
    for economy, own in rows.split("economy"):
        cases = [
            sentence(words(f"{c}, {s}")) for c, s in zip(own["case"], own["state"], strict=True)
        ]
        plot.bars(own["q50"], cases, *_ECONOMIES[economy], interval=(own["q05"], own["q95"]))
    plot.rule(x=0)
    note = "The median across histories, with their 5% to 95% range."
    return plot.chart(rows, f"Average {name.lower()}, with and without news", note)


def charts(view: View) -> Iterator[Chart]:
    """The two rates through time, by state, and with and without news."""
    case = view.result.summary["case"]
    for measure, name in _MEASURES.items():
        if "date" in (paths := view["paths"].where(case=case, measure=measure)).frame:
            yield _path(paths, name)
    for measure, name in _MEASURES.items():
        yield _by_state(view["states"].where(case=case), measure, name)
    for measure, name in _MEASURES.items():
        yield _by_case(view["moments"].where(measure=measure, statistic="mean"), name)
