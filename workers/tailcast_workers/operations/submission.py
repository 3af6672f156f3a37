"""Check a request against the stored data, pin its inputs and queue it."""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from tailcast.core.inputs import datasets_used
from tailcast.core.needs import Reference
from tailcast.core.results import Result
from tailcast.core.specs import Spec
from tailcast.engine.analysis import Analysis
from tailcast.engine.running import Prepared, prepare
from tailcast.errors import InputError, LimitError
from tailcast.forecasting.plan import Issuing
from tailcast.presentation.table_text import arrow_table
from tailcast_store import jobs, results, saved_models
from tailcast_store.blobs import pack_table
from tailcast_store.database import CLASH, database
from tailcast_store.errors import ConflictError, NotFoundError
from tailcast_store.pins import Pin, load_pinned, pin_all
from tailcast_store.record import Wanted
from tailcast_store.schema import Job, PinnedRecord
from tailcast_store.settings import settings
from tailcast_workers.operations.record_views import version_record
from tailcast_workers.operations.stored_specs import is_same_request


def _snapshot(session: Session, name: str) -> PinnedRecord:
    model = saved_models.get(session, name)
    version = saved_models.current_version(session, model)
    content = pack_table(arrow_table(version_record(session, model, Wanted())))
    return PinnedRecord(model=name, analysis=version.analysis, spec=version.spec, content=content)


def _require_whole(session: Session, job_id: str) -> None:
    if (head := results.get(session, job_id)).pruned_tables:
        raise ConflictError(results.pruning_notice(head))


def _whole(session: Session, job_id: str) -> Result:
    _require_whole(session, job_id)
    return results.load(session, job_id)


def _hold(session: Session, job_id: str) -> None:
    """Keep a job from being deleted or pruned before the one that reads it is in the queue."""
    session.execute(select(Job.id).filter_by(id=job_id).with_for_update(read=True))


def referenced_results(
    session: Session, spec: Spec, records: list[PinnedRecord]
) -> dict[Reference, Result]:
    """The jobs' results and models' records that a spec reads."""
    jobs_read = {r: _whole(session, r.name) for r in spec.references() if r.kind == "job"}
    return jobs_read | {
        Reference("model", record.model): Result(
            analysis=record.analysis,
            summary={},
            findings=[],
            tables=results.PackedTables({"backtest": record.content}),
            provenance={"spec": record.spec},
        )
        for record in records
    }


def pinned_records(session: Session, job_id: str) -> list[PinnedRecord]:
    """The models' records as they stood when the job was submitted."""
    return list(session.scalars(select(PinnedRecord).where(PinnedRecord.job_id == job_id)))


def require_affordable(prepared: Prepared) -> None:
    """Refuse a job whose estimate passes a limit in the settings."""
    if prepared.estimated_seconds > (limit := settings().max_job_seconds):
        raise LimitError(
            f"This job would take about {prepared.estimated_seconds:,.0f} seconds of one core; "
            f"the limit is {limit:,.0f} (TAILCAST_MAX_JOB_SECONDS). Ask for fewer origins, "
            "predictors or draws, raise estimation.refit_every, or raise the limit."
        )
    if prepared.estimated_bytes > (limit := settings().max_job_bytes):
        raise LimitError(
            f"This job would take about {prepared.estimated_bytes:,} bytes of memory; the limit is "
            f"{limit:,} (TAILCAST_MAX_JOB_BYTES). Ask for fewer series, predictors, levels or "
            "periods, or raise the limit."
        )


def check(
    analysis: Analysis, spec: Spec, issuing: Issuing | None = None
) -> tuple[Prepared, Mapping[str, Pin], list[PinnedRecord]]:
    """Refuse what cannot work on today's data, and say which data that was."""
    with database().read() as session:
        pins = pin_all(session, datasets_used(spec))
        datasets = load_pinned(session, pins)
        try:
            names = {ref.name for ref in spec.references() if ref.kind == "model"}
            records = [_snapshot(session, name) for name in sorted(names)]
            referenced = referenced_results(session, spec, records)
        except (NotFoundError, ConflictError) as error:
            raise InputError(str(error)) from None
    prepared = prepare(analysis, spec, datasets, referenced, issuing)
    require_affordable(prepared)
    return prepared, pins, records


def _submitted_before(key: str | None, analysis: Analysis, spec: Spec) -> Job | None:
    if key is None:
        return None
    with database().read() as session:
        job = jobs.with_key(session, key)
    if job and not is_same_request(job, analysis, spec):
        raise InputError(
            f"This Idempotency-Key was used for {job.id}, which has another body. Use a new key."
        )
    return job


def _enqueue(session: Session, job: Job, records: list[PinnedRecord]) -> Job:
    jobs.require_room(session)
    jobs.enqueue(session, job)
    session.add_all(
        PinnedRecord(
            job_id=job.id, model=r.model, analysis=r.analysis, spec=r.spec, content=r.content
        )
        for r in records
    )
    return job


def submit_analysis(analysis: Analysis, spec: Spec, idempotency_key: str | None = None) -> Job:
    """Check and queue it, or return the job that this key already made."""
    if earlier := _submitted_before(idempotency_key, analysis, spec):
        return earlier
    prepared, pins, records = check(analysis, spec)
    job = Job(
        kind="analysis",
        analysis=analysis.name,
        spec=spec.model_dump(mode="json"),
        pins=pins,
        idempotency_key=idempotency_key,
        estimated_seconds=prepared.estimated_seconds,
    )
    try:
        with database().write() as session:
            for read in sorted({ref.name for ref in spec.references() if ref.kind == "job"}):
                _hold(session, read)
                _require_whole(session, read)
            return _enqueue(session, job, records)
    except CLASH:
        if simultaneous := _submitted_before(idempotency_key, analysis, spec):
            return simultaneous
        raise


def submit_once(analysis: Analysis, spec: Spec) -> Job:
    """The same spec on the same data is the same job, unless that one came to nothing."""
    with database().read() as session:
        pins = pin_all(session, datasets_used(spec))
        query = select(Job).filter_by(kind="analysis", analysis=analysis.name)
        for job in session.scalars(query.where(Job.status.not_in(("failed", "cancelled")))):
            if job.pins == pins and is_same_request(job, analysis, spec):
                return job
    return submit_analysis(analysis, spec)


def submit_replay(job_id: str) -> Job:
    """Queue a finished job again, with its pins."""
    with database().write() as session:
        _hold(session, job_id)
        results.get(session, job_id)
        original = jobs.get(session, job_id)
        if original.kind == "refresh":
            raise ConflictError(f"The job {job_id} fetched data, so there is nothing to replay.")
        replay = Job(
            kind="replay",
            analysis=original.analysis,
            spec=original.spec,
            pins=original.pins,
            replay_of=job_id,
            estimated_seconds=original.estimated_seconds,
        )
        return _enqueue(session, replay, pinned_records(session, job_id))
