"""Charts of a `quantile` result."""

from collections.abc import Iterator

from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import AMBER, BLUE, GREY, LEVELS, Axis, Plot, time_axis
from tailcast.presentation.charts.forecasts import forecast_charts
from tailcast.presentation.charts.view import View, left_out
from tailcast.presentation.wording import number

_MOST_PREDICTORS = 6
_SCENARIOS = {
    "low": ("2 s.d. below", AMBER),
    "mean": ("At its mean", GREY),
    "high": ("2 s.d. above", BLUE),
}


def _slopes(rows: Rows, least_squares: Rows, term: str, more: str) -> Chart:
    plot = Plot(LEVELS, Axis("Change in the quantile per unit"))
    plot.band(rows["level"], rows["lower"], rows["upper"], "95% interval")
    plot.line(rows["level"], rows["estimate"], "Slope", BLUE, markers=True)
    if least_squares:
        slope = least_squares["estimate"].iloc[0]
        plot.line([0, 1], [slope, slope], "Least squares", AMBER, dash="dash", width=1.3)
    plot.rule(y=0)
    note = f"A flat line shifts the whole distribution; a sloping one changes its width.{more}"
    return plot.chart(rows, f"Coefficient of {term} across levels", note)


def _scenarios(view: View, rows: Rows, predictor: str) -> Chart:
    plot = Plot(LEVELS, view.units.axis())
    for scenario, own in rows.split("scenario"):
        name, colour = _SCENARIOS[scenario]
        value = number(own["predictor_value"].iloc[0], 3)
        plot.line(own["level"], own["value"], f"{name} ({value})", colour, markers=True)
    note = "Next period's quantiles, with every other term at its mean."
    return plot.chart(rows, f"Quantiles when {predictor} is low or high", note)


def _dispersion(view: View) -> Chart:
    method = view.method if view["moments"].where(method=view.method) else None
    rows = view["moments"].where(method=method or view["moments"]["method"].iloc[0])
    plot = Plot(time_axis(rows), view.units.axis("Interquartile range"))
    plot.line(rows["date"], rows["interquartile_range"], width=1.2)
    note = f"From {rows.filters['method']} fitted to the whole sample, so with hindsight."
    return plot.chart(rows, "Width of the fitted distribution", note)


def charts(view: View) -> Iterator[Chart]:
    """The forecasts, the fitted width, then the clearest predictors' slopes and scenarios."""
    yield from forecast_charts(view)
    if view["moments"]:
        yield _dispersion(view)
    tests = view["significance"].frame
    tests = tests[tests["term"].isin(view.spec["predictors"])].sort_values("bonferroni_p")
    clearest = list(zip(tests["method"], tests["term"], strict=True))[:_MOST_PREDICTORS]
    more = left_out(len(clearest), len(tests), "predictors")
    for method, term in clearest:
        key = {"method": method, "term": term}
        yield _slopes(view["coefficients"].where(**key), view["ols"].where(**key), term, more)
        if scenarios := view["scenarios"].where(method=method, predictor=term):
            yield _scenarios(view, scenarios, term)
