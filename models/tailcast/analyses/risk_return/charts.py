"""Charts of a `risk_return` result."""

from collections.abc import Iterator

from tailcast.analyses.risk_return.designs import MOMENTS
from tailcast.analyses.risk_return.spec import STUDIED
from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import (
    AMBER,
    BLUE,
    Axis,
    Plot,
    names_axis,
    percent_axis,
    time_axis,
)
from tailcast.presentation.charts.forecasts import forecast_charts, out_of_sample_r2
from tailcast.presentation.charts.view import View, left_out
from tailcast.presentation.wording import sentence, words

_MOST_TERMS = 15


def _studied(view: View) -> str:
    return sentence(STUDIED[view.spec["boosting"]["loss"]])


def _risk_axis(view: View, term: str) -> Axis:
    name = sentence(f"conditional {words(term)}" if term in MOMENTS else words(term))
    return view.units.axis(name) if term == "volatility" else Axis(f"{name}, in the data's units")


def _curve(view: View, rows: Rows, groups: Rows) -> Chart:
    term = rows.filters["term"]
    plot = Plot(_risk_axis(view, term), view.units.axis(_studied(view)))
    plot.band(rows["x"], rows["lower"], rows["upper"], "90% band", steps=True)
    plot.line(rows["x"], rows["value"], "Fitted", BLUE, width=2.2, steps=True)
    if groups:
        plot.points(groups["risk"], groups["mean"], "Mean of each tested group", AMBER)
    held = ", the other risk held fixed" if rows.filters["model"] == "mean_on_both" else ""
    note = (
        "The band allows for refitting both stages, and for the trees' flattening of the curve. If "
        "a flat line fits inside it, the shape may be noise."
        if rows["lower"].notna().any()
        else "The spec asked for no bootstraps, so there is no telling the shape from noise."
    )
    return plot.chart(rows, f"{_studied(view)} against {words(term)}{held}", note, wide=True)


def _influence(rows: Rows, model: str, significance: float) -> Chart:
    shown = rows.frame.nlargest(_MOST_TERMS, "influence")
    plot = Plot(percent_axis("Share of the split gain"), names_axis())
    plot.tested_bars(shown["influence"], shown["term"], shown["p_value"], significance)
    note = "Shares sum to 100% even if nothing predicts, so read them with the permutation test."
    more = left_out(len(shown), len(rows), "terms")
    return plot.chart(rows, f"Influence in the {model} model", note + more)


def _fitted(view: View) -> Chart:
    rows = view["fitted"]
    plot = Plot(time_axis(rows), view.units.axis("Return a period"))
    for column, name in (("mean", _studied(view)), ("volatility", "Volatility")):
        if rows[column].notna().any():
            plot.line(rows["date"], rows[column], name, width=1.3)
    plot.rule(y=0)
    note = "Fitted to the whole sample, so with hindsight."
    return plot.chart(rows, "Conditional mean and volatility", note)


def charts(view: View) -> Iterator[Chart]:
    """The headline curves, influence, the fitted moments, then the forecasts and their R2."""
    for verdict in view["verdicts"].where(headline=True).frame.to_dict("records"):
        key = {"model": verdict["model"], "term": verdict["term"]}
        tested = {"group_size": verdict["group_size"], "horizon": verdict["horizon"]}
        if curve := view["partial_dependence"].where(**key):
            yield _curve(view, curve, view["groups"].where(**key, **tested))
    for model in MOMENTS:
        if rows := view["influence"].where(model=model):
            yield _influence(rows, model, view.spec["significance"])
    yield _fitted(view)
    yield from forecast_charts(view)
    for measure, scores in view["scores"].split("measure"):
        yield from out_of_sample_r2(scores, measure)
