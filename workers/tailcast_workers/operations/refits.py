"""Queue a saved model's runs."""

import datetime as dt
from collections.abc import Collection, Sequence

from tailcast_store import jobs, saved_models
from tailcast_store.database import Session
from tailcast_store.pins import pin_available
from tailcast_store.schema import Job, SavedModel, Trigger


def queue_refit(
    session: Session, model: SavedModel, trigger: Trigger, due_at: dt.datetime | None = None
) -> Job:
    """Queue a run on the newest data. The caller holds the model's lock, so runs pin in order."""
    version = saved_models.current_version(session, model)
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
    following = saved_models.with_versions().where(
        SavedModel.refit_on_data, SavedModel.archived_at.is_(None)
    )
    # All are locked in one order, `except_model` too, or two such transactions could deadlock.
    affected = [
        saved_models.lock(session, model.id)
        for model, version in session.execute(following.order_by(SavedModel.id)).all()
        if model.id == except_model or not set(version.datasets).isdisjoint(datasets)
    ]
    return [queue_refit(session, model, "data") for model in affected if model.id != except_model]
