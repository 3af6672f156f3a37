"""Queue a saved model's runs."""

import datetime as dt
from collections.abc import Collection, Iterator, Mapping, Sequence

from tailcast.core.needs import LAGGED
from tailcast.data.expressions import columns_used
from tailcast.data.names import listing
from tailcast_store import jobs, saved_models
from tailcast_store.database import Session
from tailcast_store.pins import Pin, load_pinned, pin_available
from tailcast_store.schema import Job, SavedModel, Trigger
from tailcast_workers.operations.stored_specs import model_spec


def _moved_lags(session: Session, last: Job, pins: Mapping[str, Pin]) -> Iterator[str]:
    lags = [{name: pin["release_lags"] for name, pin in each.items()} for each in (last.pins, pins)]
    if lags[0] == lags[1]:
        return
    was, now = load_pinned(session, last.pins), load_pinned(session, pins)
    lagged = (need for need in model_spec(last)[1].expanded(was).needs() if need.role in LAGGED)
    for name, column in sorted({used for need in lagged for used in columns_used(need.expression)}):
        if (old := was[name].release_lag(column)) != (new := now[name].release_lag(column)):
            yield f"{name}.{column} from {old} to {new}"


def queue_refit(
    session: Session, model: SavedModel, trigger: Trigger, due_at: dt.datetime | None = None
) -> Job:
    """Queue a run on the newest data. The caller holds the model's lock, so runs pin in order."""
    version = saved_models.current_version(session, model)
    pins = pin_available(session, version.datasets)
    last = session.scalar(saved_models.runs(model).filter_by(model_version=model.version).limit(1))
    if last and (moved := listing(_moved_lags(session, last, pins))):
        # The backtest on record used values sooner or later than they are now said to be public.
        reason = f"A release lag changed: {moved}."
        saved_models.add_version(
            session, model, version.analysis, version.spec, version.datasets, reason
        )
    job = Job(
        kind="refit",
        trigger=trigger,
        analysis=version.analysis,
        spec=version.spec,
        pins=pins,
        model_id=model.id,
        model_version=model.version,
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
