"""Find a dataset's vintages by their numbers, and by the order in which they were published."""

from sqlalchemy import and_, or_, select
from sqlalchemy.orm import Session

from tailcast_store.errors import NotFoundError
from tailcast_store.schema import Vintage


def numbered(session: Session, name: str, number: int) -> Vintage:
    """The vintage, or a `NotFoundError`."""
    if (vintage := session.scalar(select(Vintage).filter_by(dataset=name, number=number))) is None:
        raise NotFoundError(f"The dataset {name} has no vintage {number}.")
    return vintage


def preceding(session: Session, vintage: Vintage) -> Vintage | None:
    """The one that it took over from."""
    at = vintage.published_at
    tied = and_(Vintage.published_at == at, Vintage.number < vintage.number)
    earlier = select(Vintage).filter_by(dataset=vintage.dataset)
    earlier = earlier.where(or_(Vintage.published_at < at, tied))
    newest_first = earlier.order_by(Vintage.published_at.desc(), Vintage.number.desc())
    return session.scalar(newest_first.limit(1))
