"""List and approve packs, and read every model's forecast at once."""

import datetime as dt
from typing import Annotated, Self

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from tailcast.core.specs import Fields, Prose
from tailcast.data.moments import parse_as_of
from tailcast.errors import InputError, remedy
from tailcast_app.api.dependencies import AsOf, PathName
from tailcast_app.api.forecasts import narrowed
from tailcast_app.api.paging import Page
from tailcast_app.api.snapshots import remembered
from tailcast_app.api.table_replies import TABLE_ROUTE, table_reply
from tailcast_store import clock, packs, saved_models
from tailcast_store.database import Session, database
from tailcast_store.errors import NotFoundError
from tailcast_store.packs import PackStatus
from tailcast_store.schema import Pack
from tailcast_workers.operations.pack_admin import approve_pack
from tailcast_workers.operations.pack_tables import frozen_tables
from tailcast_workers.operations.record_views import all_forecasts

router = APIRouter(prefix="/v1", tags=["packs"])


class PackReply(BaseModel):
    """A pack, and where its sign-off stands."""

    id: str
    title: str
    note: str
    models: list[str]
    status: PackStatus
    author: str
    created_at: dt.datetime
    approved_by: str | None
    approved_at: dt.datetime | None
    approval_note: str | None
    supersedes: str | None
    superseded_by: str | None
    """Its correction. An approved pack stays approved until that is approved too."""

    @classmethod
    def of(cls, session: Session, pack: Pack) -> Self:
        """As it stands now."""
        status, approval, correction = packs.state(session, pack)
        own = ("id", "title", "note", "models", "author", "created_at", "supersedes")
        return cls(
            **{field: getattr(pack, field) for field in own},
            status=status,
            approved_by=approval.approved_by if approval else None,
            approved_at=approval.approved_at if approval else None,
            approval_note=approval.note if approval else None,
            superseded_by=correction.id if correction else None,
        )


class ApprovalRequest(Fields):
    """What the approver has to say."""

    note: Prose = ""


def _newest_approved(session: Session) -> Pack:
    if (pack := next(packs.approved(session), None)) is None:
        listed = remedy("GET /v1/packs", on_screen="The page “Packs”")
        raise NotFoundError(f"No pack has been approved yet. {listed} lists the drafts.")
    return pack


def _read_forecasts(pack_id: str | None, as_of: str | None, request: Request) -> Response:
    if pack_id is not None and as_of:
        raise InputError("A pack's numbers never change, so give pack or as_of, not both.")
    with database().read() as session:
        if pack_id is None:
            at, names = parse_as_of(as_of), request.query_params.getlist("model")
            active = saved_models.active_at(session, at or clock.now())
            rows = all_forecasts(
                session,
                [m for m in active if m.name in names or not names],
                at,
                narrowed(request.query_params).among,
            )
        else:
            pack = (
                _newest_approved(session) if pack_id == "approved" else packs.get(session, pack_id)
            )
            rows = packs.tables(session, pack)["forecasts"].assign(pack=pack.id)
    return table_reply(rows, request.query_params, {"pack", "as_of"})


@router.get("/forecasts", **TABLE_ROUTE)
async def get_all_forecasts(
    request: Request,
    pack: Annotated[
        str | None, Query(description="A pack's id, or `approved` for the newest approved one.")
    ] = None,
    as_of: AsOf = None,
) -> Response:
    """The current forecast of every active model, or the numbers of a pack."""
    return await remembered(request, _read_forecasts, pack, as_of, request)


@router.get("/packs")
def list_packs(page: Page) -> list[PackReply]:
    """Newest first."""
    found = page.fetch(Pack)
    with database().read() as session:
        return [PackReply.of(session, pack) for pack in found]


@router.get("/packs/{pack_id}")
def get_frozen_pack(pack_id: PathName) -> PackReply:
    """Its status, author and approver."""
    with database().read() as session:
        return PackReply.of(session, packs.get(session, pack_id))


@router.post("/packs/{pack_id}/approval")
def approve(pack_id: PathName, approval: ApprovalRequest | None = None) -> PackReply:
    """Make a draft official. Once keys exist, its author cannot."""
    return get_frozen_pack(approve_pack(pack_id, approval.note if approval else "").id)


@router.get("/packs/{pack_id}/tables/{table}", **TABLE_ROUTE)
def get_pack_table(pack_id: PathName, table: PathName, request: Request) -> Response:
    """`summary`, `alerts`, `changes`, `forecasts`, `sources` or a correction's `differences`."""
    with database().read() as session:
        tables = frozen_tables(session, packs.get(session, pack_id))
    if table not in tables:
        raise NotFoundError(
            f"The pack {pack_id} has no table {table!r}. It has {', '.join(tables)}."
        )
    return table_reply(tables[table], request.query_params)
