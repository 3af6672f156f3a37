"""List, start, watch and read jobs."""

from typing import Annotated

from fastapi import Query, Request, Response
from sqlalchemy import select

from tailcast.analysis import Forecasting
from tailcast.data.samples import SAMPLE_CREDITS
from tailcast.registry import all_analyses, get_analysis
from tailcast_app.pages.rendering import page, page_router
from tailcast_app.pages.runs import job_contents
from tailcast_store import jobs
from tailcast_store.database import database
from tailcast_store.schema import Job, JobStatus, SavedModel, StoredDataset

router = page_router()

_PAGE_SIZE = 40


@router.get("/jobs")
def job_list(
    request: Request,
    status: JobStatus | None = None,
    before: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
) -> Response:
    query = select(Job, SavedModel.name).outerjoin(SavedModel).order_by(Job.number.desc())
    query = query.where(Job.status == status) if status else query
    query = query.where(Job.number < before) if before else query
    with database().read() as session:
        found = session.execute(query.limit(_PAGE_SIZE + 1)).all()
    return page(
        request,
        "jobs.html",
        rows=found[:_PAGE_SIZE],
        older=found[-2][0].number if len(found) > _PAGE_SIZE else None,
        chosen=status,
    )


@router.get("/jobs/new")
def new_job(request: Request, analysis: str = "quantile", like: str | None = None) -> Response:
    with database().read() as session:
        earlier = jobs.get(session, like) if like else None
        datasets = session.scalars(select(StoredDataset.name).order_by(StoredDataset.name)).all()
    chosen = get_analysis(earlier.analysis if earlier else analysis)
    return page(
        request,
        "new_job.html",
        analyses=all_analyses(),
        chosen=chosen,
        forecasts=isinstance(chosen, Forecasting),
        spec=earlier.spec if earlier else dict(chosen.example),
        like=like,
        datasets=datasets,
        missing_samples=[name for name in SAMPLE_CREDITS if name not in datasets],
    )


@router.get("/jobs/{job_id}")
def job_page(job_id: str, request: Request) -> Response:
    with database().read() as session:
        job = jobs.get(session, job_id)
        return page(
            request,
            "job.html",
            job=job,
            model=session.get(SavedModel, job.model_id) if job.model_id else None,
            contents=job_contents(session, job) if job.status == "succeeded" else None,
        )
