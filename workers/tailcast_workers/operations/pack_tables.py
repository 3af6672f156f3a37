"""The numbers of a pack, read from the standing forecasts as they stood at one instant."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from tailcast.core.tables import from_rows
from tailcast.evaluation.pairing import pair_rows
from tailcast.evaluation.zones import quantile_zone
from tailcast.presentation.headlines import QUANTILE, leading_key
from tailcast_store import events, issues, packs
from tailcast_store.database import Session
from tailcast_store.record import Wanted
from tailcast_store.schema import Event, Pack, SavedModel
from tailcast_workers.operations import outdated, record_views
from tailcast_workers.operations.finished_runs import finished_run
from tailcast_workers.operations.pack_changes import ChangeRow, Since, changes_since
from tailcast_workers.operations.standings import ALERT_LABELS, Standing, standing

SHORTFALL = ("expected_shortfall", 0.025)


class SummaryRow(NamedTuple):
    """A series' 5% quantile, or else its model's headline figure."""

    model: str
    series: str | None
    attention: str
    version: int | None = None
    method: str | None = None
    origin: str | None = None
    period: str | None = None
    date: str | None = None
    horizon: int | None = None
    measure: str | None = None
    level: float | None = None
    value: float | None = None
    change: float | None = None
    benchmark: float | None = None
    expected_shortfall: float | None = None
    zone: str | None = None
    restated: bool | None = None
    unit: str | None = None
    to_percent: float | None = None
    """What turns the series' returns into percent, if they are percentages at all."""
    job: str | None = None


class AlertRow(NamedTuple):
    """One that needs attention, or a breach since the last approved pack."""

    at: dt.datetime
    model: str | None
    series: str | None
    """Those that it is about, unless that is all."""
    type: str
    lasts: bool
    message: str


class SourceRow(NamedTuple):
    """A vintage behind a run that issued some of the pack's numbers."""

    model: str
    version: int
    job: str
    dataset: str
    vintage: str | None
    through: str | None
    is_sample: bool


def _alerts(session: Session, since: Since, at: dt.datetime) -> Iterator[AlertRow]:
    lasting = [e for e in events.lasting(session, at) if e.model is None or e.model in since]
    found: dict[Event, bool] = dict.fromkeys(lasting, True)
    for name, start in since.items():
        for breach in events.between(session, name, ["forecast.breached"], start, at):
            found.setdefault(breach, False)
    for event in sorted(found, key=lambda event: (event.model or "", event.number)):
        named = event.details.get("series")
        series = ", ".join(named) if isinstance(named, list) else named
        yield AlertRow(
            event.created_at, event.model, series, event.type, found[event], event.message
        )


def _zones(
    session: Session, model: SavedModel, standings: Sequence[Standing], at: dt.datetime
) -> dict[str, str]:
    """Of each series' 5% quantile, over the current version's whole record."""
    shown = {(s.issue.series, s.method, s.horizon) for s in standings if QUANTILE in s.outputs}
    if not shown:
        return {}
    _, methods, horizons = map(set, zip(*shown, strict=True))
    among = {
        "method": methods,
        "horizon": horizons,
        "measure": [QUANTILE[0]],
        "level": [QUANTILE[1]],
    }
    rows = record_views.version_record(session, model, Wanted(among=among), at)
    return {name: "cannot_tell" for name, _, _ in shown} | {
        each.series: quantile_zone(each.known())
        for each in pair_rows(rows.dropna(subset="realized"))
        if (each.series, each.method, each.output.horizon) in shown
    }


def _attention(alerts: Sequence[AlertRow], series: str | None, flags: Sequence[str]) -> str:
    own = [a for a in alerts if a.series is None or series in a.series.split(", ")]
    labels = [ALERT_LABELS[a.type] if a.lasts else "Breached earlier" for a in own]
    return ", ".join(dict.fromkeys([*flags, *labels]))


def _row(model: SavedModel, now: Standing, attention: str, zone: str | None) -> SummaryRow:
    issue, figure = now.issue, now.outputs[leading_key(now.outputs)]
    return SummaryRow(
        model=model.name,
        series=issue.series,
        attention=attention,
        version=issue.version,
        method=now.method,
        origin=issue.origin,
        period=now.period,
        date=now.date,
        horizon=now.horizon,
        measure=figure.measure,
        level=figure.level,
        value=figure.value,
        change=figure.change,
        benchmark=figure.benchmark,
        expected_shortfall=now.outputs[SHORTFALL].value if SHORTFALL in now.outputs else None,
        zone=zone,
        restated=now.restated,
        unit=issue.unit,
        to_percent=now.units.to_percent,
        job=issue.job_id,
    )


def _summary(
    session: Session, model: SavedModel, alerts: Sequence[AlertRow], at: dt.datetime
) -> Iterator[SummaryRow]:
    standings = [standing(session, own, at) for own in issues.served(session, model, at).values()]
    zones, alerts = (
        _zones(session, model, standings, at),
        [a for a in alerts if a.model == model.name],
    )
    flags = ["Archived"] if model.archived_at and model.archived_at <= at else []
    if outdated.corrected_datasets(session, model, at):
        flags.append(outdated.LABEL)
    for now in standings:
        name, own = now.issue.series, flags
        if now.days_stale(at):
            has_ended = name in model.series and model.series[name]["status"] == "ended"
            own = [*flags, "Ended" if has_ended else "Stale"]
        yield _row(model, now, _attention(alerts, name, own), zones.get(name))
    left_out = {a.series for a in alerts if a.type == "fit.failed" and a.series}
    missing = sorted(left_out - {now.issue.series for now in standings})
    for absent in missing if standings or missing else [None]:
        yield SummaryRow(model.name, absent, _attention(alerts, absent, [*flags, "No forecast"]))


def _sources(session: Session, forecasts: pd.DataFrame) -> Iterator[SourceRow]:
    for model, version, job in forecasts[["model", "version", "job"]].drop_duplicates().to_numpy():
        for source in finished_run(session, job).sources:
            yield SourceRow(model, version, job, *source)


def pack_tables(
    session: Session, models: Sequence[SavedModel], since: Since, at: dt.datetime
) -> Mapping[str, pd.DataFrame]:
    """`since` has these models, and any whose leaving the pack is to be listed."""
    alerts = list(_alerts(session, {model.name: since[model.name] for model in models}, at))
    forecasts = record_views.all_forecasts(session, models, at)
    summary = (row for model in models for row in _summary(session, model, alerts, at))
    return {
        "summary": from_rows(SummaryRow, summary),
        "alerts": from_rows(AlertRow, alerts),
        "changes": from_rows(ChangeRow, changes_since(session, since, at)),
        "forecasts": forecasts,
        "sources": from_rows(SourceRow, _sources(session, forecasts)),
    }


def _differences(original: pd.DataFrame, correction: pd.DataFrame) -> pd.DataFrame:
    """The forecasts of two packs that are not the same, or that only one of them has."""
    key = ["model", "series", "method", "horizon", "measure", "level"]
    old = original[[*key, "period", "value", "unit"]]
    old = old.rename(columns={"period": "was_for", "value": "was", "unit": "was_unit"})
    both = correction[[*key, "period", "value", "unit"]].merge(old, "outer", key)
    differing = both[(both["value"] != both["was"]) | (both["period"] != both["was_for"])]
    change = (differing["value"] - differing["was"]).where(
        differing["unit"] == differing["was_unit"]
    )
    return differing.assign(change=change)


def frozen_tables(session: Session, pack: Pack) -> dict[str, pd.DataFrame]:
    """A stored pack's, and for a correction its `differences` from the pack that it replaces."""
    tables = dict(packs.tables(session, pack))
    if original := packs.original(session, pack):
        earlier = packs.tables(session, original)["forecasts"]
        tables["differences"] = _differences(earlier, tables["forecasts"])
    return tables
