"""What a model's run should tell its owner."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from sqlalchemy.orm import Session

from tailcast.data.calendars import label
from tailcast.engine import Prepared
from tailcast.numerics.tracks import forecast_rows
from tailcast.numerics.walk_forward import Walk
from tailcast_store import events, record
from tailcast_store.events import EventType
from tailcast_store.model_views import evaluated, with_outcomes
from tailcast_store.schema import Forecast, Job, SavedModel
from tailcast_store.settings import settings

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
    origin, fits = label(walk.plan.origin), {fit[:2]: fit for fit in walk.fits}
    for forecaster in walk.plan.methods.forecasters:
        series, method = forecaster.series, forecaster.method
        fit = fits.get((series, method))
        if reason := fit.caveat if fit else "no sound fit was found":
            yield Alert(
                "fit.degraded",
                f"{origin} {series} {method}",
                f"The method {method} for {series} is degraded at {origin}: {reason}",
                {"origin": origin, "series": series, "method": method},
            )


def _revisions(session: Session, earlier: Job, prepared: Prepared) -> Iterator[tuple[float, Alert]]:
    """Each input's largest revision since the last run, in its own standard deviations."""
    for field, old in evaluated(session, earlier, earlier.pins).inputs.series.items():
        new = prepared.inputs.series[field]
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


def _breaches(session: Session, model: SavedModel, since: str, walk: Walk) -> Iterator[Alert]:
    """Live loss quantiles, for periods after `since`, that the outcome fell below."""
    conditions = (Forecast.kind == "live", Forecast.measure == "quantile", Forecast.date >= since)
    rows = record.rows(session, model, *conditions, record.is_first_issue())
    benchmarks = [track.method for track in walk.tracks if track.is_benchmark]
    tails = rows[(rows["level"] <= BREACH_LEVEL) & ~rows["method"].isin(benchmarks)]
    tails = with_outcomes(session, model, tails)
    breached = tails[tails["realized"] < tails["value"]]
    for (series, period, horizon), group in breached.groupby(["series", "period", "horizon"]):
        worst = group.sort_values(["level", "value"]).iloc[0]
        yield Alert(
            "forecast.breached",
            f"{series} {period} {horizon}",
            f"{series} returned {worst['realized']:.4g} to {period}, below the {worst['level']:g} "
            f"quantile of {worst['value']:.4g} that {worst['method']} issued.",
            {"date": worst["date"], "rows": group.drop(columns="issued_at").to_dict("records")},
        )


def _likeliest_regimes(rows: pd.DataFrame) -> dict[tuple[str, str], str]:
    rows = rows[(rows["horizon"] == rows["horizon"].min()) & (rows["method"] != "prevailing")]
    states = rows[rows["measure"].str.match(r"p_(recession|.*vol)")]
    regimes = {}
    for row in states.sort_values("value").to_dict("records"):
        calm = row["measure"] == "p_recession" and row["value"] < 0.5
        regimes[row["series"], row["method"]] = "expansion" if calm else row["measure"][2:]
    return regimes


def _regime_changes(session: Session, model: SavedModel, walk: Walk) -> Iterator[Alert]:
    standing = record.newest_issues(record.rows(session, model, Forecast.origin == model.origin))
    before, origin = _likeliest_regimes(standing), label(walk.plan.origin)
    for (series, method), now in _likeliest_regimes(forecast_rows(walk.current)).items():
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
    if model.origin_date:
        breaches = list(_breaches(session, model, model.origin_date, walk))
    origin_date = str(walk.plan.origin.asfreq("D", how="end"))
    monitors = {
        "degraded_fits": len(degraded),
        "breaches": sum(alert.details["date"] >= origin_date for alert in breaches),
        "largest_revision": max((size for size, _ in revisions), default=0.0),
        "regime_changes": len(switches),
    }
    if origin_date == model.origin_date:
        # Another run at the same origin must not clear what an earlier one found.
        for name in ("largest_revision", "regime_changes"):
            monitors[name] = max(monitors[name], model.health.get(name, 0))
    large = [alert for size, alert in revisions if size >= settings().large_revision]
    return Noticed([*degraded, *large, *breaches, *switches], monitors)


def announce(
    session: Session, model: SavedModel, job: Job, issued: list[dict[str, Any]], noticed: Noticed
) -> None:
    alerts = []
    news: dict[str, EventType] = {"live": "forecast.issued", "restated": "forecast.restated"}
    for kind, event_type in news.items():
        if rows := [row for row in issued if row["kind"] == kind]:
            verb, period = event_type.split(".")[1], min(row["period"] for row in rows)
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
