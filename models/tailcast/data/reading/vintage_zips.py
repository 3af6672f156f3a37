"""Zips of FRED-MD or FRED-QD, with a file for each month's vintage."""

import datetime as dt
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import PurePosixPath

import pandas as pd

from tailcast.data.archives import Archive, with_history
from tailcast.data.calendars import label
from tailcast.data.dataset import Dataset, start_of
from tailcast.data.limits import limits
from tailcast.data.names import listing
from tailcast.data.reading.containers import TABLE_SUFFIXES, ZIP, damage_explained, member_content
from tailcast.data.reading.grid import quoted, require_unpacked_size
from tailcast.errors import InputError, LimitError

_MEMBER = re.compile(
    r"(?:fred.?[mq]d.?)?((?:19|20)\d\d)(-rev-|[-m])(0?[1-9]|1[0-2])(?:-[mq]d)?\.csv", re.IGNORECASE
)
# Only one file is unpacked at a time, and FRED-MD's older zip holds 185 of about a megabyte each.
_TIMES_THE_LIMIT = 4

VintageFile = tuple[str, Callable[[], bytes]]
"""Its name, and how to get its content."""
Files = Mapping[pd.Period, VintageFile]


def vintage_files(content: bytes) -> Files:
    """None unless it is such a zip. A revised file came at no known time, so the first counts."""
    if not content.startswith(ZIP):
        return {}
    with damage_explained():
        archive = zipfile.ZipFile(io.BytesIO(content))
        sizes = [member.file_size for member in archive.infolist()]
        require_unpacked_size(max(sizes, default=0))
        members: dict[pd.Period, zipfile.ZipInfo] = {}
        for member in sorted(archive.infolist(), key=lambda member: "-rev-" in member.filename):
            if found := _MEMBER.fullmatch(PurePosixPath(member.filename).name):
                members.setdefault(pd.Period(f"{found[1]}-{int(found[3]):02}", "M"), member)
        if not members or b"sasdate" not in member_content(archive, members[max(members)])[:20]:
            return {}
    if sum(sizes) > _TIMES_THE_LIMIT * limits().max_unpacked_bytes:
        raise LimitError(
            f"The vintages unpack to {sum(sizes):,} bytes; the limit is {_TIMES_THE_LIMIT} times "
            f"{limits().max_unpacked_bytes:,} (TAILCAST_MAX_UNPACKED_BYTES). Send them in "
            "several zips."
        )
    return {
        month: (PurePosixPath(member.filename).name, partial(member_content, archive, member))
        for month, member in members.items()
    }


def unread_warnings(content: bytes, files: Files) -> Iterator[str]:
    """Name the zip's tables that are not among its `files`."""
    paths = map(PurePosixPath, zipfile.ZipFile(io.BytesIO(content)).namelist())
    tables = (p.name for p in paths if p.suffix.lower() in TABLE_SUFFIXES and p.name[0] != ".")
    if unread := Counter(tables) - Counter(name for name, _ in files.values()):
        yield (
            f"These files were not read: {listing(map(quoted, unread), 5)}. Each month's vintage "
            "is one file, named like 2019-01.csv."
        )


def from_vintage_files(files: Files, read: Callable[[bytes], Dataset]) -> Dataset:
    """Each vintage is dated the last day of its month, which is when it is put together."""
    if len(files) > limits().max_vintages:
        raise LimitError(
            f"The zip holds {len(files):,} vintages; the limit is {limits().max_vintages:,} "
            "(TAILCAST_MAX_VINTAGES). Send them in several zips."
        )

    def newest_first() -> Iterator[tuple[dt.datetime, Dataset]]:
        for month in sorted(files, reverse=True):
            (name, content), day = files[month], month.end_time.date()
            try:
                table = read(content())
                if (last := table.frame.index[-1]).start_time.date() > day:
                    raise InputError(
                        f"It runs to {label(last)}, so it cannot be the vintage of {month}. "
                        "Correct its name."
                    )
                yield start_of(day), replace(table, as_of=day)
            except InputError as error:
                raise type(error)(f"In {quoted(name)}: {error}") from None

    tables = newest_first()
    newest = next(tables)
    return with_history(Archive.of(newest[1], chain([newest], tables)).releases())
