"""The record's backfill, kept in compressed blocks since one run can add millions of rows."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlalchemy import select
from sqlalchemy.orm import Session

from tailcast_store.blobs import pack_table, unpack_table
from tailcast_store.schema import Backfill

_COLUMNS = pa.schema(
    {
        **dict.fromkeys(["origin", "method", "period", "date", "measure"], pa.large_string()),
        **dict.fromkeys(["level", "value", "raw_value"], pa.float64()),
        **dict.fromkeys(["horizon", "members", "revision", "place"], pa.int64()),
    }
)
# Small enough that reading one origin of a book's every series unpacks little else.
_BLOCK_ROWS = 8_000


def pack(rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Blocks of whole origins, from a run's rows in time order.

    `place` orders the run's rows within an origin, and a `level` of 0 is none.
    """
    table = pa.Table.from_pandas(rows, _COLUMNS, nthreads=1).replace_schema_metadata()
    origins = pd.factorize(rows["origin"])[0]
    for series, at in rows.groupby("series", sort=False).indices.items():
        firsts = np.flatnonzero(np.diff(origins[at], prepend=-1))
        cuts = firsts[np.flatnonzero(np.diff(firsts // _BLOCK_ROWS)) + 1]
        for part in np.split(np.asarray(at), cuts):
            block = table.take(part)
            yield {
                "series": series,
                "first_origin": block["origin"][0].as_py(),
                "last_origin": block["origin"][-1].as_py(),
                "content": pack_table(block),
            }


def blocks(
    session: Session,
    model_id: int,
    jobs: Collection[str],
    series: Collection[str],
    origins: Collection[str],
) -> Iterator[tuple[str, str, pa.Table]]:
    """The job, series and rows of each block that may hold some of these."""
    query = select(Backfill.job_id, Backfill.series, Backfill.content).where(
        Backfill.model_id == model_id,
        Backfill.series.in_(series),
        Backfill.job_id.in_(jobs),
        Backfill.last_origin >= min(origins),
        Backfill.first_origin <= max(origins),
    )
    for job_id, name, content in session.execute(query.order_by(Backfill.id)).all():
        yield job_id, name, unpack_table(content)
