"""Queue a saved model's runs."""

import datetime as dt
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal

from sqlalchemy import select
from sqlalchemy.orm import aliased

from tailcast.core.needs import LAGGED
from tailcast.data.calendars import parse_period
from tailcast.data.expressions import columns_used
from tailcast.data.names import listing
from tailcast_store import audit, clock, histories, jobs, saved_models
from tailcast_store.database import Session
from tailcast_store.pins import Pin, load_pinned, pin_available
from tailcast_store.schema import Job, SavedModel, Trigger, Vintage
from tailcast_workers.operations.stored_specs import model_spec


def _moved_lags(session: Session, last: Job, pins: Mapping[str, Pin]) -> Iterator[str]:
    lags = [{name: pin["release_lags"] for name, pin in each.items()} for each in (last.pins, pins)]
    if lags[0] == lags[1] or last.pins.keys() != pins.keys():
        return
    was, now = load_pinned(session, last.pins), load_pinned(session, pins)
    lagged = (need for need in model_spec(last)[1].expanded(was).needs() if need.role in LAGGED)
    for name, column in sorted({used for need in lagged for used in columns_used(need.expression)}):
        if (old := was[name].release_lag(column)) != (new := now[name].release_lag(column)):
            yield f"{name}.{column} from {old} to {new}"


def _day(period: str, edge: Literal["start", "end"]) -> dt.date:
    return parse_period(period, "daily", edge).start_time.date()


def _longer_histories(session: Session, last: Job, pins: Mapping[str, Pin]) -> Iterator[str]:
    """The datasets that now have vintages for origins which were forecast from a later one."""
    for name in sorted(pins.keys() & last.pins.keys()):
        was, now = last.pins[name], pins[name].get("history")
        if now is None or now == was.get("history"):
            continue
        backtest = model_spec(last)[1].backtest
        if not backtest or backtest.data == "latest":
            return
        # Release 0.1.0 pinned no history, and an upgrade is no reason for a new version.
        stored = histories.last_stored(session, name, dated_only=False, stored_by=last.created_at)
        began = histories.start(session, was.get("history") or stored or was["vintage"])
        ended = _day(session.get_one(Vintage, was["vintage"]).last_period, "end")
        is_earlier = histories.start(session, now) < min(began, ended)
        if is_earlier and _day(backtest.start, "start") <= began:
            yield name


def _why_backtest_again(session: Session, last: Job, pins: Mapping[str, Pin]) -> Iterator[str]:
    """The one on record used values sooner or later than they now count as public."""
    if moved := listing(_moved_lags(session, last, pins)):
        yield f"A release lag changed: {moved}."
    if longer := listing(_longer_histories(session, last, pins)):
        yield f"Earlier vintages of {longer} arrived."


def _last_runs(session: Session, models: Sequence[SavedModel]) -> dict[int | None, Job]:
    """Not those that ended with no result: they put nothing on record, and their data may go."""
    own = aliased(Job)
    newest = select(own.number).where(own.model_id == SavedModel.id, own.kind == "refit")
    newest = newest.where(own.status.not_in(("failed", "cancelled")))
    numbers = select(newest.order_by(own.number.desc()).limit(1).scalar_subquery())
    numbers = numbers.select_from(SavedModel).where(SavedModel.id.in_([m.id for m in models]))
    return {
        run.model_id: run for run in session.scalars(select(Job).where(Job.number.in_(numbers)))
    }


def _queue(
    session: Session, models: Sequence[SavedModel], trigger: Trigger, due_at: dt.datetime | None
) -> list[Job]:
    """A run that is waiting already takes the newest data and version, in place of a second."""
    ids = [model.id for model in models]
    current = session.execute(saved_models.with_versions().where(SavedModel.id.in_(ids))).all()
    available = pin_available(session, {name for _, own in current for name in own.datasets})
    waiting, last_runs = jobs.waiting_runs(session, ids), _last_runs(session, models)
    added, amended = [], {}
    for model, version in current:
        pins = {name: pin for name, pin in available.items() if name in version.datasets}
        last = last_runs.get(model.id)
        if (
            last
            and last.model_version == model.version
            and (reason := " ".join(_why_backtest_again(session, last, pins)))
        ):
            saved_models.add_version(
                session, model, version.analysis, version.spec, version.datasets, reason
            )
        run: dict[str, Any] = {"analysis": version.analysis, "spec": version.spec, "pins": pins}
        run["model_version"] = model.version
        if (job := waiting.get(model.id)) is None:
            added.append(
                Job(kind="refit", trigger=trigger, model_id=model.id, due_at=due_at, **run)
            )
            continue
        if due_at and not job.due_at:
            run |= {"trigger": trigger, "due_at": due_at}
        if trigger == "request":
            run["lane"] = "requested_runs"
            audit.record(session, "job.submit", job.id, kind="refit", trigger=trigger, merged=True)
        amended[job] = run
    jobs.amend(session, amended)
    jobs.enqueue_all(session, added)
    return [*added, *amended]


def queue_refit(
    session: Session, model: SavedModel, trigger: Trigger, due_at: dt.datetime | None = None
) -> Job:
    """Have a run wait on the newest data. The caller locks the model, so runs pin in order."""
    return _queue(session, [model], trigger, due_at)[0]


def queue_refits_for(
    session: Session, datasets: Collection[str], *, fetched_for: int | None = None
) -> Sequence[Job]:
    """Have a run wait for each model that follows these datasets, as part of their change.

    If the data were `fetched_for` a model's tick, it and any others that are due are left out.
    """
    following = saved_models.with_versions().where(
        SavedModel.refit_on_data, SavedModel.archived_at.is_(None)
    )
    affected = [
        model.id
        for model, version in session.execute(following)
        if model.id == fetched_for or not set(version.datasets).isdisjoint(datasets)
    ]
    # All are locked in one order, `fetched_for` too, or two such transactions could deadlock.
    locking = select(SavedModel).where(SavedModel.id.in_(affected)).order_by(SavedModel.id)
    locking = locking.with_for_update(key_share=True).execution_options(populate_existing=True)
    models, now = session.scalars(locking).all(), clock.now()
    if fetched_for:
        models = [
            model
            for model in models
            if model.id != fetched_for
            and not any(due and due <= now for due in (model.next_tick_at, model.retry_at))
        ]
    return _queue(session, models, "data", None) if models else []
