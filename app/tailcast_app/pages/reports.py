"""Self-contained files: a job's report, and packs, frozen or not."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import pandas as pd
from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from tailcast.data.moments import parse_as_of
from tailcast.presentation.reports.pack_workbook import pack_workbook
from tailcast.presentation.reports.rendering import instant
from tailcast_app.api.dependencies import AsOf, PathName
from tailcast_app.api.packs import PackReply, get_frozen_pack
from tailcast_app.pages.job_contents import job_contents
from tailcast_app.pages.pack_chapters import SECTIONS, chapters
from tailcast_app.pages.pack_contents import FirstPages, correction_of
from tailcast_app.pages.rendering import standalone
from tailcast_store import clock, jobs, packs, saved_models
from tailcast_store.database import database
from tailcast_workers.operations.pack_admin import PackDefinition, make_pack, since_last_approved
from tailcast_workers.operations.pack_tables import frozen_tables, pack_tables

router = APIRouter(prefix="/v1", tags=["reports"])

_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@router.get("/jobs/{job_id}/report", response_class=HTMLResponse)
def get_report(job_id: str) -> Response:
    """Findings, charts, tables and provenance as one printable file that needs no network."""
    with database().read() as session:
        job = jobs.get(session, job_id)
        contents = job_contents(session, job)
        model = saved_models.of_job(session, job)
    return standalone(
        "report.html",
        filename=f"{job.id}.html",
        contents=contents,
        title=model and f"{model.name}, version {job.model_version}: {contents.title}",
        about=f"Job {job.id}, finished {instant(job.finished_at)}.",
    )


def _printed(
    tables: Mapping[str, pd.DataFrame], sections: str, filename: str, **context: Any
) -> Response:
    return standalone(
        "pack.html", filename=filename, chapters=sections, first=FirstPages.of(tables), **context
    )


@router.get("/pack", response_class=HTMLResponse)
def get_pack(
    as_of: AsOf = None,
    model: Annotated[
        list[str], Query(description="Only these models. Repeat it for several.")
    ] = [],  # noqa: B006
    sections: Annotated[
        int, Query(ge=0, le=200, description="How many series get charts, those with alerts first.")
    ] = SECTIONS,
) -> Response:
    """A pack that is not frozen, of the forecasts and outcomes as they stood at `as_of`."""
    now = clock.now()
    at = min(parse_as_of(as_of or None) or now, now)
    with database().read() as session:
        named = [saved_models.get(session, name) for name in dict.fromkeys(model)]
        models = named or saved_models.active_at(session, at)
        tables = pack_tables(session, models, since_last_approved(session, models, at), at)
        made = chapters(session, models, tables, at, sections)
    filename = f"tailcast-pack-{at.date()}.html"
    return _printed(tables, made, filename, pack=None, at=at, made_at=now, correction=None)


@router.post("/packs", status_code=201, tags=["packs"])
def create_pack(response: Response, definition: PackDefinition | None = None) -> PackReply:
    """Freeze the standing forecasts as a draft. Its numbers never change."""
    pack = make_pack(definition or PackDefinition(), chapters)
    response.headers["Location"] = f"/v1/packs/{pack.id}"
    return get_frozen_pack(pack.id)


def _about(pack: PackReply) -> dict[str, Any]:
    return {
        "Title": pack.title,
        "Pack": pack.id,
        "Status": pack.status,
        "Note": pack.note,
        "Author": pack.author,
        "Made": pack.created_at,
        "Approved by": pack.approved_by,
        "Approved": pack.approved_at,
        "Approver's note": pack.approval_note,
        "Supersedes": pack.supersedes,
        "Superseded by": pack.superseded_by if pack.status == "superseded" else None,
        "Times": "UTC",
    }


@router.get(
    "/packs/{pack_id}/report",
    tags=["packs"],
    response_class=HTMLResponse,
    responses={200: {"content": {_WORKBOOK: {"schema": {"type": "string", "format": "binary"}}}}},
)
def get_pack_report(pack_id: PathName, format: Literal["html", "xlsx"] = "html") -> Response:
    """The frozen pack under its present status, as one printable file or as a workbook."""
    with database().read() as session:
        stored = packs.get(session, pack_id)
        pack, tables = PackReply.of(session, stored), frozen_tables(session, stored)
        frozen, correction = packs.chapters(stored), correction_of(session, stored, tables)
    filename = f"tailcast-pack-{pack.created_at.date()}-{pack.id[-6:]}.{format}"
    if format == "html":
        at = pack.created_at
        return _printed(
            tables, frozen, filename, pack=pack, at=at, made_at=at, correction=correction
        )
    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return Response(pack_workbook(_about(pack), tables), headers=headers, media_type=_WORKBOOK)
