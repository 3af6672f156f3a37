"""Run a saved model and put its forecasts on record."""

from typing import Any

from sqlalchemy.orm import Session

from tailcast.data.calendars import frequency_of, label, last_days, parse_period, periods_of
from tailcast.data.expressions import evaluate
from tailcast.engine import Prepared
from tailcast.numerics.execution import Execution
from tailcast.numerics.tracks import forecast_rows
from tailcast.numerics.walk_forward import Walk
from tailcast.numerics.windows import Issuing
from tailcast_store import clock, record, saved_models
from tailcast_store.database import database, outdate_replies
from tailcast_store.pins import load_pinned
from tailcast_store.schema import Job, SavedModel
from tailcast_workers import alerts
from tailcast_workers.analysis_jobs import Commit, compute, storing
from tailcast_workers.schedules import settle_wait


def _coverage(session: Session, job: Job, prepared: Prepared, walk: Walk) -> list[dict[str, Any]]:
    """How far each input reaches, and whether that is short of or into the next origin."""
    datasets, origin = load_pinned(session, job.pins), walk.plan.origin
    frequency = frequency_of(origin)
    entries = []
    for need in filter(lambda need: need.is_fitted, prepared.spec.needs()):
        usable = periods_of(prepared.inputs.series[need.field])[-1:]
        # A release lag puts a predictor ahead for good, which says nothing about the rest.
        published = periods_of(evaluate(need.expression, datasets))[-1:]
        through, newest = (
            parse_period(last_days(periods)[0], frequency, "end") for periods in (usable, published)
        )
        entries.append(
            {
                "field": need.field,
                "expression": need.expression,
                "through": label(through),
                "behind": through <= origin,
                "ahead": newest > origin,
            }
        )
    return entries


def run_refit(job: Job, execution: Execution) -> Commit:
    # Runs of one model never overlap, so its record cannot change between here and the commit.
    with database().read() as session:
        before = session.get_one(SavedModel, job.model_id)
        last_success = session.scalar(saved_models.successes(before).limit(1))
    prepared, result, walk = compute(job, execution, Issuing(before.origin))
    assert walk is not None
    origin = walk.plan.origin
    origin_date = str(origin.asfreq("D", how="end"))
    forecasts = forecast_rows(walk.tracks)
    with database().read() as session:
        inputs = _coverage(session, job, prepared, walk)
        noticed = alerts.inspect_run(session, before, last_success, job, prepared, walk)
    # An origin behind the record's newest is hindsight, whatever data or spec led to it.
    is_newest = len(result["forecast"]) > 0 and origin_date >= (before.origin_date or "")
    store_result = storing(job, result)

    def commit(session: Session) -> None:
        store_result(session)
        model = saved_models.lock(session, before.id)
        if model.archived_at:
            return
        live_origin = label(origin) if is_newest else None
        issued = record.issue(session, model, job, forecasts, live_origin, clock.now())
        if is_newest:
            model.origin, model.origin_date = live_origin, origin_date
            model.current_through = saved_models.current_through(
                label(origin), frequency_of(origin)
            )
        else:
            # The forecast on show is not this run's, so it is stale from the start.
            model.current_through = model.origin_date
        model.health = {"frequency": frequency_of(origin), "inputs": inputs, **noticed.monitors}
        alerts.announce(session, model, job, issued, noticed)
        settle_wait(session, model, job)
        outdate_replies(session)

    return commit
