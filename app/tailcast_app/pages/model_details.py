"""One model's forecast, record and changes, for its page and for the pack."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from tailcast.analyses import get_analysis
from tailcast.core.specs import BENCHMARK
from tailcast.data.names import listing
from tailcast.engine.analysis import Forecasting
from tailcast.evaluation.breaches import FEW_BREACHES, expected_breaches
from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.fan import horizon_fan
from tailcast.presentation.charts.forecasts import record_charts, what_moved
from tailcast.presentation.charts.units import Units
from tailcast.presentation.charts.view import View, leading_method, method_styles
from tailcast.presentation.headlines import headline_keys
from tailcast.presentation.reports.sheets import Column, Sheet, forecast_sheet, headline_outputs
from tailcast.presentation.wording import MISSING, output_name, p_value, percent, sentence
from tailcast_store import issues, results
from tailcast_store.database import Session
from tailcast_store.record import Wanted
from tailcast_store.schema import SavedModel
from tailcast_workers.operations import explanations, record_views
from tailcast_workers.operations.standings import Standing

_FEWEST_FOR_SKILL = 12


class Focus(NamedTuple):
    """The forecasts that a page is about. None asks for the usual choice."""

    series: str | None = None
    horizon: int | None = None
    method: str | None = None


@dataclass(frozen=True)
class Details:
    """The sheets and charts about one series, horizon and method."""

    focus: Focus
    choices: Mapping[str, list[Any]]
    forecast: Sheet
    charts: Sequence[Chart]
    track_record: Sheet
    moves: Sheet
    move_charts: Sequence[Chart]
    notices: Sequence[str]
    """Outcomes that cannot be read."""


def output_sheet(rows: pd.DataFrame, units: Units, columns: Mapping[str, str]) -> Sheet:
    """A row for each output. `columns` maps names to titles; all but levels show as changes."""
    records = headline_outputs(rows).to_dict("records")
    names = [sentence(output_name(row["measure"], row["level"])) for row in records]
    made = [Column("Forecast", names, is_key=True)]
    for name, title in columns.items():
        show = Units.show if name in ("value", "previous_value", "baseline") else Units.show_change
        cells = [show(units.for_measure(row["measure"]), row[name]) for row in records]
        made.append(Column(title, cells, is_number=True))
    return Sheet(made, len(records))


def _settle(wanted: Focus, current: Rows, now: Standing) -> tuple[Focus, dict[str, list[Any]]]:
    series = now.issue.series
    horizons = sorted(current.where(series=series).distinct("horizon"))
    horizon = wanted.horizon if wanted.horizon in horizons else horizons[0]
    methods = current.where(series=series, horizon=horizon).distinct("method")
    method = leading_method({"method": wanted.method or now.method}, methods)
    choices = {"horizon": horizons, "method": methods}
    return Focus(series, horizon, method), choices


def _record(
    session: Session,
    model: SavedModel,
    focus: Focus,
    unshown_levels: set[float],
    as_of: dt.datetime | None,
    versions: Sequence[int] | None = None,
) -> Rows:
    """The standing forecasts of the method and the benchmark. Reading all rows takes far longer."""
    among: dict[str, list[Any]] = {
        "series": [focus.series],
        "horizon": [focus.horizon],
        "method": [focus.method, BENCHMARK],
    }
    wanted = Wanted(among=among, without_levels=unshown_levels, versions=versions)
    rows = record_views.issued_forecasts(session, model, wanted, as_of)
    return Rows("forecasts", rows).where(series=focus.series, horizon=focus.horizon)


def _kind(row: Mapping[Any, Any]) -> str:
    return "Backfilled" if row["kind"] == "backfill" else "Live, late" if row["late"] else "Live"


def _breaches(row: Mapping[Any, Any]) -> str:
    if pd.isna(row["breaches"]) or row["level"] == 0.5:
        return MISSING
    expected = expected_breaches(row["level"], row["n"])
    return f"{row['breaches']:,} ({expected:,.{1 if expected >= 1 else 2}f})"


def _track_record(past: Rows, method: str | None) -> Sheet:
    table = record_views.track_record(past.frame)
    scored = headline_outputs(table[(table["method"] == method) & table["loss"].notna()])
    rows = scored.to_dict("records")
    columns = [
        Column("Issued", [_kind(row) for row in rows]),
        Column("Forecast", [sentence(output_name(row["measure"], row["level"])) for row in rows]),
        Column("Outcomes", [f"{row['n']:,}" for row in rows], True),
        Column(
            "Skill",
            [percent(row["skill"] if row["n"] >= _FEWEST_FOR_SKILL else None) for row in rows],
            True,
        ),
    ]
    if scored["restated"].any():
        columns.insert(3, Column("Restated", [f"{row['restated']:,}" for row in rows], True))
    if past["version"].nunique() > 1:
        columns.insert(0, Column("Version", [str(row["version"]) for row in rows]))
    note = (
        f"Skill is the share of the {BENCHMARK} benchmark's loss saved, shown from "
        f"{_FEWEST_FOR_SKILL} outcomes on."
    )
    if scored["breaches"].notna().any():
        columns.append(Column("Breaches (expected)", [_breaches(row) for row in rows], True))
        columns.append(Column("Coverage p", [p_value(row["coverage_p"]) for row in rows], True))
        note += (
            " A small coverage p means too many breaches, or too few. A large one says nothing "
            f"until {FEW_BREACHES} are expected."
        )
    if not (scored["kind"] == "live").any():
        note += " No live forecast has an outcome yet."
    return Sheet(columns, len(rows), note)


def _moves(
    session: Session, model: SavedModel, focus: Focus, units: Units, as_of: dt.datetime | None
) -> tuple[Sheet, list[Chart]]:
    table = explanations.changes(session, model, [str(focus.series)], as_of=as_of)
    if not (rows := Rows("changes", table).where(**focus._asdict())):
        return Sheet([], 0, "This appears once there is an earlier forecast to compare with."), []
    columns = {
        "previous_value": f"At {rows['previous_origin'].iloc[0]}",
        **({"method_change": "Change of method"} if rows["method_change"].any() else {}),
        "data_revisions": "Data revisions",
        "new_observation": "New observation",
        **({"weights": "Weights"} if rows["weights"].fillna(0).any() else {}),
        "reestimation": "Re-estimation",
        "change": "Change",
        "value": "Now",
    }
    if rows["reestimation"].isna().any():
        sheet = output_sheet(
            rows.frame, units, {c: columns[c] for c in ("previous_value", "change", "value")}
        )
        return replace(
            sheet, note="The earlier fit is not stored, so the move cannot be split."
        ), []
    keys = headline_keys(list(zip(rows["measure"], rows["level"], strict=True)))
    charts = [
        what_moved(rows.where(measure=measure, level=level), units) for measure, level in keys
    ]
    return output_sheet(rows.frame, units, columns), charts


def _live_note(past: Rows) -> str:
    live, notes = past.frame[past["kind"] != "backfill"], []
    if len(live) not in (0, len(past)):
        notes.append(
            f"Forecasts are live from {live['period'].min()}; earlier ones were backfilled."
        )
    if len(restated := live.loc[live["kind"] == "restated", "period"].unique()):
        notes.append(f"Restated after a correction of the data: {listing(restated)}.")
    return " ".join(notes)


def _own_charts(session: Session, now: Standing) -> list[Chart]:
    """What the analysis adds, from the run that issued the forecast."""
    analysis = get_analysis(now.run.analysis)
    if not isinstance(analysis, Forecasting) or analysis.series_charts is None:
        return []
    drawn = analysis.series_charts(View(results.load(session, now.run.id)), now.issue.series)
    return [replace(chart, table=f"tables/{chart.table}") for chart in drawn]


def details(
    session: Session, model: SavedModel, now: Standing, wanted: Focus, as_of: dt.datetime | None
) -> Details:
    """For the series of `now`."""
    units = now.units
    current = Rows(
        "forecast",
        record_views.current_forecast(session, model, as_of, {"series": [now.issue.series]}),
    )
    focus, choices = _settle(wanted, current, now)
    choices = {"series": list(issues.served(session, model, as_of)), **choices}
    quantiles = current.where(**focus._asdict(), measure="quantile").frame
    latest = headline_outputs(quantiles)
    unshown_levels = set(quantiles["level"]) - set(latest["level"])
    method, scored = str(focus.method), _record(session, model, focus, unshown_levels, as_of)
    # One line never joins the forecasts of different targets, units or frequencies.
    alike, past = record_views.comparable_versions(session, now.issue), scored
    if len(alike) < now.issue.version:
        past = _record(session, model, focus, unshown_levels, as_of, alike)
    past = past.where(unit=now.issue.unit)
    styles = method_styles(past.distinct("method"), method)
    has_history = past["origin"].nunique() > 1
    charts = record_charts(past, units, method, styles, latest, _live_note(past))
    ahead = current.where(series=focus.series, method=method, measure="quantile")
    return Details(
        focus,
        choices,
        forecast_sheet(current.where(series=focus.series), lambda _: units, method),
        [*_own_charts(session, now), *(charts if has_history else ()), *horizon_fan(ahead, units)],
        _track_record(scored, method),
        *_moves(session, model, focus, units, as_of),
        notices=current["outcome_error"].dropna().unique().tolist(),
    )
