"""Charts of forecast rows and their scores, which every forecasting analysis shares."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tailcast.core.needs import UNNAMED
from tailcast.core.specs import BENCHMARK
from tailcast.data.calendars import last_days
from tailcast.evaluation.breaches import SIZE
from tailcast.evaluation.pairing import pair_rows
from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import (
    BLUE,
    INK,
    LEVELS,
    Axis,
    Plot,
    names_axis,
    percent_axis,
    time_axis,
)
from tailcast.presentation.charts.fan import fan, horizon_fan, nearest
from tailcast.presentation.charts.units import Units
from tailcast.presentation.charts.view import View, leading_method, left_out
from tailcast.presentation.wording import of_series, output_name, percent, periods, sentence, span

Styles = Mapping[str, Mapping[str, Any]]

MOST_SERIES = 3
_MOST_BARS = 25


def _unshown(styles: Styles, rows: Rows) -> str:
    return left_out(len(styles), len(rows.distinct("method")), "methods")


def distribution(rows: Rows, units: Units, styles: Styles) -> Chart:
    """`rows` are the quantiles of one series for one period."""
    plot = Plot(LEVELS, units.axis())
    for method, style in styles.items():
        own = rows.where(method=method)
        plot.line(own["level"], own["value"], markers=True, **style)
    series, horizon, period = rows.frame[["series", "horizon", "period"]].iloc[0]
    note = "At each level, the outcome should come in below the line that share of the time."
    title = f"Quantiles forecast {span(horizon, period)}{of_series(series)}"
    return plot.chart(rows, title, note + _unshown(styles, rows))


def history(rows: Rows, units: Units, styles: Styles, note: str = "") -> Chart:
    """`rows` are forecasts of one series' mean, volatility or probability, at one horizon."""
    series, measure, horizon, period = rows.frame[["series", "measure", "horizon", "period"]].iloc[
        0
    ]
    plot = Plot(time_axis(rows, "of the outcome"), units.for_measure(measure).axis())
    outcomes = rows.frame.dropna(subset="realized").drop_duplicates("date")
    # Returns are so much noisier than their expected value that they would flatten it.
    if len(outcomes) and measure != "mean":
        plot.points(outcomes["date"], outcomes["realized"], "Outcome", INK, size=4, thin=True)
    for method, style in styles.items():
        own = rows.where(method=method)
        plot.line(own["date"], own["value"], **style)
    over = f" over {periods(horizon, period)}" if horizon > 1 else ""
    title = f"Forecasts of the {output_name(measure)}{over}{of_series(series)}"
    made = f"Each forecast uses only earlier periods.{_unshown(styles, rows)} {note}"
    return plot.chart(rows, title, made.strip())


def running_skill(rows: Rows, styles: Styles) -> Iterator[Chart]:
    """`rows` are forecasts of one output of one series. Nothing, if none can be scored."""
    paired = {each.method: each.known().shared() for each in pair_rows(rows.frame)}
    rivals = [paired[method] for method in styles if method in paired and method != BENCHMARK]
    if not (rivals := [each for each in rivals if len(each) > 1 and np.isfinite(each.skill)]):
        return
    plot = Plot(time_axis(rows, "of the outcome"), percent_axis("Benchmark's loss saved"))
    for each in rivals:
        saved = each.gains.cumsum() / each.benchmark_losses.sum()
        plot.line(last_days(each.dates()), saved, **styles[each.method])
    plot.rule(y=0)
    series, measure, level = rows.frame[["series", "measure", "level"]].iloc[0]
    loss = "tick loss" if measure == "quantile" else "squared error"
    skills = ", ".join(f"{percent(each.skill)} for {each.method}" for each in rivals)
    yield plot.chart(
        rows,
        f"Cumulative loss against the benchmark, {output_name(measure, level)}{of_series(series)}",
        f"A line rises while its method has less {loss} than the {BENCHMARK} benchmark, and ends "
        f"at its skill: {skills}. One jump means that a single episode decided it."
        + _unshown(styles, rows),
    )


def _by_level(scores: Rows, styles: Styles) -> Iterator[Chart]:
    ending, more = of_series(scores.filters.get("series", UNNAMED)), _unshown(styles, scores)
    skill = Plot(LEVELS, percent_axis("Benchmark's loss saved"))
    coverage = Plot(LEVELS, Axis("Coverage less level, % points", scale=100))
    for method, style in styles.items():
        own = scores.where(method=method)
        coverage.line(own["level"], own["coverage"] - own["level"], markers=True, **style)
        if method != BENCHMARK:
            skill.line(own["level"], own["skill"], markers=True, **style)
    skill.rule(y=0)
    coverage.rule(y=0)
    if scores["skill"].fillna(0).any():
        note = f"Above zero, a method beat the {BENCHMARK} benchmark in the backtest.{more}"
        yield skill.chart(scores, f"Skill by level{ending}", note)
    note = f"At zero, outcomes came in below a quantile exactly as often as its level says.{more}"
    yield coverage.chart(scores, f"Coverage by level{ending}", note)


def out_of_sample_r2(scores: Rows, measure: str) -> Iterator[Chart]:
    """The best methods' bars. Nothing, if only the benchmark has a score."""
    ranked = scores.frame.dropna(subset="r2_oos") if scores else scores.frame
    if not len(ranked) or not len(ranked := ranked[ranked["method"] != BENCHMARK]):
        return
    shown = ranked.nlargest(_MOST_BARS, "r2_oos")
    plot = Plot(percent_axis("Out-of-sample R²"), names_axis())
    plot.tested_bars(shown["r2_oos"], shown["method"], shown["clark_west_p"], SIZE, "Clark-West p")
    plot.rule(x=0)
    yield plot.chart(
        scores,
        f"Out-of-sample R² of the {measure}",
        f"The share of the {BENCHMARK} benchmark's squared error that each method saved."
        + left_out(len(shown), len(ranked), "methods"),
    )


def watched_measures(measures: Collection[str]) -> list[str]:
    """What to follow over time, most telling first. Of the states, that is the worst."""
    regimes = sorted(
        (measure for measure in measures if measure.startswith("p_vol_")), reverse=True
    )
    states = [state for state in ("p_recession", "p_high_vol", *regimes) if state in measures]
    returns = ["quantile"] if "quantile" in measures else ["mean", "volatility"]
    return [measure for measure in (*returns, *states[:1]) if measure in measures]


def record_charts(
    rows: Rows,
    units: Units,
    method: str,
    styles: Styles,
    latest: pd.DataFrame | None = None,
    note: str = "",
) -> Iterator[Chart]:
    """`rows` are past forecasts of one series at one horizon, by any methods."""
    for measure in watched_measures(rows.where(method=method).distinct("measure")):
        forecasts = rows.where(measure=measure)
        present = forecasts.distinct("method")
        shown = {name: style for name, style in styles.items() if name in present}
        if measure == "quantile":
            yield fan(forecasts.where(method=method), units, latest, note)
            forecasts = forecasts.where(level=nearest(forecasts.distinct("level"), 0.05))
        else:
            yield history(forecasts, units, shown, note)
        yield from running_skill(forecasts, shown)


def forecast_charts(view: View, names: Sequence[str] = ()) -> Iterator[Chart]:
    """For the named series, or the first few: the fans, past forecasts, and skill and coverage."""
    for series in names or view["forecast"].distinct("series")[:MOST_SERIES]:
        newest, units = view["forecast"].where(series=series), view.units_of(series)
        key = {"series": series, "horizon": int(newest["horizon"].min())}
        method = leading_method({"method": view.method}, newest.distinct("method"))
        quantiles, past = newest.where(**key, measure="quantile"), view["backtest"].where(**key)
        latest = quantiles.where(method=method).frame
        yield from horizon_fan(newest.where(method=method, measure="quantile"), units)
        yield from record_charts(past, units, method, view.styles(past), latest)
        if quantiles:
            yield distribution(quantiles, units, view.styles(quantiles))
        scores_quantiles = {"coverage", *key} <= set(view["scores"].frame)
        if scores_quantiles and (scores := view["scores"].where(**key)):
            yield from _by_level(scores, view.styles(scores))


def what_moved(changes: Rows, units: Units) -> Chart:
    """`changes` has one row."""
    row = changes.frame.iloc[0]
    units = units.for_measure(row["measure"])
    steps = {
        **({"Change of method": row["method_change"]} if row["method_change"] else {}),
        "Data revisions": row["data_revisions"],
        "New observation": row["new_observation"],
        **({"Weights": row["weights"]} if row["weights"] else {}),
        "Re-estimation": row["reestimation"],
    }
    plot = Plot(units.change_axis("Change"), names_axis())
    plot.bars(list(steps.values()), steps, colour=BLUE)
    plot.bars([row["change"]], ["Total"], colour=INK)
    plot.rule(x=0)
    name = output_name(row["measure"], row["level"])
    note = (
        f"{sentence(name)} of {row['method']}: {units.show(row['previous_value'])} at the origin "
        f"{row['previous_origin']}, {units.show(row['value'])} at {row['origin']}."
    )
    return plot.chart(changes, f"What moved the {name}", note)
