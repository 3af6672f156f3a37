"""Save a model, or ask for a refit."""

from typing import Any

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from tailcast.analyses import all_analyses, get_analysis
from tailcast.core.specs import Fields, Identifier, Prose, Spec, explain_invalid
from tailcast.engine.analysis import Forecasting
from tailcast.errors import InputError, remedy
from tailcast.forecasting.plan import Issuing
from tailcast_store import audit, clock, events, issues, jobs, saved_models
from tailcast_store.database import database, insert_if_absent
from tailcast_store.errors import ConflictError
from tailcast_store.schema import Job, SavedModel, StoredDataset
from tailcast_workers.operations.refits import queue_refit
from tailcast_workers.operations.schedules import Schedule
from tailcast_workers.operations.stored_specs import is_same_request
from tailcast_workers.operations.submission import check


class ModelDefinition(Fields):
    """What to forecast, and when."""

    analysis: Identifier
    spec: dict[str, Any]
    """The body that the analysis's own route takes."""
    schedule: Schedule | None = Schedule()
    """Monthly by default; null for none."""
    refit_on_data: bool = True
    """Refit whenever one of its datasets gets a new vintage."""
    description: Prose = ""
    reason: Prose = ""
    """Why the spec changed. It is kept with the version that this makes, if any."""


def _parse(definition: ModelDefinition) -> tuple[Forecasting[Any], Spec]:
    analysis = get_analysis(definition.analysis)
    if not isinstance(analysis, Forecasting):
        choices = ", ".join(a.name for a in all_analyses() if isinstance(a, Forecasting))
        raise InputError(f"{analysis.name} makes no forecast. A model can use {choices}.")
    try:
        return analysis, analysis.spec.model_validate(definition.spec)
    except ValidationError as invalid:
        raise InputError(explain_invalid(invalid.errors(), within="spec")) from None


def _apply_settings(model: SavedModel, definition: ModelDefinition) -> None:
    schedule = definition.schedule
    wanted = (schedule.cron, schedule.timezone) if schedule else (None, None)
    if wanted != (model.cron, model.timezone) or model.archived_at:
        model.cron, model.timezone = wanted
        model.next_tick_at = schedule.next_tick(clock.now()) if schedule else None
        model.retry_at = model.waiting_since = None
    model.description, model.refit_on_data = definition.description, definition.refit_on_data
    model.archived_at = None


def _lock_or_create(session: Session, name: str) -> tuple[SavedModel, bool]:
    created = insert_if_absent(session, SavedModel, name=name, version=0, refit_on_data=True)
    return saved_models.lock(session, saved_models.get(session, name).id), created


def _issuing_so_far(name: str, analysis: Forecasting[Any], spec: Spec) -> Issuing:
    """A spec that is running already is checked as its next run would be."""
    with database().read() as session:
        model = session.scalar(select(SavedModel).filter_by(name=name))
        if model and is_same_request(saved_models.current_version(session, model), analysis, spec):
            return Issuing(backfilled=list(issues.served(session, model)))
    return Issuing()


def save_model(name: str, definition: ModelDefinition) -> tuple[SavedModel, Job, bool]:
    """The model, its version's newest run, and whether it is new. Saving it again adds nothing."""
    analysis, spec = _parse(definition)
    prepared, pins, _ = check(analysis, spec, _issuing_so_far(name, analysis, spec))
    if prepared.plan and not any(method.outputs for method in prepared.plan.steps):
        raise InputError("This spec makes no forecast, so run it as a job instead of saving it.")
    dumped = spec.model_dump(mode="json")
    with database().write() as session:
        # An upload in flight either commits before the first run is pinned, or sees this model.
        used = select(StoredDataset.name).where(StoredDataset.name.in_(pins))
        session.execute(used.order_by(StoredDataset.name).with_for_update(read=True))
        model, created = _lock_or_create(session, name)
        revived = model.archived_at is not None
        _apply_settings(model, definition)
        version = None if created else saved_models.current_version(session, model)
        if version is None or not is_same_request(version, analysis, spec):
            saved_models.add_version(
                session, model, analysis.name, dumped, list(pins), definition.reason
            )
        job = session.scalar(saved_models.runs(model).limit(1))
        outdated = job is None or job.model_version != model.version or revived
        if job is None or outdated or job.status in ("failed", "cancelled"):
            jobs.require_room(session)
            job = queue_refit(session, model, "request")
        details = definition.model_dump(mode="json", exclude={"spec"}) | {"spec": dumped}
        audit.record(session, "model.save", name, version=model.version, **details)
    return model, job, created


def request_refit(name: str) -> Job:
    """Queue a run now."""
    with database().write() as session:
        model = saved_models.lock(session, saved_models.get(session, name).id)
        if model.archived_at:
            fix = remedy("PUT it again", on_screen="Save it again, from “Change”,")
            raise ConflictError(f"The model {name} is archived. {fix} to revive it.")
        jobs.require_room(session)
        return queue_refit(session, model, "request")


def archive_model(name: str) -> None:
    """Stop its runs. Its record stays."""
    with database().write() as session:
        model = saved_models.lock(session, saved_models.get(session, name).id)
        model.archived_at = model.archived_at or clock.now()
        model.next_tick_at = model.retry_at = model.waiting_since = None
        events.end_all(session, name)
        audit.record(session, "model.archive", name)
