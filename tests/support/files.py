"""Build small files in the formats that users and publishers send."""

import io
import zipfile

import openpyxl

from tailcast.data.reading.files import read_file
from tailcast.data.reading.options import ReadOptions


def read(content, **options):
    """The `Reading` of bytes, or of text saved as UTF-8."""
    return read_file(
        content.encode() if isinstance(content, str) else content, ReadOptions(**options)
    )


def workbook(**sheets):
    """An xlsx file from each sheet's name and rows."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def zipped(members):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return saved.getvalue()
