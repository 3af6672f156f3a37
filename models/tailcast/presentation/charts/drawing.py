"""The one style of all charts, and the marks that they are drawn with."""

import html
import itertools
import math
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.thinning import visible

INK, GREY, PALE = "#1c2733", "#7b8794", "#e6eaee"
BLUE, AMBER, GREEN, RED = "#1f5fa8", "#d98a00", "#0f8a6c", "#c8312b"
PALETTE = (BLUE, AMBER, GREEN, "#a3529b", "#56b4e9", "#8c5a2b", "#e07b91", "#6b7a1f")
_FONT = "system-ui, -apple-system, Segoe UI, Roboto, Liberation Sans, sans-serif"
_DAY, _MONTH, _QUARTER = "%Y-%m-%d", "%Y-%m", "%YQ%q"
_FEW_PERIODS, _MOST_TICKS = 24, 6
_THINNED = "Long series are thinned to their highs and lows; the table has every row."

Values = Iterable[Any]
Interval = tuple[Values, Values]


@dataclass(frozen=True)
class Axis:
    """How one dimension's values are scaled, labelled and shown on hover."""

    title: str
    kind: Literal["linear", "date", "category"] = "linear"
    scale: float = 1
    """Values are multiplied by this."""
    suffix: str = ""
    limits: tuple[float, float] | None = None
    hover: str = ".4~g"


def percent_axis(title: str, limits: tuple[float, float] | None = None) -> Axis:
    """For shares given as decimals. `limits` are in percent."""
    return Axis(title, scale=100, suffix="%", limits=limits)


def names_axis(title: str = "") -> Axis:
    """For categories. As the y axis, it turns bars and intervals sideways."""
    return Axis(title, "category")


def time_axis(rows: Rows, title: str = "") -> Axis:
    """In days, months or quarters, as the rows' `period` labels are."""
    period = str(rows["period"].iloc[0])
    noun, hover = ("Month", _MONTH) if len(period) == len("2008-10") else ("Date", _DAY)
    if "Q" in period:
        noun, hover = "Quarter", _QUARTER
    return Axis(f"{noun} {title}".strip(), "date", hover=hover)


LEVELS = percent_axis("Quantile level", (0, 100))


def _text(text: Any, width: int = 200) -> str:
    """Plotly reads tags and entities in every label, and `%{` in hover text."""
    lines = textwrap.wrap(str(text), width)
    return "<br>".join(html.escape(line, quote=False).replace("%{", "%&#123;") for line in lines)


def _tint(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def _middle(last_day: str, period_format: str) -> str:
    """Where a period is drawn. At its last day, December would sit on next year's tick."""
    if period_format == _DAY:
        return last_day
    return f"{last_day[:5]}{int(last_day[5:7]) - (period_format == _QUARTER):02}-15"


def _encoded(axis: Axis, values: Values) -> list[Any]:
    if axis.kind == "date":
        return [_middle(day, axis.hover) for day in values]
    if axis.kind == "category":
        return [_text(value, 28) for value in values]
    scaled = np.asarray(values, dtype=float) * axis.scale
    # Enough digits to tell the points apart, however far from zero they lie.
    finite = scaled[np.isfinite(scaled)]
    spread = np.ptp(finite) if len(finite) else 0
    digits = 5 + (int(math.log10(max(np.abs(finite).max() / spread, 1))) if spread else 0)
    return [float(f"{v:.{digits}g}") if math.isfinite(v) else None for v in scaled.tolist()]


def _axis_layout(axis: Axis, *, upright: bool) -> dict[str, Any]:
    layout: dict[str, Any] = {
        "type": axis.kind,
        "title": {"text": _text(axis.title, 40), "standoff": 8, "font": {"size": 12}},
        "automargin": True,
        "ticksuffix": axis.suffix,
        "hoverformat": axis.hover,
        "exponentformat": "power",
        "minexponent": 6,
        "showgrid": axis.kind == "linear",
        "gridcolor": PALE,
        "zeroline": False,
        "showline": not upright,
        "linecolor": GREY,
        "ticks": "outside",
        "ticklen": 4,
        "tickcolor": "white" if upright else GREY,
    }
    if axis.limits:
        margin = (axis.limits[1] - axis.limits[0]) / 50
        layout["range"] = [axis.limits[0] - margin, axis.limits[1] + margin]
    if axis.kind == "category" and upright:
        layout |= {"autorange": "reversed", "dtick": 1}
    return layout


def _period_ticks(axis: Axis, drawn: Iterable[str]) -> dict[str, Any]:
    """Over a short span plotly would mark days, which months and quarters do not have."""
    if axis.kind != "date" or axis.hover == _DAY or not (days := set(drawn)):
        return {}
    months = np.arange(np.datetime64(min(days), "M"), np.datetime64(max(days), "M") + 1)
    if len(periods := months[:: 3 if axis.hover == _QUARTER else 1]) > _FEW_PERIODS:
        return {}
    marked = periods[:: math.ceil(len(periods) / _MOST_TICKS)]
    return {
        "tickvals": [f"{month}-15" for month in marked],
        "tickformat": axis.hover,
        # Plotly would hide the labels at both ends of a line, which may be all of them.
        "range": [f"{months[0]}-01", f"{months[-1] + 1}-01"],
    }


class Plot:
    """Marks on one pair of axes. Values are given in the table's units, and text as plain text."""

    def __init__(self, x: Axis, y: Axis) -> None:
        self._x, self._y = x, y
        self._traces: list[dict[str, Any]] = []
        self._shapes: list[dict[str, Any]] = []
        self._colours = itertools.cycle(PALETTE)
        self._thinned = False
        self._sideways = y.kind == "category"

    def _add(self, x: Values, y: Values, name: str, **trace: Any) -> None:
        points = {"x": _encoded(self._x, x), "y": _encoded(self._y, y)}
        shown = {"name": _text(name), "showlegend": bool(name), "hoverlabel": {"namelength": -1}}
        self._traces.append({"type": "scatter", **points, **shown, **trace})

    def _visible(self, x: Values, *columns: Values) -> list[Any]:
        arrays = [np.asarray(column, dtype=float) for column in columns]
        kept = visible(*arrays)
        self._thinned |= len(kept) < len(arrays[0])
        return [np.asarray(x)[kept], *(array[kept] for array in arrays)]

    def line(
        self,
        x: Values,
        y: Values,
        name: str = "",
        colour: str | None = None,
        *,
        dash: str = "solid",
        width: float = 1.8,
        markers: bool = False,
        steps: bool = False,
    ) -> None:
        """Thinned if it is long. With no colour, it takes the palette's next."""
        x, heights = self._visible(x, y)
        colour = colour or next(self._colours)
        line = {"color": colour, "dash": dash, "width": width, "shape": "vh" if steps else "linear"}
        mode = "lines+markers" if markers or len(heights) == 1 else "lines"
        self._add(x, heights, name, mode=mode, line=line, marker={"size": 5})

    def band(
        self,
        x: Values,
        lower: Values,
        upper: Values,
        name: str = "",
        colour: str = BLUE,
        *,
        opacity: float = 0.16,
        steps: bool = False,
    ) -> None:
        """Each unbroken run is its own shape, or plotly would shade across the gaps."""
        x, low, high = self._visible(x, lower, upper)
        known = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
        runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(known) else []
        line = {"width": 0, "color": colour, "shape": "vh" if steps else "linear"}
        edge = {"mode": "lines", "line": line, "legendgroup": f"band{len(self._traces)}"}
        fill = {"fill": "tonexty", "fillcolor": _tint(colour, opacity)}
        for run in runs:
            where, first = np.asarray(x)[run], bool(name) and run is runs[0]
            self._add(where, low[run], f"{name}, lower", **edge, showlegend=False)
            self._add(where, high[run], name, **edge, **fill, showlegend=first)

    def stack(self, x: Values, layers: dict[str, pd.Series]) -> None:
        """Named areas, each on top of the one before."""
        x, *columns = self._visible(x, *layers.values())
        for name, column, colour in zip(layers, columns, itertools.cycle(PALETTE)):
            style = {"line": {"width": 0, "color": colour}, "fillcolor": _tint(colour, 0.7)}
            self._add(x, column, name, mode="lines", stackgroup="all", **style)

    def _whiskers(self, x: Values, y: Values, ends: Interval | None, colour: str) -> Any:
        if ends is None:
            return {}
        centre, axis = (x, self._x) if self._sideways else (y, self._y)
        middle, low, high = (np.asarray(values, dtype=float) for values in (centre, *ends))
        above, below = _encoded(axis, high - middle), _encoded(axis, middle - low)
        style = {"color": colour, "thickness": 1.4, "width": 3, "symmetric": False}
        return {
            "error_x" if self._sideways else "error_y": {
                "array": above,
                "arrayminus": below,
                **style,
            }
        }

    def points(
        self,
        x: Values,
        y: Values,
        name: str = "",
        colour: str | None = None,
        *,
        size: float = 8,
        symbol: str = "circle",
        interval: Interval | None = None,
        thin: bool = False,
    ) -> None:
        """Markers, with whiskers from the lower to the upper ends of `interval`."""
        if thin:
            x, y = self._visible(x, y)
        colour = colour or next(self._colours)
        marker = {"color": colour, "size": size, "symbol": symbol}
        if symbol.endswith("-open"):
            marker["line"] = {"width": 2}
        whiskers = self._whiskers(x, y, interval, colour)
        self._add(x, y, name, mode="markers", marker=marker, **whiskers)

    def bars(
        self,
        x: Values,
        y: Values,
        name: str = "",
        colour: str | None = None,
        *,
        interval: Interval | None = None,
    ) -> None:
        """Side by side where another call uses the same categories."""
        style = {"marker": {"color": colour or next(self._colours), "opacity": 0.8}}
        whiskers = self._whiskers(x, y, interval, INK)
        orientation = "h" if self._sideways else "v"
        self._add(x, y, name, type="bar", orientation=orientation, **style, **whiskers)

    def tested_bars(
        self, x: pd.Series, y: pd.Series, p_values: pd.Series, size: float, test: str = "p"
    ) -> None:
        """Bars that are blue where their test rejects, and grey elsewhere."""
        clear, rest = p_values <= size, "Within chance" if p_values.notna().any() else ""
        for keep, name, colour in ((clear, f"{test} ≤ {size:g}", BLUE), (~clear, rest, GREY)):
            if keep.any():
                self.bars(x[keep], y[keep], name, colour)

    def rule(self, *, x: Any = None, y: Any = None, label: str = "", colour: str = GREY) -> None:
        """A reference line across the plot."""
        along, across = ("x", "y") if y is None else ("y", "x")
        at = _encoded(self._x, [x])[0] if y is None else _encoded(self._y, [y])[0]
        span = {f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1}
        line = {"color": colour, "width": 1.3 if label else 1, "dash": "dash" if label else "solid"}
        place = {f"{along}0": at, f"{along}1": at, **span, "layer": "above" if label else "below"}
        is_new = all(shape.get("name") != _text(label) for shape in self._shapes)
        legend = {"name": _text(label), "showlegend": bool(label) and is_new}
        self._shapes.append({"type": "line", "line": line, **place, **legend})

    def shade(self, dates: pd.Series, flags: pd.Series) -> None:
        """Grey behind each run of flagged periods, which `dates` end."""
        edges = np.flatnonzero(np.diff(flags.to_numpy(dtype=int), prepend=0, append=0))
        for start, stop in edges.reshape(-1, 2):
            place = {"x0": dates.iloc[max(start - 1, 0)], "x1": dates.iloc[stop - 1]}
            style = {"fillcolor": _tint(GREY, 0.2), "line": {"width": 0}, "layer": "below"}
            self._shapes.append({"type": "rect", "yref": "paper", "y0": 0, "y1": 1} | place | style)

    def _height(self, wide: bool) -> int:
        if not self._sideways:
            return 380 if wide else 320
        names = {name for trace in self._traces for name in trace["y"]}
        bars = sum(trace["type"] == "bar" for trace in self._traces)
        return 140 + len(names) * max(30, 12 * bars if self._grouped() else 0)

    def _grouped(self) -> bool:
        """Whether some category has more than one bar."""
        side = "y" if self._sideways else "x"
        names = [name for trace in self._traces if trace["type"] == "bar" for name in trace[side]]
        return len(set(names)) < len(names)

    def chart(self, rows: Rows, title: str, note: str, *, wide: bool | None = None) -> Chart:
        """Finishes the plot. Unless `wide` is given, only time series take a page's width."""
        wide = self._x.kind == "date" if wide is None else wide
        ticks = _period_ticks(self._x, (x for trace in self._traces for x in trace["x"]))
        above = {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"}
        layout = {
            "xaxis": _axis_layout(self._x, upright=False) | ticks,
            "yaxis": _axis_layout(self._y, upright=True),
            "shapes": self._shapes,
            "height": self._height(wide),
            "margin": {"l": 8, "r": 14, "t": 12, "b": 8},
            "font": {"family": _FONT, "size": 12, "color": "#3e4c59"},
            "showlegend": any(mark.get("showlegend") for mark in self._traces + self._shapes),
            "legend": {**above, "traceorder": "normal", "font": {"size": 11}},
            "hovermode": "x unified" if self._x.kind == "date" else "closest",
            "barmode": "group" if self._grouped() else "overlay",
            "bargap": 0.35,
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
        }
        return Chart(
            title=title,
            note=f"{note} {_THINNED}".strip() if self._thinned else note,
            table=rows.table,
            filters=rows.filters,
            plotly={"data": self._traces, "layout": layout},
            wide=wide,
        )
