"""Free storage: delete one-off jobs, and prune the tables of models' old runs."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import Text, func, select, type_coerce

from tailcast.engine.running import library_versions
from tailcast_store import audit, events, issues, jobs, results, saved_models
from tailcast_store.database import Session, database, outdate_replies
from tailcast_store.errors import ConflictError
from tailcast_store.schema import Job, SavedModel, StoredResult

# Tiles, packs, `changes` and scenarios read these of any run that issued a forecast.
_ALWAYS_KEPT = ("forecast", "design", "series")
_RUNS_A_TRANSACTION = 50


class Pruned(NamedTuple):
    """How many runs lost tables, and the bytes that those took."""

    runs: int
    freed_bytes: int


def _readers(session: Session, job_id: str = "") -> Iterator[tuple[str, str]]:
    """Each job that a live job's spec names or an unfinished replay repeats, with that reader."""
    spec = type_coerce(Job.spec, Text)
    naming = select(Job.id, spec).where(Job.status.not_in(("failed", "cancelled")))
    for reader, text in session.execute(naming.where(spec.contains(f'"job":"{job_id}'))):
        yield from ((read, reader) for read in re.findall(r'"job":"(\w+)"', text))
    replays = select(Job.replay_of, Job.id).filter_by(kind="replay")
    for read, reader in session.execute(replays.where(Job.status.in_(jobs.UNFINISHED))):
        yield str(read), reader


def delete_job(job_id: str) -> None:
    """Remove a one-off job that has ended, unless something that is kept needs it."""
    with database().write() as session:
        job = jobs.get(session, job_id)
        session.refresh(job, with_for_update=True)
        if model := saved_models.of_job(session, job):
            raise ConflictError(
                f"The job {job_id} is part of the history of the model {model.name}. POST "
                "/v1/jobs/prune frees the tables of old runs."
            )
        if job.status in jobs.UNFINISHED:
            raise ConflictError(f"The job {job_id} is {job.status}. Cancel it first.")
        if reader := dict(_readers(session, job_id)).get(job_id):
            raise ConflictError(f"The job {job_id} is an input of {reader}. Delete that one first.")
        for alert in events.lasting(session, job=job_id):
            events.end(session, alert)
        results.remove(session, job_id)
        jobs.remove(session, job)


def _old_runs(session: Session, keep: int, name: str | None) -> list[str]:
    age = func.row_number().over(partition_by=Job.model_id, order_by=Job.number.desc())
    runs = select(Job.id, age.label("age")).filter_by(kind="refit", status="succeeded")
    if name is not None:
        runs = runs.join(SavedModel).where(SavedModel.id == saved_models.get(session, name).id)
    ranked = runs.subquery()
    old = select(StoredResult.job_id, StoredResult.table_names)
    old = old.join(ranked, ranked.c.id == StoredResult.job_id).where(ranked.c.age > keep)
    return [job_id for job_id, names in session.execute(old) if set(names) - set(_ALWAYS_KEPT)]


def _serving(session: Session, runs: Collection[str]) -> set[str]:
    """The runs behind their models' current forecasts. Pages and packs chart their tables."""
    models = select(SavedModel).where(
        SavedModel.id.in_(select(Job.model_id).where(Job.id.in_(runs)))
    )
    served = (issues.served(session, model) for model in session.scalars(models).all())
    return {issue.job_id for each in served for own in each.values() for issue in own}


def _is_of_this_release(result: StoredResult) -> bool:
    """Only then will a replay give the same tables."""
    return bool(result.provenance["versions"]["tailcast"] == library_versions()["tailcast"])


def prune_runs(keep: int, model: str | None = None) -> Pruned:
    """Drop what a replay can make again from all but the newest `keep` runs of each model."""
    with database().read() as session:
        old = _old_runs(session, keep, model)
    freed: list[int] = []
    for start in range(0, len(old), _RUNS_A_TRANSACTION):
        with database().write() as session:
            some = select(Job.id).where(Job.id.in_(old[start : start + _RUNS_A_TRANSACTION]))
            locked = session.scalars(some.order_by(Job.number).with_for_update()).all()
            needed, pruned = {*dict(_readers(session)), *_serving(session, locked)}, []
            for result in (results.get(session, job) for job in locked if job not in needed):
                if _is_of_this_release(result):
                    freed.append(results.prune(session, result, _ALWAYS_KEPT))
                    pruned.append(result.job_id)
            if pruned:
                audit.record(session, "job.prune", model or "every model", jobs=pruned)
                outdate_replies(session)
    return Pruned(len(freed), sum(freed))
