"""Fans of quantile forecasts: over time against what came about, and over horizons."""

from collections.abc import Iterator, Sequence

import pandas as pd

from tailcast.data.calendars import last_days
from tailcast.evaluation.breaches import expected_breaches
from tailcast.evaluation.pairing import pair_rows
from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import AMBER, BLUE, INK, RED, Axis, Plot, time_axis
from tailcast.presentation.charts.units import Units
from tailcast.presentation.wording import (
    count,
    fixed,
    level_name,
    of_series,
    output_name,
    percent,
    periods,
)


def nearest(levels: Sequence[float], wanted: float) -> float:
    """The level on offer that is closest to `wanted`; the first of two that tie."""
    return min(levels, key=lambda level: abs(level - wanted))


def _bands(levels: Sequence[float]) -> list[tuple[float, float]]:
    """Up to three central intervals, the widest first."""
    mirrored = {low: high for low in levels for high in levels if abs(low + high - 1) < 1e-9}
    lows = [low for low in mirrored if low < 0.5]
    chosen = {nearest(lows, wanted) for wanted in (0, 0.05, 0.24)} if lows else set()
    return [(low, mirrored[low]) for low in sorted(chosen)]


def _spread_out(plot: Plot, quantiles: pd.DataFrame, *, markers: bool = False) -> list[float]:
    """Draw bands and lines from a column for each level, and say which levels they show."""
    x, levels = quantiles.index, list(map(float, quantiles.columns))
    bands = _bands(levels)
    for depth, (low, high) in enumerate(bands):
        name = f"{level_name(low)} to {level_name(high)}"
        plot.band(x, quantiles[low], quantiles[high], name, opacity=0.15 + 0.07 * depth)
    edges = {level for band in bands for level in band}
    lines = {nearest(levels, wanted) for wanted in (0.05, 0.5, 0.95)} - edges
    for level in sorted(lines):
        name = output_name("quantile", level).capitalize()
        dash = "solid" if level == 0.5 or len(levels) == 1 else "dot"
        plot.line(x, quantiles[level], name, BLUE, dash=dash, width=1.5, markers=markers)
    return sorted(edges | lines)


def _mark_tails(plot: Plot, frame: pd.DataFrame) -> str:
    """Mark the breaches of the levels nearest to 5% and 95%, and count them."""
    levels, sentences = frame["level"].unique().tolist(), []
    for level, side, colour, symbol in (
        (nearest(levels, 0.05), "below", RED, "triangle-down"),
        (nearest(levels, 0.95), "above", AMBER, "triangle-up"),
    ):
        [forecasts] = pair_rows(frame[frame["level"] == level])
        known, share = forecasts.known(), level if side == "below" else 1 - level
        if share > 0.25 or not len(known):
            continue
        beyond = known.where(known.breached)
        name, size = f"{side.capitalize()} {level_name(level)}", 9 if len(beyond) < 100 else 6
        days = last_days(beyond.dates())
        plot.points(days, beyond.outcomes, name, colour, symbol=symbol, size=size)
        sentences.append(
            f"{len(beyond):,} of {count(len(known), 'outcome')} "
            f"({percent(len(beyond) / len(known))}) came in {side} the {level_name(level)} "
            f"quantile, where {fixed(expected_breaches(level, len(known)), 1)} were expected."
        )
    return " ".join(sentences)


def fan(rows: Rows, units: Units, latest: pd.DataFrame | None = None, note: str = "") -> Chart:
    """`rows` are one method's quantiles of one series at one horizon; `latest` continues them."""
    frame = pd.concat([rows.frame, latest]).drop_duplicates(["date", "level"], keep="last")
    quantiles = frame.pivot(index="date", columns="level", values="value")
    realized = frame.groupby("date")["realized"].first()
    dates = quantiles.index
    plot = Plot(time_axis(rows, "of the outcome"), units.axis())
    drawn = _spread_out(plot, quantiles)
    if (known := realized.notna()).any():
        size = 5 if len(dates) < 200 else 3
        plot.points(dates[known], realized[known], "Outcome", INK, size=size, thin=True)
    breaches = _mark_tails(plot, frame)
    last = quantiles[drawn].iloc[-1].dropna()
    if len(last) and not known.iloc[-1]:
        name = f"For {frame['period'].max()}"
        middle, ends = last[nearest(last.index.tolist(), 0.5)], ([last.min()], [last.max()])
        plot.points(dates[-1:], [middle], name, BLUE, symbol="diamond", size=9, interval=ends)
    series, method, horizon = frame[["series", "method", "horizon"]].iloc[0]
    over = f" over {periods(horizon, frame['period'].iloc[0])}" if horizon > 1 else ""
    title = f"Forecast range and outcomes{over}{of_series(series)}"
    made = f"Each forecast of {method} uses only earlier periods."
    return plot.chart(rows, title, " ".join(filter(None, (made, breaches, note))))


def horizon_fan(rows: Rows, units: Units) -> Iterator[Chart]:
    """`rows` are one method's quantiles of one series from one origin. It takes two horizons."""
    if len(rows.distinct("horizon")) < 2:
        return
    series, method, origin = rows.frame[["series", "method", "origin"]].iloc[0]
    plot = Plot(Axis(f"Periods after {origin}"), units.axis(f"Cumulative {units.noun.lower()}"))
    _spread_out(
        plot, rows.frame.pivot(index="horizon", columns="level", values="value"), markers=True
    )
    plot.rule(y=0)
    note = f"From {method}. The dots mark the horizons forecast; between them lines are straight."
    yield plot.chart(rows, f"Forecast range by horizon{of_series(series)}", note, wide=True)
