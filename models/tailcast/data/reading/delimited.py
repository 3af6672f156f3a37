"""CSV and its relatives, whose lines need not all have the same number of fields."""

import csv
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tailcast.data.reading.grid import Grid, require_size, texts_of
from tailcast.errors import InputError

_SAMPLE_CHARACTERS = 4_000
_MAX_IRREGULAR_LINES = 100_000


def _delimiter(text: str) -> str:
    lines = text[:_SAMPLE_CHARACTERS].splitlines()
    whole = lines[:-1] if len(text) > _SAMPLE_CHARACTERS and len(lines) > 2 else lines
    sample = "\n".join([line for line in whole if re.search("[,;|\t]", line)][-30:])
    present = [delimiter for delimiter in ",;\t|" if delimiter in sample] or [","]
    # A comma that is not the separator is common in dates and numbers, but the reverse is not so.
    unquoted = re.sub(r'"[^"]*"', '""', sample).splitlines()
    for other in present[1:] if present[0] == "," else ():
        splits = sum(bool(re.search(rf'[{other}] ?["(-]?\d', line)) for line in unquoted)
        if splits > 0.9 * len(unquoted):
            return other
    if len(present) == 1:
        return present[0]
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=present)
    return (dialect and dialect.delimiter) or present[0]


def _count(encoded: bytes, character: str) -> int:
    """Several times quicker than `bytes.count`."""
    codes, step = np.frombuffer(encoded, np.uint8), 2**18
    blocks = (codes[start : start + step] for start in range(0, len(codes), step))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _fields(line: str, delimiter: str, number: int | None = None) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter), [])
    except csv.Error:
        raise InputError(
            f"Row {number or 'near the middle'} has a cell too long to read. Is a quote left open?"
        ) from None


def _usual_width(text: str, delimiter: str) -> int:
    """The commonest number of fields in a few lines from the middle of the text."""
    start = max(text.rfind("\n", 0, len(text) // 2), 0) if len(text) > 20_000 else 0
    widths: Counter[int] = Counter()
    for line in re.compile("[^\r\n]+").finditer(text, start):
        widths[len(_fields(line[0], delimiter))] += 1
        if widths.total() == 50 or line.end() - start > 100_000:
            break
    return max(widths, key=lambda width: (widths[width], width), default=1)


def read_delimited(name: str, text: str) -> Grid:
    """The text's cells, split by the separator that its first lines show."""
    delimiter = _delimiter(text)
    encoded = text.encode()
    lines = max(_count(encoded, "\n"), _count(encoded, "\r"))
    lines += not text.endswith(("\n", "\r"))
    require_size(_count(encoded, delimiter))
    usual = _usual_width(text, delimiter)
    require_size(lines, usual)
    irregular: dict[int, str] = {}

    def set_aside(line: Any) -> str:
        irregular[line.number - 1] = line.text
        return "skip" if len(irregular) <= _MAX_IRREGULAR_LINES else "error"

    names = [str(column) for column in range(usual)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(encoded),
            pyarrow.csv.ReadOptions(
                use_threads=False, column_names=names, block_size=len(encoded) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowException:
        raise InputError(
            "The lines of this file do not split into the same number of fields. Save it as CSV."
        ) from None
    del encoded
    height = table.num_rows + len(irregular)
    if height < lines and text.count('"') % 2:
        raise InputError(f'A quote (") is left open at or before row {height}. Close or remove it.')
    texts = pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])
    del table
    if irregular:
        others = {row: _fields(line, delimiter, row + 1) for row, line in irregular.items()}
        grid = _with_irregular_lines(name, height, usual, texts, others)
    else:
        is_padded = not text.isascii() or " " in text or (delimiter != "\t" and "\t" in text)
        grid = Grid(name, height, usual, pc.utf8_trim_whitespace(texts) if is_padded else texts)
    return replace(grid, has_semicolons=delimiter == ";")


def _with_irregular_lines(
    name: str, height: int, usual: int, regular: Any, others: dict[int, list[str]]
) -> Grid:
    width = max(usual, *map(len, others.values()))
    require_size(height, width)
    counts = np.full(height, usual)
    source = np.full((width, height), len(regular), dtype=np.int32)
    is_regular = np.ones(height, np.bool_)
    is_regular[list(others)] = False
    source[:usual, is_regular] = np.arange(len(regular), dtype=np.int32).reshape(usual, -1)
    extra = [""]
    for row, fields in others.items():
        source[: len(fields), row] = len(regular) + len(extra) + np.arange(len(fields))
        counts[row] = len(fields)
        extra += fields
    texts = pa.concat_arrays([regular, texts_of(extra)]).take(source.ravel())
    return Grid(name, height, width, pc.utf8_trim_whitespace(texts), field_counts=counts)
