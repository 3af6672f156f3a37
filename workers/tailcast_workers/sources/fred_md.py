"""FRED-MD, whose recent vintages are files of their own and whose older ones are in zips."""

import datetime as dt
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import httpx
import pandas as pd

from tailcast.data.reading.vintage_zips import Files, VintageFile, vintage_files
from tailcast_store import clock
from tailcast_workers.sources.downloads import FetchError, NotPublishedError, download
from tailcast_workers.sources.settings import source_settings

_MONTHS_BACK = 4
_OLDEST_ZIP = "historical_fred-md.zip"
_YEARLY_ZIP, _ITS_FIRST_YEAR = "historical-vintages-of-fred-md-2015-01-to-{}-12.zip", 2015
_YEARS_BACK = 3


def _first_of(client: httpx.Client, paths: Iterable[str]) -> tuple[str, bytes]:
    *others, last = paths
    get = partial(download, client, source_settings().fred_md_url)
    for path in others:
        with suppress(NotPublishedError):
            return path.rpartition("/")[2], get(path)
    return last.rpartition("/")[2], get(last)


def _paths(month: object) -> list[str]:
    """The month's first file, its revision, and the older form of the name."""
    return [
        f"monthly/{name}.csv"
        for name in (f"{month}-md", f"{month}-md".replace("-", "-rev-", 1), month)
    ]


def vintage(client: httpx.Client, month: str) -> tuple[str, bytes]:
    """The name and content of a month's file, or of the newest. A revised one comes first."""
    if month not in ("", "current"):
        first, revised, plain = _paths(month)
        return _first_of(client, [revised, first, plain])
    this_month = pd.Period(clock.now().date(), "M")
    recent = [path for back in range(_MONTHS_BACK) for path in _paths(this_month - back)[1::-1]]
    # `current.csv` has been seen months behind the dated files, so it comes last.
    return _first_of(client, [*recent, "monthly/current.csv"])


def _zipped(client: httpx.Client, paths: Iterable[str]) -> Files:
    name, content = _first_of(client, paths)
    if not (files := vintage_files(content)):
        raise FetchError(f"{name} holds no vintages of FRED-MD.")
    return files


def vintages(client: httpx.Client, since: dt.date | None) -> Files:
    """Those after the month of `since`. The zips are fetched only for what has no file."""
    this_month = pd.Period(clock.now().date(), "M")
    years = range(this_month.year - 1, this_month.year - 1 - _YEARS_BACK, -1)
    after = pd.Period(since, "M") if since else None
    files: dict[pd.Period, VintageFile] = {}
    if after is None or after.year < _ITS_FIRST_YEAR:
        files |= _zipped(client, [_OLDEST_ZIP])
    if after is None or after < this_month - 12:
        files |= _zipped(client, map(_YEARLY_ZIP.format, years))
    files = {month: file for month, file in files.items() if after is None or month > after}
    for month in pd.period_range(max(filter(None, [after, *files])) + 1, this_month):
        with suppress(NotPublishedError):
            name, content = _first_of(client, _paths(month))
            files[month] = name, partial(bytes, content)
    return files
