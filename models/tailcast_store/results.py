"""Stored results: the report, its tables and its fitted models."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from tailcast.core.results import Result, StoredFit, Tables, TablesInParts
from tailcast.errors import remedy
from tailcast.presentation.table_text import arrow_table
from tailcast_store import jobs
from tailcast_store.blobs import pack_state, pack_table, unpack_state, unpack_table
from tailcast_store.errors import ConflictError, NotFoundError
from tailcast_store.schema import Base, FittedModel, ResultTable, StoredResult

Packed = dict[type[Base], list[dict[str, Any]]]


def _packed(tables: Tables, name: str) -> bytes:
    parts = map(arrow_table, TablesInParts.of(tables).parts(name))
    return pack_table(next(parts), parts)


def pack(job_id: str, result: Result) -> Packed:
    """The rows that hold a result. Packing is slow, so it happens before the transaction."""
    head = {
        "job_id": job_id,
        "origin": result.summary["origin"] if "forecast" in result.tables else None,
        "summary": dict(result.summary),
        "findings": list(result.findings),
        "warnings": list(result.warnings),
        "table_names": list(result.tables),
        "provenance": dict(result.provenance),
    }
    tables = [
        {"job_id": job_id, "name": name, "content": _packed(result.tables, name)}
        for name in result.tables
    ]
    fits = [
        {
            "job_id": job_id,
            "series": fit.series,
            "method": fit.method,
            "origin": fit.origin,
            "first_period": fit.first,
            "last_period": fit.last,
            "caveat": fit.caveat,
            "state": pack_state(fit.state),
        }
        for fit in result.fits
    ]
    return {StoredResult: [head], ResultTable: tables, FittedModel: fits}


def save(session: Session, packed: Packed) -> None:
    """Inserts what `pack` made, in the caller's transaction."""
    for table, rows in packed.items():
        if rows:
            session.connection().execute(insert(table), rows)


def get(session: Session, job_id: str) -> StoredResult:
    """The result without its tables. `ConflictError` says why a job has none."""
    if result := session.get(StoredResult, job_id):
        return result
    job = jobs.get(session, job_id)
    if job.status == "succeeded":
        return session.get_one(StoredResult, job_id)
    where = remedy(f"at /v1/jobs/{job_id}?wait=30", on_screen="on the page “Jobs”")
    advice = f"Wait for it {where}." if job.status in jobs.UNFINISHED else ""
    raise ConflictError(
        f"The job {job_id} has no result: its status is {job.status}. {job.error or advice}".strip()
    )


def pruning_notice(head: StoredResult) -> str:
    """Which tables a pruned result lacks, and how to get them."""
    replay = remedy(f"POST /v1/jobs/{head.job_id}/replay", on_screen="“Replay”")
    return (
        f"These tables of {head.job_id} were pruned: {', '.join(head.pruned_tables)}. {replay} "
        "makes them again, in a new job."
    )


def prune(session: Session, head: StoredResult, kept: Collection[str]) -> int:
    """Drops all of a result's tables but those, and returns the bytes that they took."""
    dropping = (
        delete(ResultTable).filter_by(job_id=head.job_id).where(ResultTable.name.not_in(kept))
    )
    sizes = session.connection().scalars(dropping.returning(func.length(ResultTable.content))).all()
    head.pruned_tables = [*head.pruned_tables, *(n for n in head.table_names if n not in kept)]
    head.table_names = [name for name in head.table_names if name in kept]
    return sum(sizes)


def remove(session: Session, job_id: str) -> None:
    """Deletes whatever the job stored."""
    for part in (ResultTable, FittedModel, StoredResult):
        session.execute(delete(part).filter_by(job_id=job_id))


def table(session: Session, job_id: str, name: str, columns: Collection[str] = ()) -> pa.Table:
    """One table, or some of its columns. `NotFoundError` lists those that the result has."""
    head = get(session, job_id)
    names = head.table_names
    if name in head.pruned_tables:
        raise ConflictError(pruning_notice(head))
    if name not in names:
        raise NotFoundError(f"The job {job_id} has no table {name!r}. It has {', '.join(names)}.")
    return unpack_table(session.get_one(ResultTable, (job_id, name)).content, columns)


def fits(session: Session, job_id: str, origins: Mapping[str, str]) -> list[StoredFit]:
    """Those that a job stored for these series' origins."""
    stored = select(FittedModel).filter_by(job_id=job_id).where(FittedModel.series.in_(origins))
    return [
        StoredFit(
            row.series,
            row.method,
            row.origin,
            row.first_period,
            row.last_period,
            unpack_state(row.state),
            row.caveat,
        )
        for row in session.scalars(stored)
        if row.origin == origins[row.series]
    ]


@dataclass(frozen=True)
class PackedTables(Mapping[str, pd.DataFrame]):
    """Tables that are unpacked only when read."""

    contents: Mapping[str, bytes]

    def __getitem__(self, name: str) -> pd.DataFrame:
        frame: pd.DataFrame = unpack_table(self.contents[name]).to_pandas()
        return frame

    def __contains__(self, name: object) -> bool:
        return name in self.contents

    def __iter__(self) -> Iterator[str]:
        return iter(self.contents)

    def __len__(self) -> int:
        return len(self.contents)


def load(session: Session, job_id: str, *only: str) -> Result:
    """A stored result without its fits, and with all of its tables or `only` some."""
    head = get(session, job_id)
    names = [name for name in head.table_names if name in only or not only]
    stored = select(ResultTable).filter_by(job_id=job_id).where(ResultTable.name.in_(names))
    contents = {row.name: row.content for row in session.scalars(stored)}
    return Result(
        analysis=jobs.get(session, job_id).analysis,
        summary=head.summary,
        findings=head.findings,
        warnings=[*head.warnings, *([pruning_notice(head)] if head.pruned_tables else [])],
        tables=PackedTables({name: contents[name] for name in names}),
        provenance=head.provenance,
    )
