"""A dataset's publication history: its vintages, and those that came in real-time files."""

import datetime as dt
import io
import threading
from collections.abc import Collection, Sequence
from dataclasses import astuple, fields
from functools import partial

import numpy as np
import orjson
import pyzstd
from cachetools import LRUCache, cached
from sqlalchemy import exists, select
from sqlalchemy.orm import Session, aliased

from tailcast.data.archives import Archive, Cells, Edition
from tailcast.data.dataset import ColumnNote, Dataset, Release
from tailcast_store import datasets
from tailcast_store.database import database
from tailcast_store.schema import Vintage

_NOTE_FIELDS = [field.name for field in fields(ColumnNote)]


def pack(archive: Archive) -> bytes:
    """An `npz` under zstd, without the base. Steps compress far better than their sums."""
    notes: dict[tuple[str, ColumnNote], int] = {}
    editions = [
        [first, last, [notes.setdefault(pair, len(notes)) for pair in own.items()]]
        for _, first, last, own in archive.editions
    ]
    about = {
        "editions": editions,
        "notes": [
            [name, dict(zip(_NOTE_FIELDS, astuple(note), strict=True))] for name, note in notes
        ],
        "counts": {name: len(cells.values) for name, cells in archive.cells.items()},
    }
    nothing = Cells(np.arange(0), np.arange(0), np.empty(0))
    numbers, periods, values = map(
        np.concatenate, zip(nothing, *archive.cells.values(), strict=True)
    )
    steps = np.diff([numbers, periods], prepend=0).astype("<i4")
    sink = io.BytesIO()
    np.savez(sink, about=np.frombuffer(orjson.dumps(about), np.uint8), steps=steps, values=values)
    return pyzstd.compress(sink.getvalue())


def unpack(content: bytes, base: Dataset, newest_first: Sequence[dt.datetime]) -> Archive:
    """The inverse of `pack`, given when each edition was published."""
    with np.load(io.BytesIO(pyzstd.decompress(content))) as arrays:
        about = orjson.loads(arrays["about"].tobytes())
        columns = *arrays["steps"].cumsum(axis=1, dtype=np.int32), arrays["values"]
    notes = [(name, ColumnNote(**note)) for name, note in about["notes"]]
    editions = [
        Edition(at, first, last, dict(notes[position] for position in own))
        for at, (first, last, own) in zip(newest_first, about["editions"], strict=True)
    ]
    cuts = np.cumsum(list(about["counts"].values()), dtype=np.int64)
    parts = (np.split(column, cuts)[:-1] for column in columns)
    return Archive(base, editions, dict(zip(about["counts"], map(Cells, *parts), strict=True)))


def attach(vintage: Vintage, table: Dataset, added: Sequence[Release]) -> None:
    """Have a vintage that holds `table` hold these releases too."""
    archive = Archive.of(table, ((each.at, each.read(None)) for each in reversed(added)))
    vintage.archive = pack(archive)
    vintage.releases = [release.at.isoformat() for release in added]


@cached(
    LRUCache(512 * 2**20, getsizeof=lambda archive: archive.size),
    lock=threading.Lock(),
)
def _archive(vintage_id: str) -> Archive:
    with database().read() as session:
        vintage = session.get_one(Vintage, vintage_id)
        assert vintage.archive is not None and vintage.releases is not None
        moments = [dt.datetime.fromisoformat(at) for at in reversed(vintage.releases)]
        return unpack(vintage.archive, datasets.load(session, vintage_id), moments)


def _archived(vintage_id: str, age: int, columns: Collection[str] | None) -> Dataset:
    return _archive(vintage_id).table(age, columns)


def _stored(vintage_id: str, columns: Collection[str] | None) -> Dataset:
    with database().read() as session:
        return datasets.load(session, vintage_id)


def last_stored(
    session: Session, name: str, *, dated_only: bool, stored_by: dt.datetime | None = None
) -> str | None:
    """The id of the vintage stored last, which stands for the history so far.

    With `dated_only` there is none unless the publication of some vintage is known.
    """
    query, dated = select(Vintage.id).filter_by(dataset=name), aliased(Vintage)
    is_dated = exists().where(dated.dataset == name, dated.is_dated)
    if stored_by:
        query = query.where(Vintage.created_at <= stored_by)
        is_dated = is_dated.where(dated.created_at <= stored_by)
    query = query.where(is_dated) if dated_only else query
    return session.scalar(query.order_by(Vintage.number.desc()).limit(1))


@cached(LRUCache(256), key=lambda session, through: through, lock=threading.Lock())
def load(session: Session, through: str) -> tuple[Release, ...]:
    """In order of publication, as it stood once that vintage was stored. No table is read yet."""
    last = session.get_one(Vintage, through)
    query = select(Vintage.id, Vintage.published_at, Vintage.releases).order_by(Vintage.number)
    query = query.where(Vintage.dataset == last.dataset, Vintage.number <= last.number)
    history = []
    for name, published_at, releases in session.execute(query):
        moments = [dt.datetime.fromisoformat(at) for at in releases or ()]
        history += [
            Release(at, partial(_archived, name, len(moments) - number))
            for number, at in enumerate(moments, 1)
            if at < published_at
        ]
        history.append(Release(published_at, partial(_stored, name)))
    return tuple(sorted(history, key=lambda release: release.at))


def start(session: Session, through: str) -> dt.date:
    """The day of the first vintage in that history."""
    return load(session, through)[0].at.date()


def newest_release(session: Session, name: str, source: dict[str, object]) -> dt.date | None:
    """The day of the last vintage in the histories that were fetched from that source."""
    query = select(Vintage.upload, Vintage.releases).filter_by(dataset=name, is_dated=True)
    rows = session.execute(query)
    days = (own[-1] for upload, own in rows if own and upload.get("source") == source)
    return max((dt.datetime.fromisoformat(at).date() for at in days), default=None)
