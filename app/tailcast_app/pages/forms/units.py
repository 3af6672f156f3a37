"""State the units of a dataset's columns."""

from fastapi import Response

from tailcast_app.api.dependencies import PathName, Service
from tailcast_app.pages.forms.columns import state_units, unit_named
from tailcast_app.pages.forms.filled import Entries, go_to
from tailcast_app.pages.forms.offer import Offer
from tailcast_app.pages.rendering import page_router
from tailcast_store.database import database

router = page_router()


@router.post("/data/{name}/units")
def answer(name: PathName, entries: Entries, service: Service) -> Response:
    """Each `unit.COLUMN` is a unit, or blank for the file's. `every` overrides them all."""
    with database().read() as session:
        table = Offer.of(session, name, entries).table
    typed = {c: entries.get("every") or entries.get(f"unit.{c}") for c in table.frame.columns}
    state_units(name, {c: unit_named(text) for c, text in typed.items() if text is not None})
    service.work_arrived()
    return go_to(f"/data/{name}")
