"""Tables as JSON and CSV, with every digit kept and users' text left inert."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_CELLS_AT_A_TIME = 200_000
_FEW_ROWS = 200
_TEXT = pa.large_string()


def arrow_table(frame: pd.DataFrame) -> pa.Table:
    """NaN becomes null."""
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)


def _batches(table: pa.Table) -> Iterator[pa.RecordBatch]:
    rows = max(_CELLS_AT_A_TIME // max(table.num_columns, 1), 1)
    for start in range(0, len(table), rows):
        yield from table.slice(start, rows).combine_chunks().to_batches()


def _cells(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        instants = column.dictionary_encode()
        column = pc.strftime(instants.dictionary, "%Y-%m-%dT%H:%M:%SZ").take(instants.indices)
    values: list[Any] = (
        column.to_numpy(False).tolist() if not column.null_count else column.tolist()
    )
    return values


def _is_constant(column: pa.Array) -> bool:
    if column.null_count:
        return bool(column.null_count == len(column))
    return bool(column[0] == column[-1] and column[1:].equals(column[:-1]))


def _json_values(column: pa.Array, before: bytes) -> pa.Array:
    """Each cell as JSON, after that text. Anything but a float is encoded once for each value."""
    if pa.types.is_floating(column.type):
        numbers = np.ascontiguousarray(column.to_numpy(False), np.float64)
        listed = b"," + orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        starts = np.append(np.flatnonzero(np.frombuffer(listed, np.uint8) == ord(",")), len(listed))
        buffers = pa.py_buffer(starts), pa.py_buffer(listed.replace(b",", before))
        return pa.LargeStringArray.from_buffers(len(column), *buffers)
    coded = column.dictionary_encode(null_encoding="encode")
    distinct = [before + orjson.dumps(cell) for cell in _cells(coded.dictionary)]
    return pa.array(distinct, _TEXT).take(coded.indices)


def _json_rows(batch: pa.RecordBatch) -> bytes:
    """Objects, each after a comma. They are joined by columns, with no Python object for a cell."""
    names = batch.column_names
    if len(batch) <= _FEW_ROWS:
        rows = zip(*map(_cells, batch.columns), strict=True)
        return b"," + orjson.dumps([dict(zip(names, row, strict=True)) for row in rows])[1:-1]
    pieces, shared = [], b",{"
    for name, column in zip(names, batch.columns, strict=True):
        shared += orjson.dumps(name)
        if _is_constant(column):
            shared += b":" + orjson.dumps(_cells(column[:1])[0]) + b","
        elif pa.types.is_floating(column.type):
            pieces += [pa.scalar(shared, _TEXT), _json_values(column, b":")]
            shared = b","
        else:
            pieces.append(_json_values(column, shared + b":"))
            shared = b","
    if not pieces:
        return (shared[:-1] + b"}") * len(batch)
    ending, nothing = pa.scalar(shared[:-1] + b"}", _TEXT), pa.scalar("", _TEXT)
    _, offsets, text = pc.binary_join_element_wise(*pieces, ending, nothing).buffers()
    return bytes(text[: np.frombuffer(offsets, np.int64)[len(batch)]])


def json_parts(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    """One array of the tables' rows as objects, with null for missing values."""
    parts = (_json_rows(batch) for table in tables for batch in _batches(table))
    yield b"[" + next(parts, b",")[1:]
    yield from parts
    yield b"]"


def _csv_cell(value: Any) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def csv_parts(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    """Under the first table's header. Text that a spreadsheet would run gets an apostrophe."""
    for number, table in enumerate(tables):
        if number == 0:
            yield _csv_lines([map(_csv_cell, table.column_names)])
        for batch in _batches(table):
            columns = [
                _cells(each) if pa.types.is_floating(each.type) else map(_csv_cell, _cells(each))
                for each in batch.columns
            ]
            yield _csv_lines(zip(*columns, strict=True))
