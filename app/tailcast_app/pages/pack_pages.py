"""The list of packs, and each one's page for review and approval."""

from fastapi import Request, Response

from tailcast_app.api.packs import PackReply
from tailcast_app.pages.pack_contents import FirstPages, correction_of, since_approved
from tailcast_app.pages.rendering import page, page_router
from tailcast_store import packs, saved_models
from tailcast_store.database import database, newest_first
from tailcast_store.schema import Pack
from tailcast_workers.operations.pack_admin import needs_another_key
from tailcast_workers.operations.pack_tables import frozen_tables

router = page_router()

_SHOWN = 100


@router.get("/packs")
def packs_page(request: Request) -> Response:
    """The newest packs."""
    with database().read() as session:
        found = [PackReply.of(session, pack) for pack in newest_first(session, Pack, _SHOWN)]
        models = [model for model, _ in saved_models.list_all(session)]
    return page(request, "packs.html", packs=found, is_cut=len(found) == _SHOWN, models=models)


@router.get("/packs/{pack_id}")
def pack_page(pack_id: str, request: Request) -> Response:
    """What an approver must see: what differs, what needs attention and what was changed."""
    with database().read() as session:
        stored = packs.get(session, pack_id)
        tables = frozen_tables(session, stored)
        correction = correction_of(session, stored, tables)
        return page(
            request,
            "pack_review.html",
            pack=PackReply.of(session, stored),
            is_own=needs_another_key(session, stored),
            correction=correction,
            earlier=None if correction else since_approved(session, stored, tables),
            first=FirstPages.of(tables),
        )
