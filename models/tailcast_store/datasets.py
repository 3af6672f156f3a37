"""Datasets and their immutable vintages."""

import datetime as dt
import hashlib
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from cachetools import LRUCache, cached
from sqlalchemy import Text, delete, func, select, type_coerce
from sqlalchemy.orm import Session

from tailcast.data.calendars import from_ordinals, label, ordinals
from tailcast.data.dataset import ColumnNote, Dataset
from tailcast_store import audit, patches
from tailcast_store.blobs import pack_table, unpack_table
from tailcast_store.database import insert_if_absent
from tailcast_store.errors import ConflictError, NotFoundError
from tailcast_store.schema import Job, JobVintage, StoredDataset, Vintage

# No cleaned column name starts with an underscore.
_ORDINAL = "_ordinal"
_SMALLEST_BASE_BYTES = 1_000


def get(session: Session, name: str) -> StoredDataset:
    """The dataset, or a `NotFoundError`."""
    if (dataset := session.get(StoredDataset, name)) is None:
        raise NotFoundError(f"There is no dataset {name!r}.")
    return dataset


def list_all(session: Session) -> Sequence[StoredDataset]:
    """By name."""
    return session.scalars(select(StoredDataset).order_by(StoredDataset.name)).all()


def lock(session: Session, name: str) -> StoredDataset:
    """The dataset, created if need be, with other writers held off until the commit."""
    insert_if_absent(session, StoredDataset, name=name)
    return session.get_one(StoredDataset, name, with_for_update=True, populate_existing=True)


def latest_vintage(
    session: Session,
    name: str,
    *,
    stored_by: dt.datetime | None = None,
    published_by: dt.datetime | None = None,
) -> Vintage | None:
    """The vintage published last. One that is uploaded later with an earlier date is history."""
    query = select(Vintage).where(Vintage.dataset == name)
    if stored_by:
        query = query.where(Vintage.created_at <= stored_by)
    if published_by:
        query = query.where(Vintage.published_at <= published_by)
    newest_first = query.order_by(Vintage.published_at.desc(), Vintage.number.desc())
    return session.scalar(newest_first.limit(1))


def publications(
    session: Session, name: str, most: int
) -> Sequence[tuple[dt.datetime, dict[str, Any]]]:
    """When each of the newest vintages was published, and its columns' notes, oldest first."""
    query = select(Vintage.published_at, Vintage.notes).filter_by(dataset=name)
    newest_first = query.order_by(Vintage.published_at.desc(), Vintage.number.desc())
    return session.execute(newest_first.limit(most)).all()[::-1]


def original(session: Session, name: str, vintage_id: str) -> bytes:
    """The file that a vintage was read from."""
    query = select(Vintage.original, Vintage.original_base).filter_by(dataset=name, id=vintage_id)
    if (stored := session.execute(query).first()) is None:
        raise NotFoundError(f"The dataset {name} has no vintage {vintage_id[:63]!r}.")
    content, base = stored
    return patches.apply(original(session, name, base), content) if base else content


def read_from(session: Session, name: str, content: bytes) -> Sequence[str]:
    """The ids of the dataset's vintages that came from this very file."""
    has_digest = type_coerce(Vintage.upload, Text).contains(hashlib.sha256(content).hexdigest())
    is_same = has_digest | (Vintage.original == content)
    return session.scalars(select(Vintage.id).filter_by(dataset=name).where(is_same)).all()


def count_vintages(session: Session, name: str) -> int:
    """Backdated ones included."""
    return session.execute(select(func.count()).where(Vintage.dataset == name)).scalar_one()


@cached(
    LRUCache(256 * 2**20, getsizeof=lambda dataset: 8 * dataset.frame.size),
    key=lambda session, vintage_id: vintage_id,
    lock=threading.Lock(),
)
def load(session: Session, vintage_id: str) -> Dataset:
    """A vintage's table, without the user's lags and units. One too large to cache is read anew."""
    vintage = session.get_one(Vintage, vintage_id)
    if vintage.content_base:
        cells = patches.apply(_cells(load(session, vintage.content_base)), vintage.content)
        columns = np.frombuffer(cells, "<f8").reshape(-1, vintage.row_count)
        table = pa.table(
            [*columns[:-1], columns[-1].view("<i8")], [*vintage.column_names, _ORDINAL]
        )
    else:
        table = unpack_table(vintage.content)
    frame = table.drop_columns(_ORDINAL).to_pandas()
    frame.index = from_ordinals(table[_ORDINAL].to_numpy(), vintage.frequency)  # type: ignore[arg-type]
    notes = {column: ColumnNote(**note) for column, note in vintage.notes.items()}
    as_of = vintage.published_at.date()
    return Dataset(frame, notes, complete_through=vintage.complete_through, as_of=as_of)


def _cells(table: Dataset) -> bytes:
    """Column after column, then the periods. Stored patches rely on this very layout."""
    values = np.asarray(table.frame.to_numpy(), "<f8").tobytes("F")
    return values + ordinals(table.frame.index).astype("<i8").tobytes()


def _patch(
    session: Session, name: str, column: str, new: bytes, read: Callable[[str], bytes]
) -> dict[str, Any]:
    """The column as a patch to the dataset's last whole one, so that any read applies only one.

    Patches grow as the data move on. Once they add up to a whole copy, it is time for another.
    """
    size, base_of = func.length(getattr(Vintage, column)), getattr(Vintage, f"{column}_base")
    whole = select(Vintage.id, size).filter_by(dataset=name).where(base_of.is_(None))
    base, room = session.execute(whole.order_by(Vintage.number.desc()).limit(1)).first() or ("", 0)
    if room < _SMALLEST_BASE_BYTES:
        return {}
    used = select(func.sum(size)).where(Vintage.dataset == name, base_of == base)
    patch = patches.make(read(base), new)
    fits = len(patch) + (session.scalar(used) or 0) < room and len(patch) < len(new)
    return {column: patch, f"{column}_base": base} if fits else {}


def new_vintage(session: Session, name: str, table: Dataset, file: bytes) -> Vintage:
    """A vintage that is not yet numbered or stored. Packing is slow, so do it before locking."""
    frame = table.frame
    kept = _patch(session, name, "original", file, lambda base: original(session, name, base))
    cells = _patch(
        session, name, "content", _cells(table), lambda base: _cells(load(session, base))
    )
    return Vintage(
        dataset=name,
        frequency=table.frequency,
        first_period=label(frame.index[0]),
        last_period=label(frame.index[-1]),
        row_count=len(frame),
        column_names=list(frame.columns),
        notes={column: vars(note) for column, note in table.notes.items()},
        complete_through=table.complete_through,
        **(kept or {"original": file}),
        **(cells or {"content": _pack(table)}),
    )


def _pack(table: Dataset) -> bytes:
    frame = table.frame
    columns = [*np.ascontiguousarray(frame.to_numpy().T), ordinals(frame.index)]
    return pack_table(pa.table(columns, [*frame.columns, _ORDINAL]))


def remove(session: Session, name: str) -> None:
    """Delete the dataset and its vintages, unless a result needs one of them."""
    get(session, name)
    dataset = lock(session, name)
    pinned = JobVintage.vintage_id.in_(select(Vintage.id).where(Vintage.dataset == name))
    ended_without_result = select(Job.id).where(Job.status.in_(("failed", "cancelled")))
    session.execute(delete(JobVintage).where(pinned, JobVintage.job_id.in_(ended_without_result)))
    if user := session.scalar(select(JobVintage.job_id).where(pinned).limit(1)):
        raise ConflictError(
            f"The dataset {name} is an input of {user}, which must stay replayable. Upload a new "
            "vintage instead, or delete that job first if it is a one-off."
        )
    session.delete(dataset)
    audit.record(session, "dataset.delete", name)
