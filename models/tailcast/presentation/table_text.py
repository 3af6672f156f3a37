"""Tables as JSON and CSV, with every digit kept and users' text left inert."""

import csv
import io
from typing import Any

import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ROWS_AT_A_TIME = 20_000


def arrow_table(frame: pd.DataFrame) -> pa.Table:
    """NaN becomes null."""
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)


def _cells(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        instants = column.dictionary_encode()
        column = pc.strftime(instants.dictionary, "%Y-%m-%dT%H:%M:%SZ").take(instants.indices)
    values: list[Any] = (
        column.to_numpy(False).tolist() if not column.null_count else column.tolist()
    )
    return values


def json_bytes(table: pa.Table) -> bytes:
    """An array of row objects, with null for missing values."""
    names, parts = table.column_names, []
    for batch in table.to_batches(_ROWS_AT_A_TIME):
        rows = zip(*map(_cells, batch.columns), strict=True)
        parts.append(orjson.dumps([dict(zip(names, row, strict=True)) for row in rows])[1:-1])
    return b"[" + b",".join(filter(None, parts)) + b"]"


def _csv_cell(value: Any) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def csv_text(table: pa.Table) -> str:
    """With a header. Text that a spreadsheet would run gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_csv_cell, table.column_names))
    for batch in table.to_batches(_ROWS_AT_A_TIME):
        columns = [
            _cells(column) if pa.types.is_floating(column.type) else map(_csv_cell, _cells(column))
            for column in batch.columns
        ]
        writer.writerows(zip(*columns, strict=True))
    return text.getvalue()
