"""Save, list, refit and archive models."""

import datetime as dt
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel
from sqlalchemy import select

from tailcast_app.api.dependencies import PathName, Service
from tailcast_app.api.jobs import JobReply, accepted
from tailcast_app.api.paging import Page
from tailcast_store import clock, saved_models
from tailcast_store.database import database
from tailcast_store.model_views import waiting_for
from tailcast_store.schema import ModelVersion, SavedModel
from tailcast_workers.model_admin import ModelDefinition, request_refit, save_model
from tailcast_workers.schedules import Schedule, schedule_of

router = APIRouter(prefix="/v1/models", tags=["models"])


class WaitingInput(BaseModel):
    field: str
    expression: str
    through: str


class VersionReply(BaseModel):
    version: int
    analysis: str
    spec: dict[str, Any]
    created_at: dt.datetime


class ModelReply(VersionReply):
    name: str
    description: str
    datasets: list[str]
    schedule: Schedule | None
    refit_on_data: bool
    origin: str | None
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
    return ModelReply.model_construct(
        name=model.name,
        description=model.description,
        version=version.version,
        analysis=version.analysis,
        spec=version.spec,
        datasets=version.datasets,
        schedule=schedule_of(model),
        refit_on_data=model.refit_on_data,
        origin=model.origin,
        stale=saved_models.is_stale(model.current_through, clock.now()),
        waiting_for=[WaitingInput(**entry) for entry in waiting_for(model)],
        waiting_since=model.waiting_since,
        checked_at=model.checked_at,
        next_run_at=min(filter(None, (model.next_tick_at, model.retry_at)), default=None),
        created_at=model.created_at,
        archived=model.archived_at is not None,
        archived_at=model.archived_at,
    )


@router.get("")
def list_models(archived: bool = False) -> list[ModelReply]:
    query = saved_models.with_versions().where(SavedModel.archived_at.is_not(None) == archived)
    with database().read() as session:
        return [describe(*row) for row in session.execute(query.order_by(SavedModel.name))]


@router.put("/{name}", responses={201: {"model": SavedModelReply}})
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
    with database().read() as session:
        model = saved_models.get(session, name)
        return describe(model, saved_models.current_version(session, model))


@router.delete("/{name}", status_code=204)
def archive_model(name: PathName) -> None:
    """Stop refitting. The record stays readable, and a later PUT revives the model."""
    with database().write() as session:
        saved_models.archive(session, name)


@router.post("/{name}/refit", status_code=202)
def refit_model(name: PathName, response: Response, service: Service) -> JobReply:
    return accepted(request_refit(name), response, service)


@router.get("/{name}/versions")
def list_versions(name: PathName) -> list[VersionReply]:
    with database().read() as session:
        query = select(ModelVersion).filter_by(model_id=saved_models.get(session, name).id)
        versions = session.scalars(query.order_by(ModelVersion.version.desc()))
        return [VersionReply.model_validate(version, from_attributes=True) for version in versions]


@router.get("/{name}/runs")
def list_runs(name: PathName, page: Page) -> list[JobReply]:
    with database().read() as session:
        model = saved_models.get(session, name)
    return [JobReply.model_validate(job) for job in page.fetch(saved_models.runs(model))]
