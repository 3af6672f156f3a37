"""The list of packs, where they are made and approved."""

from fastapi import Request, Response

from tailcast_app.api.packs import PackReply
from tailcast_app.pages.rendering import page, page_router
from tailcast_store.database import database, newest_first
from tailcast_store.schema import Pack

router = page_router()

_SHOWN = 100


@router.get("/packs")
def packs_page(request: Request) -> Response:
    """The newest packs."""
    with database().read() as session:
        found = [PackReply.of(session, pack) for pack in newest_first(session, Pack, _SHOWN)]
    return page(request, "packs.html", packs=found, is_cut=len(found) == _SHOWN)
