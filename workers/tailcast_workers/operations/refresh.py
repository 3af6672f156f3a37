"""Fetch datasets from their sources."""

from dataclasses import asdict

from sqlalchemy.orm import Session

from tailcast.core.results import Result
from tailcast.data.calendars import label
from tailcast.errors import InputError
from tailcast.numerics.execution import Execution
from tailcast_store import clock, datasets, events, jobs, leases, results, saved_models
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


def _propose(name: str, confirm: bool) -> Proposal:
    with database().read() as session:
        source = _source(session, name)
    filename, original, reading = fetch(source)
    options = UploadOptions(confirm=confirm, filename=filename)
    with database().read() as session:
        upload = Upload(name, original, reading, options, source)
        return uploads.propose(session, upload)


def _finding(proposal: Proposal) -> str:
    name, last = proposal.upload.name, label(proposal.table.frame.index[-1])
    if not proposal.is_new:
        return f"{name} is unchanged, and ends in {last}."
    changes = proposal.changes
    return (
        f"{name} now ends in {last}. Rows added: {changes.added:,}; revised: "
        f"{changes.revised:,}; removed: {changes.removed:,}."
    )


def _result(proposals: list[Proposal]) -> Result:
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
        findings=[_finding(proposal) for proposal in proposals],
        warnings=[f"{p.upload.name}: {warning}" for p in proposals for warning in p.warnings],
        tables={},
        provenance={"vintages": vintages},
    )


def _settled(session: Session, proposals: list[Proposal], faults: list[str]) -> list[Proposal]:
    """The proposals that can be stored, with their datasets locked. The rest add to `faults`."""
    sound = []
    for proposal in proposals:
        name = proposal.upload.name
        dataset = session.get(StoredDataset, name, with_for_update=True)
        if not dataset or not dataset.source or Source(**dataset.source) != proposal.upload.source:
            faults.append(f"{name}: It was deleted or given another source during the download.")
        elif objection := (proposal := uploads.settle(session, proposal)).objection:
            faults.append(objection)
        else:
            dataset.refreshed_at = clock.now()
            sound.append(proposal)
    return sound


def _end_failures(session: Session, fetched: list[str]) -> None:
    """Earlier ones are mended by this fetch, or give way to its own."""
    for event in events.lasting(session, type="refresh.failed"):
        if event.job and set(jobs.get(session, event.job).spec["datasets"]) <= set(fetched):
            events.end(session, event)


def run_refresh(job: Job, execution: Execution) -> Commit:
    """Fetch `job.spec["datasets"]`. A scheduled run then goes on to fit, whatever arrived."""
    names = sorted(job.spec["datasets"])
    proposals, unfetched = [], []
    for done, name in enumerate(names, 1):
        try:
            proposals.append(_propose(name, job.spec.get("confirm", False)))
        except (FetchError, InputError, NotFoundError, ConflictError) as error:
            unfetched.append(f"{name}: {error} Its stored data are unchanged.")
        execution.progress(done / len(names))

    def commit(session: Session) -> None:
        faults = list(unfetched)
        sound = _settled(session, proposals, faults)
        _end_failures(session, names)
        if faults:
            leases.fail(session, job, " ".join(faults))
        else:
            leases.succeed(session, job)
        changed = [proposal.upload.name for proposal in sound if uploads.store(session, proposal)]
        outdate_replies(session)
        if not faults:
            results.save(session, results.pack(job.id, _result(sound)))
        queue_refits_for(session, changed, except_model=job.model_id)
        if job.model_id and job.due_at:
            model = saved_models.lock(session, job.model_id)
            if not model.archived_at:
                fit_when_due(session, model, job.trigger, job.due_at)

    return commit
