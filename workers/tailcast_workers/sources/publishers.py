"""Each publisher's addresses."""

from contextlib import suppress
from typing import NamedTuple

import httpx
import pandas as pd

from tailcast.data.names import identifier
from tailcast.data.reading.files import Reading, read_file
from tailcast.data.reading.tables import ReadOptions
from tailcast.errors import InputError
from tailcast_store import clock
from tailcast_workers.sources import fred_api
from tailcast_workers.sources.downloads import FetchError, NotPublishedError, download, new_client
from tailcast_workers.sources.settings import Source, source_settings

_SPF = "survey-of-professional-forecasters"
_FRED_MD_MONTHS_BACK = 4


class Fetched(NamedTuple):
    original: bytes
    reading: Reading


def _fred_md(client: httpx.Client, vintage: str) -> bytes:
    base = source_settings().fred_md_url
    if vintage in ("", "current"):
        # `current.csv` has been seen months behind the dated files, so it comes last.
        this_month = pd.Period(clock.now().date(), "M")
        names = [f"{this_month - back}-md" for back in range(_FRED_MD_MONTHS_BACK)] + ["current"]
    else:
        names = [f"{vintage}-md", vintage]
    for name in names[:-1]:
        with suppress(NotPublishedError):
            return download(client, base, f"monthly/{name}.csv")
    return download(client, base, f"monthly/{names[-1]}.csv")


def _file(client: httpx.Client, source: Source) -> bytes:
    at = source_settings()
    match source.publisher:
        case "french":
            return download(client, at.french_url, f"{source.id.removesuffix('_CSV')}_CSV.zip")
        case "fred":
            return download(client, at.fred_url, "graph/fredgraph.csv", {"id": source.id.upper()})
        case "fred_md":
            return _fred_md(client, source.id)
        case "goyal_welch":
            return download(client, at.goyal_welch_url, "export", {"format": "xlsx"})
        case "ads":
            path = "ads/ads_index_most_current_vintage.xlsx"
        case "spf" if source.id.lower().startswith("anxious"):
            path = f"{_SPF}/anxious-index/anxious_index_chart.xlsx"
        case "spf":
            path = f"{_SPF}/data-files/files/{source.id.lower()}.xlsx"
    return download(client, at.philadelphia_fed_url, path)


def fetch(source: Source) -> Fetched:
    key = source_settings().fred_api_key
    with new_client() as client:
        if source.publisher == "fred" and key:
            series = source.id.upper()
            original, content = fred_api.observations(client, series, key.get_secret_value())
        else:
            original = content = _file(client, source)
    table = source.table or (source.id if source.publisher == "goyal_welch" else None)
    try:
        reading = read_file(content, ReadOptions(table=table))
    except InputError as error:
        raise FetchError(f"The publisher's file cannot be read. {error}") from None
    if source.publisher == "fred" and identifier(source.id) not in reading.dataset.frame:
        raise FetchError(f"FRED's reply does not hold the series {source.id}.")
    return Fetched(original, reading)
