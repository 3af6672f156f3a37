"""Submit analyses, follow jobs and read their results."""

import asyncio
import datetime as dt
import time
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from tailcast.analyses import all_analyses
from tailcast.core.specs import Fields
from tailcast.engine.analysis import Analysis, Forecasting
from tailcast.errors import InputError
from tailcast_app.api.dependencies import DISTINCT_NAMES, Service
from tailcast_app.api.paging import Page
from tailcast_app.api.table_replies import TABLE_ROUTE, table_reply
from tailcast_store import jobs, results
from tailcast_store.database import database
from tailcast_store.schema import Job, JobKind, JobStatus, Trigger
from tailcast_workers.operations import housekeeping
from tailcast_workers.operations.submission import submit_analysis, submit_replay
from tailcast_workers.runtime.background import Background

router = APIRouter(prefix="/v1", tags=["jobs"])

_LONGEST_WAIT_SECONDS = 300


class JobReply(BaseModel, from_attributes=True):
    """A job's state. `progress` runs from 0 to 1."""

    id: str
    analysis: str
    kind: JobKind
    trigger: Trigger
    status: JobStatus
    progress: float
    error: str | None
    attempt: int
    worker: str | None
    estimated_seconds: float | None
    model_version: int | None
    replay_of: str | None
    due_at: dt.datetime | None
    created_at: dt.datetime
    started_at: dt.datetime | None
    finished_at: dt.datetime | None


class ResultReply(BaseModel):
    """What a job found, with the names of its tables."""

    job: str
    summary: dict[str, Any]
    findings: list[str]
    warnings: list[str]
    tables: list[str]
    pruned_tables: list[str]
    provenance: dict[str, Any]


class PruningQuery(Fields):
    """A misspelt option is refused, since the defaults would prune more than was meant."""

    keep: int = Field(3, ge=1, le=10**6)
    """Newest runs to leave whole."""
    model: str | None = None
    """By default every model."""


class PruningReply(BaseModel, from_attributes=True):
    """How many runs lost tables, and the bytes that those took."""

    runs: int
    freed_bytes: int


class AnalysisReply(BaseModel):
    """An analysis on offer. One that `forecasts` can be saved as a model."""

    name: str
    question: str
    forecasts: bool
    example: dict[str, Any]


def accepted(job: Job, response: Response, service: Background) -> JobReply:
    """Wakes the workers for a committed job, and points `Location` at it."""
    service.work_arrived()
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return JobReply.model_validate(job)


def _add_submit_route(analysis: Analysis) -> None:
    def submit(
        spec: Any,
        response: Response,
        service: Service,
        idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
    ) -> JobReply:
        return accepted(submit_analysis(analysis, spec, idempotency_key), response, service)

    submit.__annotations__["spec"] = analysis.spec
    router.post(
        f"/analyses/{analysis.name}",
        status_code=202,
        dependencies=DISTINCT_NAMES,
        name=f"run_{analysis.name}",
        description=analysis.question,
        openapi_extra={
            "requestBody": {"content": {"application/json": {"example": dict(analysis.example)}}}
        },
    )(submit)


for _analysis in all_analyses():
    _add_submit_route(_analysis)


@router.get("/analyses")
async def list_analyses() -> list[AnalysisReply]:
    """Each analysis, with an example spec on the sample datasets."""
    return [
        AnalysisReply(
            name=analysis.name,
            question=analysis.question,
            forecasts=isinstance(analysis, Forecasting),
            example=dict(analysis.example),
        )
        for analysis in all_analyses()
    ]


@router.get("/jobs")
def list_jobs(
    page: Page, status: JobStatus | None = None, analysis: str | None = None
) -> list[JobReply]:
    """Newest first. The `Link` header leads to the next page."""
    found = page.fetch(Job, status=status, analysis=analysis)
    return [JobReply.model_validate(job) for job in found]


def _read_job(job_id: str) -> JobReply:
    with database().read() as session:
        return JobReply.model_validate(jobs.get(session, job_id))


@router.get("/jobs/{job_id}")
async def get_job(
    job_id: str,
    wait: Annotated[
        float,
        Query(ge=0, allow_inf_nan=False, description="Seconds to wait for its end; 300 at most."),
    ] = 0,
) -> JobReply:
    """The job as it stands or, with `wait`, as soon as it ends."""
    started = time.monotonic()
    while True:
        job = await run_in_threadpool(_read_job, job_id)
        waited = time.monotonic() - started
        if job.status not in jobs.UNFINISHED or waited >= min(wait, _LONGEST_WAIT_SECONDS):
            return job
        # Pauses stay a small share of the time already spent, so short jobs answer promptly.
        await asyncio.sleep(min(0.005 + waited / 20, 0.2, wait - waited))


@router.get("/jobs/{job_id}/result")
def get_result(job_id: str) -> ResultReply:
    """The summary, findings and warnings. It is 409 until the job has succeeded."""
    with database().read() as session:
        result = results.get(session, job_id)
    return ResultReply(
        job=job_id,
        summary=result.summary,
        findings=result.findings,
        warnings=result.warnings,
        tables=result.table_names,
        pruned_tables=result.pruned_tables,
        provenance=result.provenance,
    )


@router.get("/jobs/{job_id}/tables/{table}", **TABLE_ROUTE)
def get_job_table(job_id: str, table: str, request: Request) -> Response:
    """One of the tables that the result lists."""
    with database().read() as session:
        rows = results.table(session, job_id, table)
    return table_reply(rows, request.query_params)


@router.post("/jobs/{job_id}/cancel")
def cancel_job(job_id: str, service: Service) -> JobReply:
    """End a queued or running job, so that it stores nothing. It is 409 once finished."""
    with database().write() as session:
        job = jobs.cancel(session, job_id)
    service.work_arrived()
    return JobReply.model_validate(job)


@router.post("/jobs/{job_id}/replay", status_code=202)
def replay_job(job_id: str, response: Response, service: Service) -> JobReply:
    """Run the job again on its pinned inputs. The new summary says whether the two match."""
    return accepted(submit_replay(job_id), response, service)


@router.delete("/jobs/{job_id}", status_code=204)
def delete_job(job_id: str) -> None:
    """Free a one-off job's storage. It is 409 while something that is kept depends on it."""
    housekeeping.delete_job(job_id)


@router.post("/jobs/prune")
async def prune_jobs(query: Annotated[PruningQuery, Query()], request: Request) -> PruningReply:
    """Drop the tables of models' old runs that a replay can make again. The record stays."""
    if (await request.body()).strip() not in (b"", b"{}"):
        raise InputError("Nothing was pruned. Give keep and model in the query, not in a body.")
    pruned = await run_in_threadpool(housekeeping.prune_runs, query.keep, query.model)
    return PruningReply.model_validate(pruned)
