"""Self-contained HTML files: a job's report, and the pack over all models."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from tailcast.presentation.reports.rendering import instant
from tailcast_app.api.dependencies import AsOf
from tailcast_app.api.moments import parse_as_of
from tailcast_app.pages.model_details import Focus, details
from tailcast_app.pages.rendering import standalone
from tailcast_app.pages.runs import job_contents
from tailcast_app.pages.standings import standing
from tailcast_store import clock, events, jobs, results, saved_models
from tailcast_store.database import Session, database
from tailcast_store.schema import Event, SavedModel

router = APIRouter(prefix="/v1", tags=["reports"], default_response_class=HTMLResponse)

_ALERT_DAYS = 31


@router.get("/jobs/{job_id}/report")
def get_report(job_id: str) -> Response:
    """Findings, charts, tables and provenance as one printable file that needs no network."""
    with database().read() as session:
        job = jobs.get(session, job_id)
        contents = job_contents(session, job)
        model = saved_models.of_job(session, job)
    return standalone(
        "report.html",
        filename=f"{job.id}.html",
        contents=contents,
        title=model and f"{model.name}, version {job.model_version}",
        about=f"Job {job.id}, finished {instant(job.finished_at)}.",
    )


def _models(session: Session, names: Sequence[str], at: dt.datetime) -> Sequence[SavedModel]:
    if names:
        return [saved_models.get(session, name) for name in dict.fromkeys(names)]
    return saved_models.active_at(session, at)


def _recent_alerts(session: Session, at: dt.datetime) -> dict[str | None, list[Event]]:
    by_model = defaultdict(list)
    for event in events.alerts_between(session, at - dt.timedelta(days=_ALERT_DAYS), at):
        by_model[event.model].append(event)
    return dict(by_model)


@router.get("/pack")
def get_pack(
    as_of: AsOf = None,
    model: Annotated[
        list[str], Query(description="Only these models. Repeat it for several.")
    ] = [],  # noqa: B006
    sections: Annotated[
        int, Query(ge=0, le=200, description="How many models get charts, those with alerts first.")
    ] = 25,
) -> Response:
    """Every model's forecast, change, track record and alerts, as they stood at `as_of`."""
    now = clock.now()
    at = min(parse_as_of(as_of or None) or now, now)
    with database().read() as session:
        alerts = _recent_alerts(session, at)
        rows = [(saved, standing(session, saved, at)) for saved in _models(session, model, at)]
        issued = [(saved, stands) for saved, stands in rows if stands]
        issued.sort(key=lambda pair: pair[0].name not in alerts)
        chapters = [
            (
                saved,
                stands,
                details(session, saved, stands, Focus(), at),
                results.get(session, stands.run.id),
            )
            for saved, stands in issued[:sections]
        ]
    return standalone(
        "pack.html",
        filename=f"tailcast-pack-{at.date()}.html",
        at=at,
        made_at=now,
        rows=rows,
        alerts=alerts,
        alert_days=_ALERT_DAYS,
        chapters=chapters,
        without_section=len(issued) - len(chapters),
    )
