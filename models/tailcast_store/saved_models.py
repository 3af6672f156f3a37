"""Saved models, their versions and their runs."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Select, func, or_, select
from sqlalchemy.orm import Session

from tailcast.data.calendars import Frequency, last_day, parse_period
from tailcast.errors import remedy
from tailcast_store import audit, events
from tailcast_store.errors import ConflictError, NotFoundError
from tailcast_store.schema import Job, ModelVersion, SavedModel


def get(session: Session, name: str) -> SavedModel:
    """Archived or not."""
    if (model := session.scalar(select(SavedModel).where(SavedModel.name == name))) is None:
        fix = remedy("Save one with PUT /v1/models/{name}.", on_screen="“Models” lists them all.")
        raise NotFoundError(f"There is no model {name!r}. {fix}")
    return model


def lock(session: Session, model_id: int) -> SavedModel:
    """The model, with other writers held off until the commit. Lock datasets first."""
    return session.get_one(
        SavedModel, model_id, with_for_update={"key_share": True}, populate_existing=True
    )


def version_at(session: Session, model: SavedModel, as_of: dt.datetime | None) -> int:
    """The number of the version that was current then; 0 before the first."""
    if as_of is None:
        return model.version
    saved = select(func.max(ModelVersion.version)).filter_by(model_id=model.id)
    return session.scalar(saved.where(ModelVersion.created_at <= as_of)) or 0


def add_version(
    session: Session,
    model: SavedModel,
    analysis: str,
    spec: dict[str, Any],
    datasets: Sequence[str],
    reason: str,
) -> None:
    """Make it the current one, which has no forecast until its first run ends."""
    model.version += 1
    model.series, model.health = {}, {}
    session.add(
        ModelVersion(
            model_id=model.id,
            version=model.version,
            analysis=analysis,
            spec=spec,
            datasets=list(datasets),
            author=audit.actor(),
            reason=reason,
        )
    )
    events.end_all(session, model.name)


def current_version(session: Session, model: SavedModel) -> ModelVersion:
    """The one whose forecasts are served."""
    return session.get_one(ModelVersion, (model.id, model.version))


def with_versions() -> Select[SavedModel, ModelVersion]:
    """Every model beside its current version."""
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


def last_success(
    session: Session, model: SavedModel, as_of: dt.datetime | None = None
) -> Job | None:
    """The newest finished run of the version that was current then."""
    version = version_at(session, model, as_of)
    query = runs(model).filter_by(status="succeeded", model_version=version)
    return session.scalar((query.where(Job.finished_at <= as_of) if as_of else query).limit(1))


def first_success(session: Session, model: SavedModel, version: int | None) -> Job:
    """The run that made the backtest of a version which has finished one."""
    query = runs(model).filter_by(status="succeeded", model_version=version)
    return session.scalars(query.order_by(None).order_by(Job.number).limit(1)).one()


def last_successes(session: Session, model: SavedModel) -> Sequence[tuple[int | None, str]]:
    """Each version's number, and the id of its newest finished run."""
    finished = runs(model).filter_by(status="succeeded").order_by(None)
    newest = finished.with_only_columns(func.max(Job.number)).group_by(Job.model_version)
    return session.execute(select(Job.model_version, Job.id).where(Job.number.in_(newest))).all()


def require_success(session: Session, model: SavedModel, as_of: dt.datetime | None = None) -> Job:
    """`last_success`, or a `ConflictError`."""
    if job := last_success(session, model, as_of):
        return job
    raise ConflictError(
        f"The model {model.name} has no finished fit of its current version yet. See "
        + remedy(f"/v1/models/{model.name}/runs.", on_screen="the runs on its page.")
    )


def current_through(origin: str, frequency: Frequency) -> str:
    """The last day of the period after `origin`. Daily data get one more weekday, for holidays."""
    period = parse_period(origin, frequency, "end")
    if frequency == "daily":
        return str(np.busday_offset(str(period), 2, roll="backward"))
    return last_day(period + 1)


def days_stale(through: str | None, at: dt.datetime) -> int:
    """How long ago a forecast that is current through that day stopped being so, or 0."""
    return max((at.date() - dt.date.fromisoformat(through)).days, 0) if through else 0
