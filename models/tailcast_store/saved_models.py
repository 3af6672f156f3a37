"""Saved models, their versions and their runs."""

import datetime as dt
from collections.abc import Collection, Sequence

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from tailcast.data.calendars import Frequency, parse_period
from tailcast_store import audit, clock, jobs
from tailcast_store.errors import ConflictError, NotFoundError
from tailcast_store.pins import pin_available
from tailcast_store.schema import Job, ModelVersion, SavedModel, Trigger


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


def runs(model: SavedModel) -> Select[Job]:
    """The model's refits, newest first."""
    refits = select(Job).where(Job.model_id == model.id, Job.kind == "refit")
    return refits.order_by(Job.number.desc())


def successes(model: SavedModel, as_of: dt.datetime | None = None) -> Select[Job]:
    query = runs(model).where(Job.status == "succeeded")
    return query.where(Job.finished_at <= as_of) if as_of else query


def require_success(session: Session, model: SavedModel, as_of: dt.datetime | None = None) -> Job:
    if job := session.scalar(successes(model, as_of).limit(1)):
        return job
    raise ConflictError(
        f"The model {model.name} has no finished fit yet. See /v1/models/{model.name}/runs."
    )


def queue_refit(
    session: Session, model: SavedModel, trigger: Trigger, due_at: dt.datetime | None = None
) -> Job:
    """Queue a run on the newest data. The caller holds the model's lock, so runs pin in order."""
    version = current_version(session, model)
    job = Job(
        kind="refit",
        trigger=trigger,
        analysis=version.analysis,
        spec=version.spec,
        pins=pin_available(session, version.datasets),
        model_id=model.id,
        model_version=version.version,
        due_at=due_at,
    )
    return jobs.enqueue(session, job)


def queue_refits_for(
    session: Session, datasets: Collection[str], *, except_model: int | None = None
) -> Sequence[Job]:
    """Queue a run of each model that follows these datasets, as part of their change."""
    following = with_versions().where(SavedModel.refit_on_data, SavedModel.archived_at.is_(None))
    # All are locked in one order, `except_model` too, or two such transactions could deadlock.
    affected = [
        lock(session, model.id)
        for model, version in session.execute(following.order_by(SavedModel.id)).all()
        if model.id == except_model or not set(version.datasets).isdisjoint(datasets)
    ]
    return [queue_refit(session, model, "data") for model in affected if model.id != except_model]


def archive(session: Session, name: str) -> None:
    model = lock(session, get(session, name).id)
    model.archived_at = model.archived_at or clock.now()
    model.next_tick_at = model.retry_at = model.waiting_since = None
    audit.record(session, "model.archive", name)


def current_through(origin: str, frequency: Frequency) -> str:
    """The last day of the period after `origin`. Daily data get one more weekday, for holidays."""
    period = parse_period(origin, frequency, "end")
    if frequency == "daily":
        return str(np.busday_offset(str(period), 2, roll="backward"))
    return str((period + 1).asfreq("D", how="end"))


def is_stale(through: str | None, at: dt.datetime) -> bool:
    return through is not None and at.date().isoformat() > through
