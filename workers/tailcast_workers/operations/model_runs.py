"""Run a saved model, put its forecasts on record and bring its alerts up to date."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import pandas as pd
from sqlalchemy.orm import Session

from tailcast.core.results import Result
from tailcast.data.calendars import frequency_of, label
from tailcast.forecasting.tracks import forecast_row_parts
from tailcast.forecasting.walk import Walk
from tailcast.numerics.execution import Execution
from tailcast_store import additions, clock, events, issues, saved_models
from tailcast_store.additions import Additions
from tailcast_store.database import database, outdate_replies
from tailcast_store.schema import Job, SavedModel, SeriesState
from tailcast_store.settings import settings
from tailcast_workers.operations import alerts, run_findings
from tailcast_workers.operations.alerts import Alert
from tailcast_workers.operations.analysis_jobs import Commit, compute, storing
from tailcast_workers.operations.breaches import Since, breaches, new_outcomes
from tailcast_workers.operations.lateness import coverage
from tailcast_workers.operations.record_views import current_through
from tailcast_workers.operations.run_findings import Served
from tailcast_workers.operations.schedules import settle_wait
from tailcast_workers.operations.withdrawals import Corrections, RecordOnData


def _states(result: Result, served: Served) -> dict[str, SeriesState]:
    table = result["series"][["series", "status", "detail"]].to_numpy()
    rows = {name: (status, detail) for name, status, detail in table}
    for name in sorted(served.keys() - rows.keys()):
        rows[name] = "ended", f"{name} is no longer among the data's columns."
    return {
        name: SeriesState(
            origin=served[name][-1].origin if name in served else None,
            current_through=current_through(served[name][-1]) if name in served else None,
            status=status,
            detail=None if pd.isna(detail) else detail,
        )
        for name, (status, detail) in rows.items()
    }


def _additions(
    session: Session, model: SavedModel, job: Job, walk: Walk, corrections: Corrections
) -> Additions:
    origins = {name: label(origin) for name, origin in walk.plan.origins.items()}
    # A restatement must rank with the issue that it amends.
    amended = {
        name: own[-1].hindsight
        for name, own in issues.served(session, model).items()
        if own[-1].origin == origins.get(name)
    }
    hindsight = dict.fromkeys(corrections.closed | corrections.overtaken, True) | amended
    # A part holds every series, and each should get blocks of a fair length from it.
    size = 60_000 + 3_000 * len(origins)
    return additions.prepare(
        session,
        model,
        job,
        (
            part.assign(current=part["origin"] == part["series"].map(origins))
            for part in forecast_row_parts(walk.tracks, size)
        ),
        walk.plan.roster.series,
        withdrawn=corrections.withdrawn,
        reinstated=corrections.reinstated,
        closed=corrections.closed,
        hindsight={name for name, is_so in hindsight.items() if is_so},
    )


def _put_on_record(
    session: Session, model: SavedModel, job: Job, added: Additions, corrections: Corrections
) -> Served:
    now = clock.now()
    issues.withdraw(session, corrections.withdrawn, job, now)
    issues.reinstate(session, corrections.reinstated, now)
    additions.write(session, job, added, now)
    served = issues.served(session, model)
    news = chain(
        run_findings.issues_corrected(model, job, "forecast.withdrawn", corrections.withdrawn),
        run_findings.issues_corrected(model, job, "forecast.reinstated", corrections.reinstated),
        run_findings.issues_made(session, model, job, added.served, served),
    )
    alerts.report(session, model, job, news)
    return served


def _update_alerts(
    session: Session, model: SavedModel, job: Job, walk: Walk, served: Served, since: Since | None
) -> dict[str, float]:
    """The monitors' counts are those of the alerts that last."""
    degraded, left_out = (
        list(run_findings.degraded(model, walk)),
        list(run_findings.left_out(model)),
    )
    switches = list(run_findings.regime_changes(session, model, walk, served))
    alerts.replace_lasting(session, model, job, "fit.degraded", degraded)
    alerts.replace_lasting(session, model, job, "fit.failed", left_out)
    alerts.replace_lasting(session, model, job, "regime.changed", switches)
    alerts.settle_breaches(
        session, model, job, list(breaches(session, model, since)), since.day if since else ""
    )
    return {
        "degraded_fits": len(degraded) + len(left_out),
        "breaches": len(events.lasting(session, model=model.name, type="forecast.breached")),
        "regime_changes": len(switches),
    }


def _largest_revision(
    session: Session,
    model: SavedModel,
    job: Job,
    revisions: Sequence[tuple[float, Alert]],
    origin_before: str | None,
) -> float:
    """A revision needs attention until the model moves to another origin."""
    sizes = [size for size, _ in revisions]
    if model.origin == origin_before:
        sizes.append(model.health.get("largest_revision", 0.0))
    else:
        events.end_all(session, model.name, type="data.revised")
    large = (alert for size, alert in revisions if size >= settings().large_revision)
    alerts.report(session, model, job, large)
    return max(sizes, default=0.0)


def run_refit(job: Job, execution: Execution) -> Commit:
    """Forecast the origins that are not on record. Only a version's first run backtests."""
    # Runs of one model never overlap, so its record cannot change between here and the commit.
    with database().read() as session:
        before = session.get_one(SavedModel, job.model_id)
        issuing = RecordOnData(session, before, job).issuing()
    prepared, result, walk = compute(job, execution, issuing)
    assert walk is not None
    ended = set(result["series"].query("status == 'ended'")["series"])
    running = {name: origin for name, origin in walk.plan.origins.items() if name not in ended}
    with database().read() as session:
        corrections = RecordOnData(session, before, job).corrections(issuing, walk.plan.origins)
        added = _additions(session, before, job, walk, corrections)
        inputs = coverage(session, job.pins, prepared, running)
        last = saved_models.last_success(session, before)
        revisions = list(run_findings.revisions(session, last, prepared)) if last else []
    # Unless the past has moved, only the new outcomes can be breaches.
    is_append = last and not (revisions or corrections.withdrawn or corrections.reinstated)
    since = new_outcomes(walk, issuing, running) if is_append else None
    # The next `changes` starts from the origin before, which this run may have backfilled.
    store_result = storing(job, replace(result, fits=[*result.fits, *walk.previous_fits()]))

    def commit(session: Session) -> None:
        store_result(session)
        model = saved_models.lock(session, before.id)
        if model.archived_at or model.version != job.model_version:
            return
        served = _put_on_record(session, model, job, added, corrections)
        model.series = _states(result, served)
        over_limits = list(run_findings.limits_breached(job, result))
        alerts.replace_lasting(session, model, job, "limit.breached", over_limits)
        model.health = {
            "frequency": frequency_of(walk.plan.origin),
            "inputs": inputs,
            "largest_revision": _largest_revision(session, model, job, revisions, before.origin),
            **_update_alerts(session, model, job, walk, served, since),
        }
        settle_wait(session, model, job)
        outdate_replies(session)

    return commit
