"""Charts of a `predictability` result."""

from collections.abc import Iterator

from tailcast.numerics.regression import normal_cutoff
from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import BLUE, GREY, RED, Axis, Plot, names_axis
from tailcast.presentation.charts.forecasts import forecast_charts, out_of_sample_r2
from tailcast.presentation.charts.view import View, left_out
from tailcast.presentation.wording import count

_MOST_HORIZONS, _MOST_PREDICTORS = 4, 25


def _t_ratios(rows: Rows, horizon: int, usual: float) -> Chart:
    shown = rows.frame.assign(size=rows["t_newey_west"].abs()).nlargest(_MOST_PREDICTORS, "size")
    plot = Plot(Axis("Absolute Newey-West t-ratio"), names_axis())
    plot.bars(shown["size"], shown["predictor"], "Observed", BLUE)
    plot.points(
        shown["critical_t"],
        shown["predictor"],
        "Critical value",
        RED,
        symbol="line-ns-open",
        size=18,
    )
    plot.rule(x=usual, label=f"Usual cutoff, {usual:.2f}", colour=GREY)
    note = (
        "A bar must pass its red mark, which allows for persistence and for the predictors tried. "
        "The usual cutoff allows for neither. The IVX test must then confirm it."
        f"{left_out(len(shown), len(rows), 'predictors')}"
    )
    title = f"t-ratios against their critical values, {count(horizon, 'period')} ahead"
    return plot.chart(rows, title, note)


def charts(view: View) -> Iterator[Chart]:
    """The t-ratios against their hurdles at each horizon, then the forecasts and their R2."""
    usual = normal_cutoff(view.spec["significance"])
    for horizon in view["regressions"].distinct("horizon")[:_MOST_HORIZONS]:
        yield _t_ratios(view["regressions"].where(horizon=horizon), horizon, usual)
    yield from forecast_charts(view)
    yield from out_of_sample_r2(view["scores"], "mean")
