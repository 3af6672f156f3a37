"""The numbers of a pack, read from the standing forecasts as they stood at one instant."""

import datetime as dt
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from tailcast.core.tables import from_rows
from tailcast.evaluation.pairing import pair_rows
from tailcast.evaluation.zones import quantile_zone
from tailcast.presentation.headlines import QUANTILE
from tailcast_store import events, issues, packs
from tailcast_store.database import Session
from tailcast_store.record import Wanted
from tailcast_store.schema import Event, Pack, SavedModel
from tailcast_workers.operations import record_views
from tailcast_workers.operations.attention import Attention, Flag, attention, series_named
from tailcast_workers.operations.finished_runs import finished_run
from tailcast_workers.operations.pack_changes import ChangeRow, Since, changes_since
from tailcast_workers.operations.standings import Standing, standings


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
    title: str | None = None
    """What a reader calls the series."""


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


def _alerts(session: Session, since: Since, at: dt.datetime) -> dict[Event, bool]:
    """Each with whether it lasts."""
    lasting = [e for e in events.lasting(session, at) if e.model is None or e.model in since]
    found = dict.fromkeys(lasting, True)
    for name, start in since.items():
        for breach in events.between(session, name, ["forecast.breached"], start, at):
            found.setdefault(breach, False)
    return {e: found[e] for e in sorted(found, key=lambda e: (e.model or "", e.number))}


def _alert_row(event: Event, lasts: bool) -> AlertRow:
    series = ", ".join(series_named(event)) or None
    return AlertRow(event.created_at, event.model, series, event.type, lasts, event.message)


def _zones(
    session: Session, model: SavedModel, found: Sequence[Standing], at: dt.datetime
) -> dict[str, str]:
    """Of each series' 5% quantile, over the current version's whole record."""
    shown = {(s.issue.series, s.method, s.horizon) for s in found if QUANTILE in s.outputs}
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


def _text(flags: Sequence[Flag]) -> str:
    return ", ".join(flag.text for flag in flags)


def _row(model: SavedModel, now: Standing, flags: str, zone: str | None) -> SummaryRow:
    issue, figure = now.issue, now.lead
    return SummaryRow(
        model=model.name,
        series=issue.series,
        attention=flags,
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
        expected_shortfall=now.shortfall.value if now.shortfall else None,
        zone=zone,
        restated=now.restated,
        unit=issue.unit,
        to_percent=now.units.to_percent,
        job=issue.job_id,
        title=now.title,
    )


def _summary(session: Session, watch: Attention, alerts: Iterable[Event]) -> Iterator[SummaryRow]:
    model, at = watch.model, watch.at
    served = issues.served(session, model, at)
    found = standings(session, served.values(), at)
    zones = _zones(session, model, found, at)
    for now in found:
        yield _row(model, now, _text(watch.of_issue(now.issue)), zones.get(now.issue.series))
    failed = (e for e in alerts if (e.model, e.type) == (model.name, "fit.failed"))
    missing = sorted({name for event in failed for name in series_named(event)} - served.keys())
    for absent in missing if served or missing else [None]:
        yield SummaryRow(model.name, absent, _text(watch.of_absent(absent)))


def _sources(session: Session, forecasts: pd.DataFrame) -> Iterator[SourceRow]:
    for model, version, job in forecasts[["model", "version", "job"]].drop_duplicates().to_numpy():
        for source in finished_run(session, job).sources:
            yield SourceRow(model, version, job, *source)


def pack_tables(
    session: Session, models: Sequence[SavedModel], since: Since, at: dt.datetime
) -> Mapping[str, pd.DataFrame]:
    """`since` has these models, and any whose leaving the pack is to be listed."""
    alerts = _alerts(session, {model.name: since[model.name] for model in models}, at)
    watched = attention(session, models, at, (e for e, lasts in alerts.items() if not lasts))
    forecasts = record_views.all_forecasts(session, models, at)
    summary = (row for watch in watched.values() for row in _summary(session, watch, alerts))
    return {
        "summary": from_rows(SummaryRow, summary),
        "alerts": from_rows(AlertRow, map(_alert_row, alerts, alerts.values())),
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
