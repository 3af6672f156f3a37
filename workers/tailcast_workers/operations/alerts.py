"""What a model's run should tell its owner."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from sqlalchemy.orm import Session

from tailcast.core.specs import BENCHMARK
from tailcast.data.calendars import label, last_day
from tailcast.engine.running import Prepared
from tailcast.evaluation.breaches import is_hit
from tailcast.forecasting.tracks import forecast_rows
from tailcast.forecasting.walk import Walk
from tailcast_store import events, record
from tailcast_store.events import EventType
from tailcast_store.record import Wanted
from tailcast_store.schema import Job, SavedModel
from tailcast_store.settings import settings
from tailcast_workers.operations.record_views import with_outcomes
from tailcast_workers.operations.stored_specs import inputs_of

BREACH_LEVEL = 0.05


class Alert(NamedTuple):
    type: EventType
    occasion: str
    message: str
    details: dict[str, Any]


@dataclass(frozen=True)
class Noticed:
    alerts: list[Alert]
    monitors: dict[str, float]


def _degraded(walk: Walk) -> Iterator[Alert]:
    for series, reason in walk.plan.roster.refused.items():
        message = f"{series} is left out. {reason}"
        yield Alert(
            "fit.failed", f"{label(walk.plan.origin)} {series}", message, {"series": series}
        )
    for forecaster in walk.plan.steps:
        series, method, fit = forecaster.series.name, forecaster.method, walk.fits.get(forecaster)
        if caveat := fit.caveat if fit else "no sound fit was found":
            origin = label(walk.plan.origins[series])
            yield Alert(
                "fit.degraded",
                f"{origin} {series} {method}",
                f"{forecaster.title} is degraded at {origin}: {caveat}",
                {"origin": origin, "series": series, "method": method},
            )


def _revisions(session: Session, earlier: Job, prepared: Prepared) -> Iterator[tuple[float, Alert]]:
    """Each input's largest revision since the last run, in its own standard deviations."""
    for field, old in inputs_of(session, earlier).series.items():
        new = prepared.inputs.series.get(field, old)
        if old.index.dtype != new.index.dtype or not old.std() > 0:
            continue
        moves = ((new - old).abs() / old.std()).dropna()
        if len(moves) and (size := float(moves.max())) > 0:
            period = moves.index[moves.argmax()]
            was, now = float(old[period]), float(new[period])
            message = (
                f"{field} for {label(period)} was revised from {was:.6g} to {now:.6g}, which is "
                f"{size:.2f} standard deviations."
            )
            details = {"field": field, "period": label(period), "was": was, "now": now}
            yield size, Alert("data.revised", f"{earlier.id} {field}", message, details)


def _breaches(session: Session, model: SavedModel, walk: Walk) -> Iterator[Alert]:
    """Live loss quantiles, for periods since each series' last origin, that were breached."""
    since = {name: issued["origin_date"] for name, issued in model.issued.items()}
    among = {"kind": ["live"], "measure": ["quantile"]}
    rows = record.rows(session, model, Wanted(among=among, from_day=min(since.values())))
    benchmarks = [track.method for track in walk.tracks if track.is_benchmark]
    tails = rows[(rows["level"] <= BREACH_LEVEL) & ~rows["method"].isin(benchmarks)]
    tails = with_outcomes(session, model, tails).dropna(subset="realized")
    tails = tails[tails["date"] >= tails["series"].map(since).astype("str")]
    breached = tails[is_hit(tails["realized"].to_numpy(), tails["value"].to_numpy())]
    for (series, period, horizon), group in breached.groupby(["series", "period", "horizon"]):
        worst = group.sort_values(["level", "value"]).iloc[0]
        yield Alert(
            "forecast.breached",
            f"{series} {period} {horizon}",
            f"{series} returned {worst['realized']:.4g} to {period}, below the {worst['level']:g} "
            f"quantile of {worst['value']:.4g} that {worst['method']} issued.",
            {
                "series": series,
                "date": worst["date"],
                "rows": group.drop(columns="issued_at").to_dict("records"),
            },
        )


def _likeliest_regimes(rows: pd.DataFrame) -> dict[tuple[str, str], str]:
    rows = rows[(rows["horizon"] == rows["horizon"].min()) & (rows["method"] != BENCHMARK)]
    states = rows[rows["measure"].str.match(r"p_(recession|.*vol)")]
    regimes = {}
    for row in states.sort_values("value").to_dict("records"):
        calm = row["measure"] == "p_recession" and row["value"] < 0.5
        regimes[row["series"], row["method"]] = "expansion" if calm else row["measure"][2:]
    return regimes


def _regime_changes(session: Session, model: SavedModel, walk: Walk) -> Iterator[Alert]:
    before = _likeliest_regimes(record.as_frame(model, record.current(session, model)))
    current = forecast_rows(list(walk.current.values()))
    for (series, method), now in _likeliest_regimes(current).items():
        origin = label(walk.plan.origins[series])
        if (was := before.get((series, method), now)) != now:
            yield Alert(
                "regime.changed",
                f"{origin} {series} {method} {now}",
                f"The likeliest regime for {series} after {origin} is {now}; it was {was}.",
                {"origin": origin, "series": series, "method": method, "was": was, "now": now},
            )


def inspect_run(
    session: Session,
    model: SavedModel,
    last_success: Job | None,
    job: Job,
    prepared: Prepared,
    walk: Walk,
) -> Noticed:
    """Compare a run with the record as it stood before."""
    degraded = list(_degraded(walk))
    revisions, breaches, switches = [], [], []
    if last_success and last_success.model_version == job.model_version:
        revisions = list(_revisions(session, last_success, prepared))
        switches = list(_regime_changes(session, model, walk))
    if model.issued:
        breaches = list(_breaches(session, model, walk))
    days = {name: last_day(origin) for name, origin in walk.plan.origins.items()}
    monitors = {
        "degraded_fits": len(degraded),
        "breaches": sum(a.details["date"] >= days.get(a.details["series"], "") for a in breaches),
        "largest_revision": max((size for size, _ in revisions), default=0.0),
        "regime_changes": len(switches),
    }
    if label(walk.plan.origin) == model.origin:
        # Another run at the same origin must not clear what an earlier one found.
        for name in ("largest_revision", "regime_changes"):
            monitors[name] = max(monitors[name], model.health.get(name, 0))
    large = [alert for size, alert in revisions if size >= settings().large_revision]
    return Noticed([*degraded, *large, *breaches, *switches], monitors)


def _next_period(rows: list[dict[str, Any]]) -> str:
    newest = max(row["origin"] for row in rows)
    return str(min(row["period"] for row in rows if row["origin"] == newest))


def announce(
    session: Session, model: SavedModel, job: Job, issued: list[dict[str, Any]], noticed: Noticed
) -> None:
    alerts = []
    news: dict[str, EventType] = {"live": "forecast.issued", "restated": "forecast.restated"}
    for kind, event_type in news.items():
        if rows := [row for row in issued if row["kind"] == kind]:
            verb, period = event_type.split(".")[1], _next_period(rows)
            details = {"origin": model.origin, "period": period, "version": job.model_version}
            message = f"{model.name} {verb} its forecast for {period}."
            alerts.append(Alert(event_type, job.id, message, details | {"rows": len(rows)}))
    for alert in alerts + noticed.alerts:
        events.emit(
            session,
            alert.type,
            alert.message,
            occasion=alert.occasion,
            model=model.name,
            job=job.id,
            details=alert.details,
        )
