"""FRED's keyed API, which serves observations in pages and allows 120 requests a minute."""

import time

import httpx
from pydantic import BaseModel, Field, ValidationError

from tailcast.data.limits import limits
from tailcast_workers.sources.downloads import FetchError, download
from tailcast_workers.sources.settings import source_settings

_LARGEST_PAGE = 100_000
_SECONDS_BETWEEN_REQUESTS = 0.5
_MOST_PAGES = 50


class _Observation(BaseModel):
    date: str = Field(pattern=r"^\d{4}-\d\d-\d\d$")
    value: str = Field(pattern=r"^[-+.\deE]*$")
    """A point stands for a missing value."""


class _Page(BaseModel):
    count: int
    observations: list[_Observation]


class _Pace:
    def __init__(self) -> None:
        self._next = 0.0

    def wait(self) -> None:
        time.sleep(max(self._next - time.monotonic(), 0))
        self._next = time.monotonic() + _SECONDS_BETWEEN_REQUESTS


_pace = _Pace()


def observations(client: httpx.Client, series: str, key: str) -> tuple[bytes, bytes]:
    """The replies as they came, one to a line, and the series as FRED's own CSV would hold it."""
    query = {"series_id": series, "api_key": key, "file_type": "json"}
    replies: list[bytes] = []
    rows: list[str] = []
    counts: set[int] = set()
    while not counts or len(rows) < max(counts):
        _pace.wait()
        paging = {"limit": _LARGEST_PAGE, "offset": len(rows)}
        base = source_settings().fred_api_url
        replies.append(download(client, base, "fred/series/observations", {**query, **paging}))
        try:
            page = _Page.model_validate_json(replies[-1])
        except ValidationError:
            raise FetchError("FRED's reply is cut off, or is not a list of observations.") from None
        counts.add(page.count)
        if len(counts) > 1 or not page.observations:
            raise FetchError(f"FRED's pages stopped or changed after {len(rows):,} observations.")
        if len(replies) > _MOST_PAGES or sum(map(len, replies)) > limits().max_upload_bytes:
            raise FetchError("The series is too large (TAILCAST_MAX_UPLOAD_BYTES).")
        rows += (f"{o.date},{'' if o.value == '.' else o.value}" for o in page.observations)
    return b"\n".join(replies), "\n".join([f"observation_date,{series}", *rows, ""]).encode()
