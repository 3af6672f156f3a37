"""Fetch datasets from their sources."""

import datetime as dt
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from sqlalchemy.orm import Session

from tailcast.core.results import Result
from tailcast.data.calendars import label
from tailcast.errors import InputError
from tailcast.numerics.execution import Execution
from tailcast.presentation.wording import count
from tailcast_store import clock, datasets, events, histories, jobs, leases, results, saved_models
from tailcast_store.database import database, outdate_replies
from tailcast_store.errors import ConflictError, NotFoundError
from tailcast_store.schema import Job, StoredDataset
from tailcast_workers.operations import uploads
from tailcast_workers.operations.analysis_jobs import Commit
from tailcast_workers.operations.refits import queue_refits_for
from tailcast_workers.operations.schedules import fit_when_due
from tailcast_workers.operations.uploads import Proposal, Upload, UploadOptions
from tailcast_workers.sources.downloads import FetchError
from tailcast_workers.sources.publishers import fetch
from tailcast_workers.sources.settings import Source

# A tick that was missed is due long before it starts, and needs fresher data than that.
_SAME_TICK = dt.timedelta(minutes=10)


def _source(session: Session, name: str) -> Source:
    if (source := datasets.get(session, name).source) is None:
        raise ConflictError(
            f"The dataset {name} has no source. Set one with PUT /v1/datasets/{name}, such as "
            '{"source": {"publisher": "fred", "id": "BAA"}}.'
        )
    return Source.model_validate(source)


def submit_refresh(names: list[str], *, confirm: bool = False) -> Job:
    """Queue one job that fetches the datasets, each of which must have a source."""
    with database().write() as session:
        for name in names:
            _source(session, name)
        jobs.require_room(session)
        spec = {"datasets": names, "confirm": confirm}
        return jobs.enqueue(session, Job(kind="refresh", analysis="refresh", spec=spec))


def last_fetch(dataset: StoredDataset) -> dict[str, Any]:
    """The `fault` and `doubts` of the last try at its present source, if it had any."""
    last = dataset.last_fetch or {}
    return last if last.get("fault") and last["source"] == dataset.source else {}


def _propose(name: str, confirm: bool) -> Proposal:
    with database().read() as session:
        source = _source(session, name)
        since = histories.newest_release(session, name, source.model_dump())
    filename, original, reading = fetch(source, since)
    options = UploadOptions(confirm=confirm, filename=filename)
    with database().read() as session:
        upload = Upload(name, original, reading, options, source)
        return uploads.propose(session, upload)


def _finding(proposal: Proposal) -> str:
    name, last = proposal.upload.name, label(proposal.table.frame.index[-1])
    if not proposal.is_new:
        return f"{name} is unchanged, and ends in {last}."
    changes, added = proposal.changes, len(proposal.releases)
    return (
        f"{name} now ends in {last}. Rows added: {changes.added:,}; revised: "
        f"{changes.revised:,}; removed: {changes.removed:,}."
        + (f" Its history gained {count(added, 'vintage')}." if added else "")
    )


def _result(proposals: list[Proposal], shared: Collection[str]) -> Result:
    vintages = {p.upload.name: p.vintage.id for p in proposals if p.vintage}
    return Result(
        analysis="refresh",
        summary={
            p.upload.name: {
                "vintage": vintages[p.upload.name],
                "changed": p.is_new,
                "changes": asdict(p.changes),
            }
            for p in proposals
        },
        findings=[
            *(_finding(proposal) for proposal in proposals),
            *(f"{name} had just been fetched by another job." for name in shared),
        ],
        warnings=[f"{p.upload.name}: {warning}" for p in proposals for warning in p.warnings],
        tables={},
        provenance={"vintages": vintages},
    )


def _settled(
    session: Session, tried: list[str], proposals: dict[str, Proposal], faults: dict[str, str]
) -> list[Proposal]:
    """The proposals that can be stored, with their datasets locked. The rest add to `faults`."""
    sound, held_back = [], {}
    for name in tried:
        dataset = session.get(StoredDataset, name, with_for_update=True)
        if proposal := proposals.get(name):
            source = dataset and dataset.source and Source(**dataset.source)
            if not dataset or source != proposal.upload.source:
                faults[name] = (
                    f"{name}: It was deleted or given another source during the download."
                )
                continue
            if objection := (proposal := uploads.settle(session, proposal)).objection:
                faults[name], held_back[name] = objection, proposal.doubts
            else:
                dataset.refreshed_at = clock.now()
                sound.append(proposal)
        if dataset:
            at = clock.now().isoformat()
            dataset.last_fetch = {"at": at, "source": dataset.source, "fault": faults.get(name)}
            dataset.last_fetch["doubts"] = held_back.get(name, [])
    return sound


def _fetched_for_the_tick(job: Job) -> dict[str, str | None]:
    """The datasets that another job has tried since this one fell due, each with any fault."""
    if job.due_at is None:
        return {}
    since = max(job.due_at, job.created_at - _SAME_TICK)
    with database().read() as session:
        found = [session.get(StoredDataset, name) for name in sorted(job.spec["datasets"])]
    return {
        dataset.name: last["fault"]
        for dataset in found
        if dataset and (last := dataset.last_fetch) and last["source"] == dataset.source
        if since <= dt.datetime.fromisoformat(last["at"]) <= clock.now()
    }


def _end_failures(session: Session, job: Job, tried: list[str]) -> None:
    """Earlier ones are mended by this fetch, or give way to its own.

    Another model's is left alone if this job only went by what was fetched for the tick.
    """
    model = saved_models.of_job(session, job)
    whose = {} if tried or model is None else {"model": model.name}
    for event in events.lasting(session, None, type="refresh.failed", **whose):
        if event.job and set(jobs.get(session, event.job).spec["datasets"]) <= set(
            job.spec["datasets"] if model and event.model == model.name else tried
        ):
            events.end(session, event)


def run_refresh(job: Job, execution: Execution) -> Commit:
    """Fetch `job.spec["datasets"]`. A scheduled run then goes on to fit, whatever arrived."""
    shared = _fetched_for_the_tick(job)
    names = sorted(set(job.spec["datasets"]) - shared.keys())
    proposals, unfetched = {}, {name: fault for name, fault in shared.items() if fault}
    for done, name in enumerate(names, 1):
        try:
            proposals[name] = _propose(name, job.spec.get("confirm", False))
        except (FetchError, InputError, NotFoundError, ConflictError) as error:
            unfetched[name] = f"{name}: {error} Its stored data are unchanged."
        execution.progress(done / len(names))

    def commit(session: Session) -> None:
        faults = dict(unfetched)
        sound = _settled(session, names, proposals, faults)
        _end_failures(session, job, names)
        if faults:
            leases.fail(session, job, " ".join(faults.values()))
        else:
            leases.succeed(session, job)
        changed = [proposal.upload.name for proposal in sound if uploads.store(session, proposal)]
        outdate_replies(session)
        if not faults:
            results.save(session, results.pack(job.id, _result(sound, shared)))
        queue_refits_for(session, changed, fetched_for=job.model_id)
        if job.model_id and job.due_at:
            model = saved_models.lock(session, job.model_id)
            if not model.archived_at:
                fit_when_due(session, model, job.trigger, job.due_at)

    return commit
