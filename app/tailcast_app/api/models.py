"""Save, list, refit and archive models."""

import datetime as dt
from functools import cache
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from tailcast.engine.statuses import Status
from tailcast_app.api.dependencies import DISTINCT_NAMES, PathName, Service
from tailcast_app.api.jobs import JobReply, accepted
from tailcast_app.api.paging import Page
from tailcast_store import clock, saved_models
from tailcast_store.database import database
from tailcast_store.schema import Job, ModelVersion, SavedModel
from tailcast_workers.operations import model_admin
from tailcast_workers.operations.lateness import waiting_for
from tailcast_workers.operations.model_admin import ModelDefinition, request_refit, save_model
from tailcast_workers.operations.schedules import Schedule, schedule_of

router = APIRouter(prefix="/v1/models", tags=["models"])


class WaitingInput(BaseModel):
    """A column that holds back the next origin."""

    field: str
    column: str
    expression: str
    """The column again, as an expression."""
    through: str
    expected_by: dt.date
    late: bool


class SeriesReply(BaseModel):
    """Where one series stands."""

    series: str
    origin: str | None
    stale: bool
    status: Status
    detail: str | None


class VersionReply(BaseModel):
    version: int
    analysis: str
    spec: dict[str, Any]
    author: str
    reason: str
    created_at: dt.datetime


class ModelReply(VersionReply):
    name: str
    description: str
    datasets: list[str]
    schedule: Schedule | None
    refit_on_data: bool
    origin: str | None
    series: list[SeriesReply]
    stale: bool
    waiting_for: list[WaitingInput]
    waiting_since: dt.datetime | None
    checked_at: dt.datetime | None
    next_run_at: dt.datetime | None
    archived: bool
    archived_at: dt.datetime | None


class SavedModelReply(ModelReply):
    job: JobReply


def describe(model: SavedModel, version: ModelVersion) -> ModelReply:
    """As it stands now, for the API and the pages alike."""
    now = clock.now()
    is_stale = cache(lambda through: saved_models.days_stale(through, now) > 0)
    return ModelReply.model_construct(
        name=model.name,
        description=model.description,
        version=version.version,
        analysis=version.analysis,
        spec=version.spec,
        author=version.author,
        reason=version.reason,
        datasets=version.datasets,
        schedule=schedule_of(model),
        refit_on_data=model.refit_on_data,
        origin=model.origin,
        series=[
            SeriesReply(
                series=name,
                origin=state["origin"],
                stale=is_stale(state["current_through"]),
                status=state["status"],
                detail=state["detail"],
            )
            for name, state in model.series.items()
        ],
        stale=is_stale(model.current_through),
        waiting_for=[
            WaitingInput(**each._asdict(), expression=each.column)
            for each in waiting_for(model, now)
        ],
        waiting_since=model.waiting_since,
        checked_at=model.checked_at,
        next_run_at=min(filter(None, (model.next_tick_at, model.retry_at)), default=None),
        created_at=model.created_at,
        archived=model.archived_at is not None,
        archived_at=model.archived_at,
    )


@router.get("")
def list_models(archived: bool = False) -> list[ModelReply]:
    """The active models by name, or the archived ones."""
    with database().read() as session:
        return [describe(*row) for row in saved_models.list_all(session, archived=archived)]


@router.put("/{name}", responses={201: {"model": SavedModelReply}}, dependencies=DISTINCT_NAMES)
def put_model(
    name: PathName, definition: ModelDefinition, response: Response, service: Service
) -> SavedModelReply:
    """Save a model and queue its first fit. A changed spec is a new version."""
    model, job, created = save_model(name, definition)
    service.work_arrived()
    response.status_code = 201 if created else 200
    with database().read() as session:
        saved = describe(model, saved_models.current_version(session, model))
    return SavedModelReply.model_construct(**dict(saved), job=JobReply.model_validate(job))


@router.get("/{name}")
def get_model(name: PathName) -> ModelReply:
    """Its current version, each series' origin, and what it waits for."""
    with database().read() as session:
        model = saved_models.get(session, name)
        return describe(model, saved_models.current_version(session, model))


@router.delete("/{name}", status_code=204)
def archive_model(name: PathName) -> None:
    """Stop refitting. The record stays readable, and a later PUT revives the model."""
    model_admin.archive_model(name)


@router.post("/{name}/refit", status_code=202)
def refit_model(name: PathName, response: Response, service: Service) -> JobReply:
    """Queue a run on the newest data."""
    return accepted(request_refit(name), response, service)


@router.get("/{name}/versions")
def list_versions(name: PathName) -> list[VersionReply]:
    """Newest first, each with its author and reason."""
    with database().read() as session:
        versions = saved_models.versions(session, saved_models.get(session, name))
        return [VersionReply.model_validate(version, from_attributes=True) for version in versions]


@router.get("/{name}/runs")
def list_runs(name: PathName, page: Page) -> list[JobReply]:
    """The jobs that fitted it, newest first."""
    with database().read() as session:
        model = saved_models.get(session, name)
    runs = page.fetch(Job, {"model_id": model.id, "kind": "refit"})
    return [JobReply.model_validate(job) for job in runs]
