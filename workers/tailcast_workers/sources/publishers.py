"""Each publisher's addresses."""

import datetime as dt
from dataclasses import replace
from typing import NamedTuple

import httpx

from tailcast.data.names import identifier
from tailcast.data.reading.files import Reading, read_file, read_vintage_files
from tailcast.data.reading.options import ReadOptions
from tailcast.errors import InputError
from tailcast_workers.sources import fred_api, fred_md
from tailcast_workers.sources.downloads import FetchError, download, new_client
from tailcast_workers.sources.settings import Source, source_settings

_SPF = "survey-of-professional-forecasters"


class Fetched(NamedTuple):
    """A publisher's file as it came, and as it was read."""

    filename: str
    original: bytes
    reading: Reading


def _named(client: httpx.Client, base: object, path: str) -> tuple[str, bytes]:
    return path.rpartition("/")[2], download(client, base, path)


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
            return fred_md.vintage(client, source.id)
        case "goyal_welch":
            sheet = download(client, at.goyal_welch_url, "export", {"format": "xlsx"})
            return "PredictorData.xlsx", sheet
        case "philadelphia_fed":
            path = f"real-time-data/data-files/xlsx/{source.id.lower()}.xlsx"
        case "ads":
            path = "ads/ads_index_most_current_vintage.xlsx"
        case "spf" if source.id.lower().startswith("anxious"):
            path = f"{_SPF}/anxious-index/anxious_index_chart.xlsx"
        case "spf":
            path = f"{_SPF}/data-files/files/{source.id.lower()}.xlsx"
    return _named(client, at.philadelphia_fed_url, path)


def _fred_api(client: httpx.Client, source: Source, since: dt.date | None) -> tuple[bytes, bytes]:
    if (key := source_settings().fred_api_key) is None:
        raise FetchError(
            "ALFRED serves a series' history only with a key: get a free one from FRED and set "
            "TAILCAST_FRED_API_KEY."
        )
    if source.history:
        return fred_api.vintages(client, source.id.upper(), key.get_secret_value(), since)
    return fred_api.observations(client, source.id.upper(), key.get_secret_value())


def _fetch(client: httpx.Client, source: Source, since: dt.date | None) -> Fetched:
    table = source.table or (source.id if source.publisher == "goyal_welch" else None)
    options = ReadOptions(table=table)
    has_vintages = source.publisher == "fred_md" and source.history
    # With no new month, the newest file may still have been revised.
    if has_vintages and (files := fred_md.vintages(client, since)):
        reading = read_vintage_files(files, options)
        assert reading.newest_file
        return Fetched(*reading.newest_file, reading)
    if source.publisher == "fred" and (source.history or source_settings().fred_api_key):
        original, content = _fred_api(client, source, since)
        return Fetched(f"{source.id.upper()}.jsonl", original, read_file(content, options))
    filename, original = _file(client, source)
    return Fetched(filename, original, read_file(original, options))


def fetch(source: Source, since: dt.date | None = None) -> Fetched:
    """Download and read the source's file, or raise `FetchError`.

    Of a history, the vintages before that of the day `since` may be left out.
    """
    try:
        with new_client() as client:
            filename, original, reading = _fetch(client, source, since)
    except InputError as error:
        raise FetchError(f"The publisher's file cannot be read. {error}") from None
    if source.publisher == "fred" and identifier(source.id) not in reading.dataset.frame:
        raise FetchError(f"FRED's reply does not hold the series {source.id}.")
    if not source.history:
        reading = replace(reading, dataset=replace(reading.dataset, history=()))
    return Fetched(filename, original, reading)
