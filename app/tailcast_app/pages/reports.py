"""Self-contained files: a job's report, and packs, frozen or not."""

import datetime as dt
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import pandas as pd
from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from tailcast.presentation.charts.forecasts import MOST_SERIES
from tailcast.presentation.reports.pack_sheets import ZONE_TONES, differing_lines, summary_lines
from tailcast.presentation.reports.pack_workbook import pack_workbook
from tailcast.presentation.reports.rendering import instant
from tailcast_app.api.dependencies import AsOf, PathName
from tailcast_app.api.moments import parse_as_of
from tailcast_app.api.packs import PackReply, get_frozen_pack
from tailcast_app.pages.job_contents import job_contents
from tailcast_app.pages.model_details import Focus, details
from tailcast_app.pages.rendering import fragment, standalone
from tailcast_app.pages.standings import leading
from tailcast_store import clock, jobs, packs, results, saved_models
from tailcast_store.database import Session, database
from tailcast_store.schema import SavedModel
from tailcast_workers.operations import explanations
from tailcast_workers.operations.pack_admin import PackDefinition, make_pack, since_last_approved
from tailcast_workers.operations.pack_tables import frozen_tables, pack_tables
from tailcast_workers.operations.standings import Standing

router = APIRouter(prefix="/v1", tags=["reports"])

_SECTIONS = 25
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


def _with_sections(summary: pd.DataFrame) -> pd.DataFrame:
    """Those that need attention first. A large book's other series have only their first row."""
    forecast = summary.dropna(subset="value")
    is_quiet, by_model = (
        forecast["attention"].isin(["", "Ended"]),
        forecast.groupby("model")["series"],
    )
    is_spared = is_quiet & (by_model.transform("size") > MOST_SERIES) & (by_model.cumcount() > 0)
    return forecast[~is_spared].sort_values(
        "attention", key=lambda text: is_quiet[text.index], kind="stable"
    )


def _remarks(session: Session, model: SavedModel, now: Standing, at: dt.datetime) -> dict[str, Any]:
    """The findings and warnings of the run behind the forecast, less those on other series."""
    [run] = explanations.answering_runs(session, model, [now.issue], at)
    result, name = results.get(session, run.id), now.issue.series
    others = result.provenance.get("units", {}).keys() - {name}

    def own(texts: Sequence[str]) -> list[str]:
        named = [set(re.findall(r"\w+", text)) for text in texts]
        return [
            t for t, words in zip(texts, named, strict=True) if name in words or not words & others
        ]

    return {"findings": own(result.findings), "warnings": own(result.warnings)}


def _chapters(
    session: Session,
    models: Sequence[SavedModel],
    tables: Mapping[str, pd.DataFrame],
    at: dt.datetime,
    sections: int = _SECTIONS,
) -> str:
    by_name, chapters = {model.name: model for model in models}, []
    chosen = _with_sections(tables["summary"]).head(sections)
    for name, series in chosen[["model", "series"]].to_numpy():
        model = by_name[name]
        now = leading(session, model, series, at)
        assert now is not None
        shown = details(session, model, now, Focus(), at)
        chapters.append((model, now, shown, _remarks(session, model, now, at)))
    left_out = tables["summary"]["value"].count() - len(chapters)
    return fragment("pack_chapters.html", chapters=chapters, at=at, left_out=int(left_out))


def _printed(
    tables: Mapping[str, pd.DataFrame], chapters: str, filename: str, **context: Any
) -> Response:
    lists = {name: tables[name].to_dict("records") for name in ("alerts", "changes", "sources")}
    return standalone(
        "pack.html",
        filename=filename,
        lines=summary_lines(tables["summary"]),
        tones=ZONE_TONES,
        chapters=chapters,
        **lists,
        **context,
    )


@router.get("/pack", response_class=HTMLResponse)
def get_pack(
    as_of: AsOf = None,
    model: Annotated[
        list[str], Query(description="Only these models. Repeat it for several.")
    ] = [],  # noqa: B006
    sections: Annotated[
        int, Query(ge=0, le=200, description="How many series get charts, those with alerts first.")
    ] = _SECTIONS,
) -> Response:
    """A pack that is not frozen, of the forecasts and outcomes as they stood at `as_of`."""
    now = clock.now()
    at = min(parse_as_of(as_of or None) or now, now)
    with database().read() as session:
        named = [saved_models.get(session, name) for name in dict.fromkeys(model)]
        models = named or saved_models.active_at(session, at)
        tables = pack_tables(session, models, since_last_approved(session, models, at), at)
        chapters = _chapters(session, models, tables, at, sections)
    filename = f"tailcast-pack-{at.date()}.html"
    return _printed(tables, chapters, filename, pack=None, at=at, made_at=now, correction=None)


@router.post("/packs", status_code=201, tags=["packs"])
def create_pack(response: Response, definition: PackDefinition | None = None) -> PackReply:
    """Freeze the standing forecasts as a draft. Its numbers never change."""
    pack = make_pack(definition or PackDefinition(), _chapters)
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
        stored, correction = packs.get(session, pack_id), None
        pack, tables = PackReply.of(session, stored), frozen_tables(session, stored)
        chapters = packs.chapters(stored)
        if original := packs.original(session, stored):
            lines = differing_lines(packs.tables(session, original)["summary"], tables["summary"])
            correction = {"of": original, "lines": list(lines), "count": len(tables["differences"])}
    filename = f"tailcast-pack-{pack.created_at.date()}-{pack.id[-6:]}.{format}"
    if format == "html":
        at = pack.created_at
        return _printed(
            tables, chapters, filename, pack=pack, at=at, made_at=at, correction=correction
        )
    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return Response(pack_workbook(_about(pack), tables), headers=headers, media_type=_WORKBOOK)
