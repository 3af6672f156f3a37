"""Whether a model's data have been corrected since its forecast was made."""

import datetime as dt

from sqlalchemy import select

from tailcast_store import saved_models
from tailcast_store.database import Session
from tailcast_store.schema import SavedModel, Vintage


def corrected_datasets(
    session: Session, model: SavedModel, as_of: dt.datetime | None = None
) -> list[str]:
    """Those with a value revised or a row removed since its last finished run."""
    run, corrected = saved_models.last_success(session, model, as_of), []
    for name, pin in run.pins.items() if run else ():
        used = select(Vintage.number, Vintage.published_at).filter_by(id=pin["vintage"])
        number, published_at = session.execute(used).one()
        later = select(Vintage.changes).filter_by(dataset=name)
        later = later.where(Vintage.number > number, Vintage.published_at >= published_at)
        changes = session.scalars(later.where(Vintage.created_at <= as_of) if as_of else later)
        if any(each["revised"] or each["removed"] for each in changes):
            corrected.append(name)
    return corrected
