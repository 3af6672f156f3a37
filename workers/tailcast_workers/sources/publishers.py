"""Each publisher's addresses."""

from contextlib import suppress
from typing import NamedTuple

import httpx
import pandas as pd

from tailcast.data.names import identifier
from tailcast.data.reading.files import Reading, read_file
from tailcast.data.reading.options import ReadOptions
from tailcast.errors import InputError
from tailcast_store import clock
from tailcast_workers.sources import fred_api
from tailcast_workers.sources.downloads import FetchError, NotPublishedError, download, new_client
from tailcast_workers.sources.settings import Source, source_settings

_SPF = "survey-of-professional-forecasters"
_FRED_MD_MONTHS_BACK = 4


class Fetched(NamedTuple):
    """A publisher's file as it came, and as it was read."""

    filename: str
    original: bytes
    reading: Reading


def _named(client: httpx.Client, base: object, path: str) -> tuple[str, bytes]:
    return path.rpartition("/")[2], download(client, base, path)


def _fred_md(client: httpx.Client, vintage: str) -> tuple[str, bytes]:
    base, this_month = source_settings().fred_md_url, pd.Period(clock.now().date(), "M")
    is_newest = vintage in ("", "current")
    recent = [str(this_month - back) for back in range(_FRED_MD_MONTHS_BACK)]
    # A revised file is named like 2026-rev-08-md, and supersedes the month's first.
    names = [
        f"{name}-md"
        for month in (recent if is_newest else [vintage])
        for name in (month.replace("-", "-rev-"), month)
    ]
    for name in names:
        with suppress(NotPublishedError):
            return _named(client, base, f"monthly/{name}.csv")
    # `current.csv` has been seen months behind the dated files, so it comes last.
    return _named(client, base, f"monthly/{'current' if is_newest else vintage}.csv")


def _fred(client: httpx.Client, series: str) -> bytes:
    try:
        return download(client, source_settings().fred_url, "graph/fredgraph.csv", {"id": series})
    except FetchError as error:
        raise FetchError(
            f"{error} FRED may refuse or ignore requests without a key: get a free one from FRED "
            "and set TAILCAST_FRED_API_KEY."
        ) from None


def _file(client: httpx.Client, source: Source) -> tuple[str, bytes]:
    at = source_settings()
    match source.publisher:
        case "french":
            return _named(client, at.french_url, f"{source.id.removesuffix('_CSV')}_CSV.zip")
        case "fred":
            return f"{source.id.upper()}.csv", _fred(client, source.id.upper())
        case "fred_md":
            return _fred_md(client, source.id)
        case "goyal_welch":
            sheet = download(client, at.goyal_welch_url, "export", {"format": "xlsx"})
            return "PredictorData.xlsx", sheet
        case "ads":
            path = "ads/ads_index_most_current_vintage.xlsx"
        case "spf" if source.id.lower().startswith("anxious"):
            path = f"{_SPF}/anxious-index/anxious_index_chart.xlsx"
        case "spf":
            path = f"{_SPF}/data-files/files/{source.id.lower()}.xlsx"
    return _named(client, at.philadelphia_fed_url, path)


def fetch(source: Source) -> Fetched:
    """Download and read the source's file, or raise `FetchError`."""
    key = source_settings().fred_api_key
    with new_client() as client:
        if source.publisher == "fred" and key:
            series = source.id.upper()
            filename = f"{series}.jsonl"
            original, content = fred_api.observations(client, series, key.get_secret_value())
        else:
            filename, original = _file(client, source)
            content = original
    table = source.table or (source.id if source.publisher == "goyal_welch" else None)
    try:
        reading = read_file(content, ReadOptions(table=table))
    except InputError as error:
        raise FetchError(f"The publisher's file cannot be read. {error}") from None
    if source.publisher == "fred" and identifier(source.id) not in reading.dataset.frame:
        raise FetchError(f"FRED's reply does not hold the series {source.id}.")
    return Fetched(filename, original, reading)
