"""Tables that arrive with names and types: DataFrames, Parquet and JSON."""

import datetime as dt
import json
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tailcast.data.calendars import PANDAS_CODES, labels
from tailcast.data.reading.grid import Grid, Texts, require_size, require_unpacked_size, texts_of
from tailcast.data.reading.midnights import local_days
from tailcast.errors import InputError


def _texts(column: pd.Series) -> Texts:
    if isinstance(column.dtype, pd.PeriodDtype) and column.notna().all():
        periods = pd.PeriodIndex(column)
        if periods.freqstr in PANDAS_CODES.values():
            return texts_of(labels(periods))
        column = column.dt.end_time
    if column.dtype.kind == "M":
        times = pd.DatetimeIndex(column)
        days = times.tz_localize(None).to_numpy().astype("datetime64[D]")
        if str(times.tz).upper() in ("UTC", "ETC/UTC", "GMT") and (known := times.notna()).any():
            seconds = times[known].tz_localize(None).to_numpy().astype("M8[s]").astype(np.int64)
            days[known] = local_days(seconds).astype("datetime64[D]")
        return pa.array(days).cast(pa.string()).fill_null("")
    if isinstance(column.dtype, pd.StringDtype):
        return pa.chunked_array([pa.array(column, pa.string())]).combine_chunks().fill_null("")
    return texts_of([_text(cell) for cell in column.astype(object).where(column.notna(), "")])


def _text(cell: object) -> str:
    if isinstance(cell, dt.date):
        return cell.isoformat()
    if isinstance(cell, list | dict):
        return "[nested]"
    return "" if _is_number(cell) else str(cell).encode(errors="replace").decode()


def _heading(label: object) -> str:
    return _text(" ".join(map(str, label if isinstance(label, tuple) else (label,))))


def _is_number(cell: object) -> bool:
    return isinstance(cell, (float, int, Decimal, Real))


def frame_grid(name: str, frame: pd.DataFrame) -> Grid:
    """The frame under a row of headings. An integer index is left out unless like 198710."""
    index = frame.index
    if index.names != [None] or index.dtype.kind != "i" or index.min() > 160_000:
        frame = frame.reset_index(allow_duplicates=True)
    height, width = len(frame) + 1, frame.shape[1]
    require_size(height, width)
    is_numeric = np.array([dtype.kind in "fiub" for dtype in frame.dtypes], np.bool_)
    numbers = np.full((width, height), np.nan)
    numbers[is_numeric, 1:] = frame.iloc[:, is_numeric].to_numpy(np.float64, na_value=np.nan).T
    columns = [pa.repeat("", len(frame))] * width
    for position in np.flatnonzero(~is_numeric).tolist():
        column = frame.iloc[:, position]
        if column.dtype == object:
            numbers[position, 1:] = [cell if _is_number(cell) else np.nan for cell in column]
        columns[position] = pc.utf8_trim_whitespace(_texts(column))
    headings = pc.utf8_trim_whitespace(texts_of([*map(_heading, frame.columns.tolist())]))
    parts = [part for at in range(width) for part in (headings.slice(at, 1), columns[at])]
    texts = pa.concat_arrays([texts_of([]), *parts])
    date_column = 0 if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) else None
    return Grid(name, height, width, texts, numbers.ravel(), first_row=0, date_column=date_column)


def read_parquet(name: str, content: bytes) -> Grid:
    """A flat Parquet file, checked against the limits before it is unpacked."""
    import pyarrow.parquet as pq

    try:
        about = pq.read_metadata(pa.BufferReader(content))
        groups = [about.row_group(group) for group in range(about.num_row_groups)]
        require_size(max(about.num_rows, sum(g.num_rows for g in groups)), about.num_columns)
        require_unpacked_size(sum(group.total_byte_size for group in groups))
        schema = about.schema.to_arrow_schema()
        if nested := [field.name for field in schema if pa.types.is_nested(field.type)]:
            raise InputError(f"The column {nested[0]!r} is nested. Give each series a column.")
        # One long string that every row repeats is small until it is written out.
        packed = pq.ParquetFile(pa.BufferReader(content), read_dictionary=schema.names).read()
        require_unpacked_size(sum(map(_written_size, packed.columns)))
        del packed
        frame = pq.ParquetFile(pa.BufferReader(content)).read().to_pandas()
        return frame_grid(name, frame)
    except InputError:
        raise
    except Exception:  # Damaged metadata surfaces as almost any error of pyarrow or pandas.
        raise InputError("The Parquet file is damaged or cut off. Write it again.") from None


def _written_size(column: Any) -> int:
    return sum(
        pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
        for chunk in column.chunks
        if pa.types.is_dictionary(chunk.type)
    )


def _rows(document: Any) -> Any:
    """The list of rows in a document, also as pandas and the FRED API wrap it."""
    if not isinstance(document, dict):
        return document
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        if "index" not in document:
            return [document["columns"], *document["data"]]
        dated = zip(document["index"], document["data"], strict=True)
        return [["index", *document["columns"]], *([day, *row] for day, row in dated)]
    if document and all(isinstance(value, dict) for value in document.values()):
        require_size(len({key for inner in document.values() for key in inner}), len(document))
        frame = pd.DataFrame(document, dtype=object)
        frame = frame.T if all(key[:4].lstrip("-").isdigit() for key in document) else frame
        rows = frame.reset_index(allow_duplicates=True).to_numpy().tolist()
        return [["index", *frame.columns], *rows]
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(lists) == 1:
        return lists[0]
    if lists and len(lists) == len(document):
        return [list(document), *map(list, zip(*lists, strict=True))]
    return [document]


def read_json(name: str, text: str) -> Grid:
    """Rows as a list or one to a line, or a table in any of pandas' layouts."""
    require_size(text.count(",") + text.count("\n") // 2)
    require_size(text.count("[") + text.count("{"))
    shape = InputError('JSON must be a list of rows, such as [{"date": "2024-01", "x": 1.5}].')
    try:
        try:
            rows = _rows(json.loads(text))
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            rows = [json.loads(line) for line in text.splitlines() if line.strip()]
        if all(isinstance(row, dict) for row in rows):
            require_size(len(rows), len({key for row in rows for key in row}))
            return frame_grid(name, pd.DataFrame(rows, dtype=object).infer_objects())
        if not all(isinstance(row, list) and len(row) == len(rows[0]) for row in rows):
            raise shape
        return frame_grid(name, pd.DataFrame(rows[1:], columns=[*map(str, rows[0])], dtype=object))
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"The JSON is not valid: {error}.") from None
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise shape from None
