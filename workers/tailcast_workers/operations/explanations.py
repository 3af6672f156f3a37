"""Answers from a saved model's stored fits: scenarios, and why its forecast moved."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import pandas as pd
from sqlalchemy.orm import Session

from tailcast.core.results import StoredFit
from tailcast.engine.analysis import Forecasting
from tailcast.engine.running import roster_of
from tailcast.errors import InputError
from tailcast.forecasting.held_fits import changes_table, origins_of, scenario_table, with_values
from tailcast_store import jobs, results, saved_models
from tailcast_store.errors import ConflictError
from tailcast_store.schema import Job, SavedModel, StoredResult
from tailcast_workers.operations.stored_specs import evaluated


def _stored_fits(session: Session, job: Job, analysis: Forecasting[Any]) -> list[StoredFit]:
    if results.get(session, job.id).provenance["state_version"] != analysis.state_version:
        raise ConflictError(f"Another release stored the fit of {job.id}. Refit the model first.")
    return results.fits(session, job.id)


def scenario(session: Session, model: SavedModel, values: Mapping[str, float]) -> pd.DataFrame:
    """The forecasts from the newest origin, with predictors set there and no refit."""
    job = saved_models.require_success(session, model)
    origin = results.get(session, job.id).summary["origin"]
    analysis, spec, inputs, actual = evaluated(session, job)
    supposed = roster_of(analysis, spec, with_values(spec, inputs, origin, values))
    origins = origins_of(results.table(session, job.id, "forecast").to_pandas())
    newest = {series: own for series, own in origins.items() if own == origin}
    return scenario_table(actual, supposed, _stored_fits(session, job, analysis), newest)


def _baseline_run(session: Session, model: SavedModel, latest: Job) -> Job | None:
    """The first run of the origin before the latest, or else of the latest origin itself."""
    earlier = (
        saved_models.successes(model)
        .where(Job.model_version == latest.model_version, Job.number < latest.number)
        .join(StoredResult, StoredResult.job_id == Job.id)
        .order_by(None)
    )
    origin = results.get(session, latest.id).origin
    earlier, same_origin = (
        earlier.where(StoredResult.origin <= origin),
        StoredResult.origin == origin,
    )
    return session.scalar(
        earlier.order_by(same_origin, StoredResult.origin.desc(), Job.number).limit(1)
    )


def changes(
    session: Session,
    model: SavedModel,
    *,
    since: str | None = None,
    as_of: dt.datetime | None = None,
) -> pd.DataFrame:
    """Why the forecast moved since an earlier run of its version; empty if there is none."""
    latest = saved_models.require_success(session, model, as_of)
    earlier = jobs.get(session, since) if since else _baseline_run(session, model, latest)
    analysis, _, _, roster = evaluated(session, latest)
    current = results.table(session, latest.id, "forecast").to_pandas()
    if earlier is None:
        return changes_table(current.iloc[:0], [], current, roster).assign(previous_job=None)
    same_version = (earlier.model_id, earlier.model_version) == (model.id, latest.model_version)
    origins = [results.get(session, job.id).origin or "" for job in (earlier, latest)]
    if not same_version or origins[0] > origins[1]:
        raise InputError(f"since must name an earlier run of version {latest.model_version}.")
    previous = results.table(session, earlier.id, "forecast").to_pandas()
    table = changes_table(previous, _stored_fits(session, earlier, analysis), current, roster)
    return table.assign(previous_job=earlier.id)
