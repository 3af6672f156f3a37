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
from tailcast.presentation.headlines import headline_keys, keys_of
from tailcast.presentation.reports.pack_sheets import ZONE_TONES
from tailcast.presentation.reports.sheets import Column, Sheet, forecast_sheet, headline_outputs
from tailcast.presentation.wording import (
    MISSING,
    method_name,
    output_name,
    p_value,
    percent,
    periods,
    sentence,
    span,
    words,
)
from tailcast_app.pages.holdings import Holdings, holdings_of
from tailcast_store import results
from tailcast_store.database import Session
from tailcast_store.record import Wanted
from tailcast_store.schema import SavedModel
from tailcast_workers.operations import explanations, record_views
from tailcast_workers.operations.standings import Standing

_FEWEST_FOR_SKILL = 12
_FEW_LEVELS = (0.01, 0.05, 0.5, 0.95)


class Focus(NamedTuple):
    """The forecasts that a page is about. None asks for the usual choice."""

    series: str | None = None
    horizon: int | None = None
    method: str | None = None


@dataclass(frozen=True)
class Details:
    """The sheets and charts about one series, horizon and method."""

    focus: Focus
    choices: Mapping[str, Mapping[Any, str]]
    """The horizons and methods on offer, with their labels."""
    forecast: Sheet
    charts: Sequence[Chart]
    span: str
    """What the forecasts at that horizon cover."""
    track_record: Sheet
    moves: Sheet
    move_charts: Sequence[Chart]
    notices: Sequence[str]
    """Outcomes that cannot be read."""
    run: str
    """The job whose tables are behind the rest."""
    own_charts: Sequence[Chart]
    holdings: Holdings | None


def output_sheet(rows: pd.DataFrame, units: Units, columns: Mapping[str, str]) -> Sheet:
    """A row for each output. `columns` maps names to titles; all but levels show as changes."""
    records = headline_outputs(rows, _FEW_LEVELS).to_dict("records")
    names = [sentence(output_name(row["measure"], row["level"])) for row in records]
    made = [Column("Forecast", names, is_key=True)]
    for name, title in columns.items():
        show = Units.show if name in ("value", "previous_value", "baseline") else Units.show_change
        cells = [show(units.for_measure(row["measure"]), row[name]) for row in records]
        made.append(Column(title, cells, is_number=True))
    return Sheet(made, len(records))


def _settle(wanted: Focus, current: Rows, now: Standing) -> tuple[Focus, dict[str, dict[Any, str]]]:
    horizons = {h: periods(h, now.period) for h in sorted(current.distinct("horizon"))}
    horizon = wanted.horizon if wanted.horizon in horizons else now.horizon
    methods = current.where(horizon=horizon).distinct("method")
    method = leading_method({"method": wanted.method or now.method}, methods)
    choices: dict[str, dict[Any, str]] = {
        "horizon": horizons,
        "method": {name: method_name(name) for name in methods},
    }
    return Focus(now.issue.series, horizon, method), choices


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
    few = headline_outputs(past.frame[past["measure"] != "expected_shortfall"], _FEW_LEVELS)
    table = record_views.track_record(few)
    scored = table[(table["method"] == method) & table["loss"].notna()]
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
        zones = [sentence(words(row["zone"])) if pd.notna(row["zone"]) else MISSING for row in rows]
        columns.append(Column("Zone", zones, tones=[ZONE_TONES.get(zone, "") for zone in zones]))
        note += (
            " A small coverage p means too many breaches, or too few. A large one says nothing "
            f"until {FEW_BREACHES} are expected."
        )
    if not (scored["kind"] == "live").any():
        note += " No live forecast has an outcome yet."
    return Sheet(columns, len(rows), note)


def _moves(changes: pd.DataFrame, focus: Focus, units: Units) -> tuple[Sheet, list[Chart]]:
    if not (rows := Rows("changes", changes).where(**focus._asdict())):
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
    keys = headline_keys(keys_of(rows))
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


def _own_parts(
    session: Session, model: SavedModel, now: Standing, as_of: dt.datetime | None
) -> tuple[str, list[Chart], Holdings | None]:
    """What the analysis adds, and the run that it is from."""
    analysis = get_analysis(now.run.analysis)
    if not isinstance(analysis, Forecasting) or analysis.series_charts is None:
        return now.run.id, [], None
    [run] = explanations.answering_runs(session, model, [now.issue], as_of)
    view, series = View(results.load(session, run.id)), now.issue.series
    return run.id, list(analysis.series_charts(view, series)), holdings_of(view, model.name, now)


def _of_series(
    session: Session,
    model: SavedModel,
    now: Standing,
    wanted: Focus,
    as_of: dt.datetime | None,
    current: Rows,
    changes: pd.DataFrame,
) -> Details:
    units = now.units
    focus, choices = _settle(wanted, current, now)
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
    period = current.where(horizon=focus.horizon)["period"].iloc[0]
    is_shown = (current["method"] == method) | (current["horizon"] == focus.horizon)
    moves, move_charts = _moves(changes, focus, units)
    run, own_charts, holdings = _own_parts(session, model, now, as_of)
    return Details(
        focus=focus,
        choices=choices,
        forecast=forecast_sheet(
            replace(current, frame=current.frame[is_shown]), lambda _: units, method
        ),
        charts=[*(charts if has_history else ()), *horizon_fan(ahead, units)],
        span=span(focus.horizon or now.horizon, period),
        track_record=_track_record(scored, method),
        moves=moves,
        move_charts=move_charts,
        notices=current["outcome_error"].dropna().unique().tolist(),
        run=run,
        own_charts=own_charts,
        holdings=holdings,
    )


def details(
    session: Session,
    model: SavedModel,
    standings: Sequence[Standing],
    wanted: Focus,
    as_of: dt.datetime | None,
) -> list[Details]:
    """For some of a model's series, which are much quicker to read together."""
    names = [now.issue.series for now in standings]
    rows = record_views.current_forecast(session, model, as_of, {"series": names})
    changes = explanations.changes(session, model, names, as_of=as_of)
    current = (Rows("forecast", rows[rows["series"] == name]) for name in names)
    return [
        _of_series(session, model, now, wanted, as_of, own, changes)
        for now, own in zip(standings, current, strict=True)
    ]
