"""How far a series has moved since it was first published."""

from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import AMBER, BLUE, Axis, Plot, time_axis
from tailcast.presentation.wording import count, number


def revisions_chart(rows: Rows, title: str) -> Chart:
    """From a table of revisions. Only the newest period of the first vintage is new in it."""
    latest = rows.frame.drop_duplicates("period", keep="last").set_index("period")
    first = rows.frame.drop_duplicates("period").set_index("period")
    is_older = first["published"] == first["published"].min()
    first = first.drop(first.index[is_older][:-1])
    plot = Plot(time_axis(rows), Axis("Value, in the data's units", hover=".6~g"))
    plot.line(first["date"], first["value"], "First release", AMBER, width=1.3)
    plot.line(latest["date"], latest["value"], "Latest", BLUE, width=1.3)
    moves = (latest["value"] - first["value"]).dropna().abs()
    note = f"No value that was first published from {first.index[0]} on has been revised."
    if moves.any():
        note = (
            f"Since their first release, {count(len(moves), 'value')} have moved by "
            f"{number(moves.mean())} on average, and most in {moves.idxmax()}, by "
            f"{number(moves.max())}. A level also moves with its base year; its growth does not."
        )
    return plot.chart(rows, title, note)
