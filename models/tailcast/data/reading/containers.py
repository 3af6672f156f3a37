"""Recognise a file by its first bytes, and open it as one or more grids."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath

from tailcast.data.limits import limits
from tailcast.data.reading.delimited import read_delimited
from tailcast.data.reading.grid import Grid, require_size, require_unpacked_size
from tailcast.data.reading.records import read_json, read_parquet
from tailcast.data.reading.workbooks import read_workbook
from tailcast.errors import InputError, LimitError, remedy

ZIP, _GZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"PAR1"
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xls", ".xlsx", ".parquet", ".json"}
_MAX_MEMBERS = 50
_FORMATS = "CSV, TSV, xlsx, xls, Parquet or JSON rows"
# A table has too few words to choose among code pages: with a second one, Crédit passes for
# Japanese or Cyrillic, and a column's name changes as its file grows.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NOT_UNICODE = (
    "The file is not Unicode, and was read in Windows' Western encoding. If a name looks wrong, "
    "save the file as “CSV UTF-8” or xlsx."
)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)


def maybe_mangled(message: str) -> InputError:
    """The refusal of a file that `curl -d` may have stripped of its line ends."""
    return InputError(message + remedy(" With curl, use --data-binary @FILE.", on_screen=""))


@contextmanager
def damage_explained() -> Iterator[None]:
    """Turn whatever a broken archive raises into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, ValueError):
        raise maybe_mangled("The file is damaged, cut off or encrypted. Save it again.") from None


def member_content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Asking for the declared size keeps a member that understates it from inflating further."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("The zip uses an unusual compression. Send the file inside it.")
    with damage_explained():
        return archive.open(member).read(member.file_size)


def open_grids(content: bytes, name: str = "", *, packed: bool = False) -> list[Grid]:
    """A grid for each sheet, and for each file in a zip. A `packed` file is not unpacked again."""
    with damage_explained():
        if content.startswith(ZIP):
            return _open_zip(content, packed)
        if content.startswith(_GZIP) and not packed:
            content = gzip.open(io.BytesIO(content)).read(limits().max_unpacked_bytes + 1)  # noqa: SIM115
            require_unpacked_size(len(content))
    if content.startswith(_OLD_EXCEL):
        return read_workbook(content)
    if content.startswith(_PARQUET):
        return [read_parquet(name, content)]
    text, warnings = _decode(content)
    if re.match(r"\s*<(!|\?xml|html|head|body|table|div)", text, re.IGNORECASE):
        raise InputError(f"This is a web page, not a table. Send {_FORMATS}.")
    is_json = re.match(r'\s*(\{\s*["}]|\[\s*[][{])', text)
    grid = read_json(name, text) if is_json else read_delimited(name, text)
    return [replace(grid, warnings=[*grid.warnings, *warnings])]


def _decode(content: bytes) -> tuple[str, list[str]]:
    """The text, with a warning if its letters rest on an assumed encoding."""
    import chardet

    encoding = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, compat_names=False
    )["encoding"]
    if not encoding or "\0" in (text := content.decode(encoding, "replace")):
        raise InputError(f"The file is not readable text or a known format. Send {_FORMATS}.")
    if not text or text.isspace():
        raise InputError("The file is empty.")
    return text, [_NOT_UNICODE] if encoding == "cp1252" and not text.isascii() else []


def _open_zip(content: bytes, packed: bool) -> list[Grid]:
    archive = zipfile.ZipFile(io.BytesIO(content))
    require_unpacked_size(sum(member.file_size for member in archive.infolist()))
    if {"[Content_Types].xml", "xl/workbook.xml", "content.xml"} & set(archive.namelist()):
        return read_workbook(content)
    members = [
        (member, path.stem)
        for member in archive.infolist()
        if (path := PurePosixPath(member.filename)).suffix.lower() in TABLE_SUFFIXES
        and not path.name.startswith(".")
    ]
    if packed or not members:
        raise InputError(f"The zip holds no table. Send {_FORMATS}.")
    if len(members) > _MAX_MEMBERS:
        raise LimitError(f"The zip holds more than {_MAX_MEMBERS} files. Send the one you need.")
    grids: list[Grid] = []
    for member, stem in [pair for pair in members if pair[1].lower() != "readme"] or members:
        opened = open_grids(member_content(archive, member), packed=True)
        prefix = stem if len(members) > 1 else ""
        grids += [replace(grid, name=f"{prefix} {grid.name}".strip()) for grid in opened]
        require_size(sum(grid.height * grid.width for grid in grids))
    return grids
