"""Saved models, their versions and their runs."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from tailcast.data.calendars import Frequency, last_day, parse_period
from tailcast_store.errors import ConflictError, NotFoundError
from tailcast_store.schema import Job, ModelVersion, SavedModel


def get(session: Session, name: str) -> SavedModel:
    if (model := session.scalar(select(SavedModel).where(SavedModel.name == name))) is None:
        raise NotFoundError(f"There is no model {name!r}. Save one with PUT /v1/models/{{name}}.")
    return model


def lock(session: Session, model_id: int) -> SavedModel:
    """The model, with other writers held off until the commit. Lock datasets first."""
    return session.get_one(
        SavedModel, model_id, with_for_update={"key_share": True}, populate_existing=True
    )


def current_version(session: Session, model: SavedModel) -> ModelVersion:
    return session.get_one(ModelVersion, (model.id, model.version))


def with_versions() -> Select[SavedModel, ModelVersion]:
    is_current = (ModelVersion.model_id == SavedModel.id) & (
        ModelVersion.version == SavedModel.version
    )
    return select(SavedModel, ModelVersion).join(ModelVersion, is_current)


def list_all(
    session: Session, *, archived: bool = False
) -> Sequence[tuple[SavedModel, ModelVersion]]:
    """The active models, or the archived ones, by name and with their current versions."""
    query = with_versions().where(SavedModel.archived_at.is_not(None) == archived)
    return session.execute(query.order_by(SavedModel.name)).all()


def active_at(session: Session, at: dt.datetime) -> Sequence[SavedModel]:
    """Those that had been saved and not yet archived, by name."""
    active = or_(SavedModel.archived_at.is_(None), SavedModel.archived_at > at)
    query = select(SavedModel).where(SavedModel.created_at <= at, active)
    return session.scalars(query.order_by(SavedModel.name)).all()


def versions(session: Session, model: SavedModel) -> Sequence[ModelVersion]:
    """Newest first."""
    query = select(ModelVersion).filter_by(model_id=model.id)
    return session.scalars(query.order_by(ModelVersion.version.desc())).all()


def of_job(session: Session, job: Job) -> SavedModel | None:
    """The model that a job runs for, if any."""
    return session.get(SavedModel, job.model_id) if job.model_id else None


def runs(model: SavedModel) -> Select[Job]:
    """The model's refits, newest first."""
    refits = select(Job).where(Job.model_id == model.id, Job.kind == "refit")
    return refits.order_by(Job.number.desc())


def successes(model: SavedModel, as_of: dt.datetime | None = None) -> Select[Job]:
    query = runs(model).where(Job.status == "succeeded")
    return query.where(Job.finished_at <= as_of) if as_of else query


def last_success(
    session: Session, model: SavedModel, as_of: dt.datetime | None = None
) -> Job | None:
    """The newest run that had finished by then."""
    return session.scalar(successes(model, as_of).limit(1))


def require_success(session: Session, model: SavedModel, as_of: dt.datetime | None = None) -> Job:
    """`last_success`, or a `ConflictError`."""
    if job := last_success(session, model, as_of):
        return job
    raise ConflictError(
        f"The model {model.name} has no finished fit yet. See /v1/models/{model.name}/runs."
    )


def current_through(origin: str, frequency: Frequency) -> str:
    """The last day of the period after `origin`. Daily data get one more weekday, for holidays."""
    period = parse_period(origin, frequency, "end")
    if frequency == "daily":
        return str(np.busday_offset(str(period), 2, roll="backward"))
    return last_day(period + 1)


def is_stale(through: str | None, at: dt.datetime) -> bool:
    return through is not None and at.date().isoformat() > through
