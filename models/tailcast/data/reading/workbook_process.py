"""A script that turns the workbook on standard input into cells on standard output.

A few kilobytes of workbook can describe billions of cells, and calamine aborts the process when
it cannot allocate them. So it runs here, under a memory limit, and imports nothing heavy.
"""

import datetime as dt
import io
import marshal
import math
import re
import sys
import zipfile
from array import array
from contextlib import suppress

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

_UNWORKED = re.compile(rb'<c (?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>')


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return cell.isoformat() if isinstance(cell, dt.date) else str(cell).strip()


def _cells(sheet: CalamineSheet) -> tuple[int, int, bytes, bytes, list[str]]:
    """Height, width, numbers row by row, and the positions and contents of other cells."""
    numbers, positions, texts = array("d"), array("q"), []
    rows = sheet.to_python(preserve_errors=True)
    for row in rows:
        for cell in row:
            if isinstance(cell, float | int):
                numbers.append(cell)
                continue
            if cell != "":
                positions.append(len(numbers))
                texts.append(_text(cell))
            numbers.append(math.nan)
    return len(rows), sheet.width, numbers.tobytes(), positions.tobytes(), texts


def _has_unworked_formula(content: bytes) -> bool:
    """Programs that write xlsx often save a formula without a result, which reads as empty."""
    if not content.startswith(b"PK"):
        return False
    archive = zipfile.ZipFile(io.BytesIO(content))
    pages = (archive.read(n) for n in archive.namelist() if n.startswith("xl/worksheets/sheet"))
    return any(b"</f>" in page and _UNWORKED.search(page) for page in pages)


def main(max_cells: int, max_memory: int) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # A tighter limit is in force already.
            resource.setrlimit(resource.RLIMIT_AS, (max_memory, max_memory))
    content = sys.stdin.buffer.read()
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets, cells = [], 0
    for about in sorted(
        workbook.sheets_metadata, key=lambda about: about.visible != SheetVisibleEnum.Visible
    ):
        sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
        if sheet.start is not None:
            cells += (sheet.height - 1) * sheet.width
            if cells > max_cells:
                sys.exit("too large")
            sheets.append((about.name, sheet.start[0] + 1, *_cells(sheet)))
    sys.stdout.buffer.write(marshal.dumps((sheets, _has_unworked_formula(content))))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
