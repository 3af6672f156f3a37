"""List, start, watch and read jobs."""

from typing import Annotated

from fastapi import Query, Request, Response

from tailcast.analyses import all_analyses, get_analysis
from tailcast.data.samples import SAMPLE_CREDITS
from tailcast.engine.analysis import Forecasting
from tailcast_app.pages.job_contents import job_contents
from tailcast_app.pages.rendering import page, page_router
from tailcast_store import datasets, jobs, saved_models
from tailcast_store.database import database, newest_first
from tailcast_store.schema import Job, JobStatus

router = page_router()

_PAGE_SIZE = 40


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
        rows=[(job, model and model.name) for job, model in rows],
        older=found[-2].number if len(found) > _PAGE_SIZE else None,
        chosen=status,
    )


@router.get("/jobs/new")
def new_job(request: Request, analysis: str = "quantile", like: str | None = None) -> Response:
    """The form that starts an analysis or saves it as a model."""
    with database().read() as session:
        earlier = jobs.get(session, like) if like else None
        names = [dataset.name for dataset in datasets.list_all(session)]
    chosen = get_analysis(earlier.analysis if earlier else analysis)
    return page(
        request,
        "new_job.html",
        analyses=all_analyses(),
        chosen=chosen,
        forecasts=isinstance(chosen, Forecasting),
        spec=earlier.spec if earlier else dict(chosen.example),
        like=like,
        datasets=names,
        missing_samples=[name for name in SAMPLE_CREDITS if name not in names],
    )


@router.get("/jobs/{job_id}")
def job_page(job_id: str, request: Request) -> Response:
    """Its progress, or its result."""
    with database().read() as session:
        job = jobs.get(session, job_id)
        return page(
            request,
            "job.html",
            job=job,
            model=saved_models.of_job(session, job),
            contents=job_contents(session, job) if job.status == "succeeded" else None,
        )
