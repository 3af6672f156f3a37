"""Charts of an `encompassing` result."""

from collections.abc import Iterator

import pandas as pd

from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import (
    BLUE,
    GREY,
    PALETTE,
    RED,
    Axis,
    Plot,
    names_axis,
    percent_axis,
    time_axis,
)
from tailcast.presentation.charts.fan import nearest
from tailcast.presentation.charts.view import View, leading_method, left_out
from tailcast.presentation.wording import level_name, output_name

_MOST_CANDIDATES = 6


def _output(level: float | None) -> str:
    return "mean" if pd.isna(level) else output_name("quantile", level)


def _labels(rows: Rows) -> list[str]:
    return ["Mean" if pd.isna(level) else level_name(level) for level in rows["level"]]


def _weights(rows: Rows, candidate: str, benchmark: str, more: str) -> Chart:
    plot = Plot(names_axis("Quantile level"), Axis("Weight"))
    for term, name, colour in (("candidate", candidate, BLUE), ("benchmark", benchmark, GREY)):
        own = rows.where(term=term)
        ends = own["lower"], own["upper"]
        plot.bars(_labels(own), own["estimate"], name, colour, interval=ends)
    plot.rule(y=0)
    note = (
        "The best combination, with 95% intervals. A forecast adds something where its interval "
        f"leaves out zero.{more}"
    )
    return plot.chart(rows, f"Weights on {candidate} and {benchmark}", note)


def _skill(view: View, candidates: list[str], benchmark: str, more: str) -> Chart:
    plot = Plot(names_axis("Quantile level"), percent_axis("Benchmark's loss saved"))
    for candidate in candidates:
        own = view["scores"].where(method=candidate)
        plot.bars(_labels(own), own["skill"], candidate)
    plot.rule(y=0)
    return plot.chart(view["scores"], "Skill by level", f"Above zero beats {benchmark}.{more}")


def _over_time(rows: Rows, candidates: list[str], benchmark: str) -> Iterator[Chart]:
    level = rows.filters["level"]
    loss = "squared error" if level is None else "tick loss"
    saved = Plot(time_axis(rows), Axis(f"{loss.capitalize()} saved, summed"))
    local = Plot(time_axis(rows, "ending the window"), Axis("Diebold-Mariano statistic"))
    for candidate, colour in zip(candidates, PALETTE, strict=False):
        if own := rows.where(candidate=candidate):
            saved.line(own["date"], own["loss_saved"], candidate, colour)
            local.line(own["date"], own["statistic"], candidate, colour)
    saved.rule(y=0)
    local.rule(y=0)
    critical = rows["critical_value"].max()
    for edge in (critical, -critical) if pd.notna(critical) else ():
        local.rule(y=edge, label="Critical value", colour=RED)
    yield saved.chart(
        rows,
        f"Cumulative loss against {benchmark}, {_output(level)}",
        f"A line rises while its forecast has less {loss} than {benchmark}, in the data's units.",
    )
    yield local.chart(
        rows,
        f"Who was ahead when, {_output(level)}",
        "Rolling windows. Beyond the upper line a candidate was better for a time, and beyond the "
        f"lower one {benchmark} was. Of several critical values, the largest is drawn.",
    )


def charts(view: View) -> Iterator[Chart]:
    """Weights, skill by level, and who was ahead when, for the leading candidates."""
    benchmark, everyone = view.result.summary["benchmark"], view["tests"].distinct("candidate")
    leader = leading_method({}, everyone)
    candidates = sorted(everyone, key=lambda name: name != leader)[:_MOST_CANDIDATES]
    more = left_out(len(candidates), len(everyone), "candidates")
    for candidate in candidates:
        if weights := view["weights"].where(candidate=candidate):
            yield _weights(weights, candidate, benchmark, more)
    yield _skill(view, candidates, benchmark, more)
    levels = view["fluctuation"]["level"].dropna().unique().tolist()
    for level in [nearest(levels, 0.05), None] if levels else [None]:
        if rows := view["fluctuation"].where(level=level):
            yield from _over_time(rows, candidates, benchmark)
