"""A script that turns the workbook on standard input into cells on standard output.

A few kilobytes of workbook can describe billions of cells, and calamine aborts the process when
it cannot allocate them. So it runs here, under a memory limit, and imports nothing heavy.
"""

import datetime as dt
import gc
import io
import marshal
import math
import os
import re
import sys
import zipfile
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

_UNWORKED = re.compile(rb'<c (?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>')
_NUMBER = re.compile(rb'<c r="([A-Z]+)\d+"(?: t="n")?(?: s="(\d+)")?(?: t="n")?><[vf]')
_NO_CELLS = re.compile(r"xl/(calcChain|media/|charts/|pivotCache/|externalLinks/)")
_STRETCH = 2**14
_BUILT_IN_PERCENT = {"9", "10"}


class _Sheet(NamedTuple):
    name: str
    is_hidden: bool
    first_row: int
    height: int
    width: int
    rows: Iterable[list[Any]]
    percent_columns: set[int] | None
    """Those whose numbers show as percentages. None where formats cannot be read."""


def _shows_percent(number_format: str) -> bool:
    """A quoted or escaped sign is only written after the number, which it does not scale."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)


def _mostly(cells: Iterable[tuple[Any, bool]]) -> set[Any]:
    """The columns in which most cells are marked."""
    votes = Counter(cells)
    return {column for column, _ in votes if votes[column, True] > votes[column, False]}


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1])) - 1


def _percent_columns(parts: dict[str, bytes]) -> dict[str, set[int]]:
    """By sheet, judged by stretches from top to bottom. Calamine gives no number formats."""
    if not re.search(rb'%|numFmtId="(9|10)"', parts.get("xl/styles.xml", b"")):
        return {}
    from xml.etree.ElementTree import fromstring

    styles = fromstring(parts["xl/styles.xml"])
    formats = _BUILT_IN_PERCENT | {
        each.get("numFmtId")
        for each in styles.iterfind("{*}numFmts/*")
        if _shows_percent(each.get("formatCode", ""))
    }
    used = enumerate(styles.iterfind("{*}cellXfs/*"))
    ids = {b"%d" % n for n, style in used if style.get("numFmtId") in formats}

    def columns(page: bytes) -> set[int]:
        starts = range(0, len(page), max(len(page) // 8, _STRETCH))
        sample = b"".join(page[at : at + _STRETCH] for at in starts) + page[-_STRETCH:]
        marked = _mostly((letters, style in ids) for letters, style in _NUMBER.findall(sample))
        return set(map(_column, marked))

    links = fromstring(parts["xl/_rels/workbook.xml.rels"])
    paths = {link.get("Id"): link.get("Target", "").rpartition("xl/")[2] for link in links}
    return {
        sheet.get("name", ""): columns(parts.get(f"xl/{paths.get(link)}", b"")) if ids else set()
        for sheet in fromstring(parts["xl/workbook.xml"]).iterfind("{*}sheets/*")
        for attribute, link in sheet.items()
        if attribute.endswith("}id")
    }


def _zipped_sheets(parts: dict[str, bytes]) -> Iterator[_Sheet]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    # Calamine refuses an archive whose headers disagree in ways that spreadsheets do not mind.
    plain = io.BytesIO()
    with zipfile.ZipFile(plain, "w") as archive:
        for path, part in parts.items():
            archive.writestr(path, part)
    plain.seek(0)
    workbook = CalamineWorkbook.from_filelike(plain)
    shown = _percent_columns(parts) if "xl/workbook.xml" in parts else None
    for about in workbook.sheets_metadata:
        sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
        if sheet.start is None:
            continue
        top, left = sheet.start
        is_hidden = about.visible != SheetVisibleEnum.Visible
        rows = (row for read in [sheet.to_python] for row in read(preserve_errors=True))
        formats = None if shown is None else {c - left for c in shown.get(about.name, ())}
        yield _Sheet(about.name, is_hidden, top + 1, sheet.height, sheet.width, rows, formats)


def _xls_sheets(content: bytes) -> Iterator[_Sheet]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=sys.stderr)
    is_percent = [
        _shows_percent(book.format_map[xf.format_key].format_str or "") for xf in book.xf_list
    ]

    for sheet in book.sheets():
        rows, marks = [], []
        for number in range(sheet.nrows):
            row, kinds = sheet.row_values(number), sheet.row_types(number)
            if xlrd.XL_CELL_DATE in kinds or xlrd.XL_CELL_ERROR in kinds:
                for column, kind in enumerate(kinds):
                    if kind == xlrd.XL_CELL_ERROR:
                        row[column] = xlrd.error_text_from_code.get(row[column], "#N/A")
                    elif kind == xlrd.XL_CELL_DATE and abs(row[column]) < 2e6:
                        row[column] = xlrd.xldate_as_datetime(row[column], book.datemode)
            if number % (sheet.nrows // 60 + 1) == 0:
                numeric = (c for c, kind in enumerate(kinds) if kind == xlrd.XL_CELL_NUMBER)
                marks += [(c, is_percent[sheet.cell_xf_index(number, c)]) for c in numeric]
            rows.append(row)
        # Cells that are only formatted can reach far below the values.
        while rows and rows[-1].count("") == sheet.ncols:
            rows.pop()
        if rows:
            shape = len(rows), sheet.ncols
            yield _Sheet(sheet.name, bool(sheet.visibility), 1, *shape, rows, _mostly(marks))


def _text(cell: Any) -> str:
    if isinstance(cell, dt.date):
        return cell.isoformat().removesuffix("T00:00:00")
    return str(getattr(cell, "value", cell)).strip()  # An error has its text as its value.


def _cells(rows: Iterable[list[Any]]) -> tuple[bytes, bytes, list[str]]:
    """Numbers row by row, and the positions and contents of other cells."""
    empty, nan = "", math.nan  # Comparing by identity is quicker, and a miss is only empty text.
    cells = [nan if cell is empty else cell for cell in chain.from_iterable(rows)]
    others = [at for at, cell in enumerate(cells) if type(cell) is not float]
    positions = [at for at in others if not isinstance(cells[at], int)]
    texts = [_text(cells[at]) for at in positions]
    for at in positions:
        cells[at] = nan
    return array("d", cells).tobytes(), array("q", positions).tobytes(), texts


def main(max_cells: int, max_memory: int) -> None:
    """Write each sheet that holds anything, visible ones first."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # A tighter limit is in force already.
            resource.setrlimit(resource.RLIMIT_AS, (max_memory, max_memory))
    gc.disable()
    content, parts = sys.stdin.buffer.read(), {}
    if content.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        parts = {
            member.filename.replace("\\", "/"): archive.open(member).read(member.file_size)
            for member in archive.infolist()
            if not _NO_CELLS.match(member.filename)
        }
    sheets, cells = [], 0
    for sheet in _zipped_sheets(parts) if parts else _xls_sheets(content):
        cells += (sheet.height - 1) * sheet.width
        if cells > max_cells:
            sys.exit("too large")
        sheets.append(tuple(sheet._replace(rows=_cells(sheet.rows))))  # type: ignore[arg-type]
    # Programs that write xlsx often save a formula without a result, which reads as empty.
    pages = (part for path, part in parts.items() if path.startswith("xl/worksheets/sheet"))
    has_unworked_formula = any(b"</f>" in page and _UNWORKED.search(page) for page in pages)
    sheets.sort(key=lambda sheet: bool(sheet[1]))
    sys.stdout.buffer.write(marshal.dumps((sheets, has_unworked_formula)))
    sys.stdout.flush()
    os._exit(0)  # Freeing every cell would only keep the caller waiting.


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
