"""Frozen packs, their approvals, and which supersedes which."""

import zlib
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from tailcast.errors import remedy
from tailcast.presentation.table_text import arrow_table
from tailcast_store.blobs import pack_table
from tailcast_store.errors import NotFoundError
from tailcast_store.results import PackedTables
from tailcast_store.schema import Approval, Pack, PackTable

PackStatus = Literal["draft", "approved", "superseded"]


class State(NamedTuple):
    """Where a pack stands. It follows from approvals and corrections, so nothing is updated."""

    status: PackStatus
    approval: Approval | None
    correction: Pack | None
    """The one that supersedes it, or will once it is approved."""


def get(session: Session, pack_id: str, *, locked: bool = False) -> Pack:
    """With `locked`, nobody else approves or corrects it until the commit."""
    query = select(Pack).filter_by(id=pack_id)
    if (pack := session.scalar(query.with_for_update(key_share=True) if locked else query)) is None:
        listed = remedy("GET /v1/packs", on_screen="The page “Packs”")
        raise NotFoundError(f"There is no pack {pack_id[:63]!r}. {listed} lists them.")
    return pack


def corrections(session: Session, pack: Pack) -> Iterator[Pack]:
    """Its correction, then the correction of that, and so on."""
    while following := session.scalar(select(Pack).filter_by(supersedes=pack.id)):
        yield (pack := following)


def corrected(session: Session, pack_id: str | None) -> Iterator[Pack]:
    """That pack, then the one that it corrects, and so on."""
    while pack_id:
        yield (pack := get(session, pack_id))
        pack_id = pack.supersedes


def state(session: Session, pack: Pack) -> State:
    """An approved pack stays official until a correction is approved in its place."""
    approval, later = session.get(Approval, pack.id), list(corrections(session, pack))
    approved = [each for each in later if session.get(Approval, each.id)]
    if approved or (later and not approval):
        return State("superseded", approval, (approved or later)[0])
    return State("approved" if approval else "draft", approval, later[-1] if later else None)


def approved(session: Session) -> Iterator[Pack]:
    """Those that are official, newest first."""
    for pack in session.scalars(select(Pack).join(Approval).order_by(Pack.number.desc())).all():
        if state(session, pack).status == "approved":
            yield pack


def original(session: Session, pack: Pack) -> Pack | None:
    """What a correction is compared with: the last approved pack that it replaces, if any."""
    earlier = list(corrected(session, pack.supersedes))
    sent = [each for each in earlier if session.get(Approval, each.id)]
    return next(iter(sent or earlier), None)


def frozen(tables: Mapping[str, pd.DataFrame]) -> dict[str, bytes]:
    """Packing is slow, so it happens before the transaction."""
    return {name: pack_table(arrow_table(table)) for name, table in tables.items()}


def add(session: Session, pack: Pack, contents: Mapping[str, bytes]) -> None:
    """Store it with its `frozen` tables."""
    session.add(pack)
    session.flush()
    session.add_all(PackTable(pack_id=pack.id, name=n, content=c) for n, c in contents.items())


def tables(session: Session, pack: Pack) -> Mapping[str, pd.DataFrame]:
    """As they were frozen."""
    stored = select(PackTable.name, PackTable.content).filter_by(pack_id=pack.id)
    return PackedTables(dict(session.execute(stored).all()))


def chapters(pack: Pack) -> str:
    """As they were rendered."""
    return zlib.decompress(pack.chapters).decode()
