"""Charts of a `monotonicity` result."""

from collections.abc import Iterator

from tailcast.presentation.charts.chart import Chart
from tailcast.presentation.charts.drawing import BLUE, Plot, names_axis
from tailcast.presentation.charts.view import View

_LONGEST_NAME = 44


def charts(view: View) -> Iterator[Chart]:
    """Each portfolio's mean, and each step between neighbours, with intervals."""
    rows = view["means"]
    frame = rows.frame.assign(
        name=rows["position"].astype(str) + ". " + rows["portfolio"].str[:_LONGEST_NAME]
    )
    units = view.units

    plot, margin = Plot(units.axis("Mean return a period"), names_axis()), 1.96 * frame["std_error"]
    ends = frame["mean"] - margin, frame["mean"] + margin
    plot.points(frame["mean"], frame["name"], colour=BLUE, interval=ends)
    plot.rule(x=0)
    yield plot.chart(rows, "Mean return of each portfolio", "With 95% intervals.")

    steps = frame.dropna(subset="difference")
    plot = Plot(units.change_axis("Mean less the previous one's"), names_axis())
    margin = 1.96 * steps["difference_std_error"]
    ends = steps["difference"] - margin, steps["difference"] + margin
    plot.points(steps["difference"], steps["name"], colour=BLUE, interval=ends)
    plot.rule(x=0)
    note = "Returns rise throughout only if every step is positive. With 95% intervals."
    yield plot.chart(rows, "Step from the previous portfolio", note)
