"""List, watch and read jobs."""

from typing import Annotated

from fastapi import Query, Request, Response

from tailcast.analyses import get_analysis
from tailcast.engine.analysis import Forecasting
from tailcast_app.pages.job_contents import job_contents, subject_of
from tailcast_app.pages.rendering import page, page_router
from tailcast_store import datasets, jobs, saved_models
from tailcast_store.database import Session, database, newest_first
from tailcast_store.schema import Job, JobStatus
from tailcast_workers.operations.finished_runs import built_on
from tailcast_workers.operations.refresh import last_fetch

router = page_router()

_PAGE_SIZE = 40


def _forecasts(job: Job) -> bool:
    return isinstance(get_analysis(job.analysis), Forecasting)


def _held_back(session: Session, job: Job) -> list[str]:
    """The datasets of a failed fetch that still wait to be confirmed."""
    if job.kind != "refresh" or job.status != "failed":
        return []
    tried = (
        dataset for dataset in datasets.list_all(session) if dataset.name in job.spec["datasets"]
    )
    return [dataset.name for dataset in tried if last_fetch(dataset).get("doubts")]


@router.get("/jobs")
def job_list(
    request: Request,
    status: JobStatus | None = None,
    before: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
) -> Response:
    """The newest jobs."""
    with database().read() as session:
        found = newest_first(session, Job, _PAGE_SIZE + 1, before, status=status)
        rows = [(job, saved_models.of_job(session, job)) for job in found[:_PAGE_SIZE]]
    return page(
        request,
        "jobs.html",
        rows=[(job, model and model.name, subject_of(job)) for job, model in rows],
        older=found[-2].number if len(found) > _PAGE_SIZE else None,
        chosen=status,
    )


@router.get("/jobs/{job_id}")
def job_page(job_id: str, request: Request) -> Response:
    """Its progress, or its result."""
    with database().read() as session:
        job = jobs.get(session, job_id)
        has_result = job.status == "succeeded"
        return page(
            request,
            "job.html",
            job=job,
            model=saved_models.of_job(session, job),
            subject=subject_of(job),
            has_original=bool(job.replay_of and newest_first(session, Job, 1, id=job.replay_of)),
            can_be_model=job.kind != "refresh" and _forecasts(job),
            contents=job_contents(session, job) if has_result else None,
            built_on=built_on(session, job) if has_result else [],
            held_back=_held_back(session, job),
        )
