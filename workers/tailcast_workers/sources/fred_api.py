"""FRED's keyed API, which serves its lists in pages and allows 120 requests a minute."""

import datetime as dt
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Generic, TypeVar

import httpx
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from tailcast.data.limits import limits
from tailcast_workers.sources.downloads import FetchError, download
from tailcast_workers.sources.settings import source_settings

_LARGEST_PAGES = {"observations": 100_000, "vintagedates": 10_000}
# ALFRED refuses a request that spans over 2,000 vintages, and can time out well before that.
_VINTAGES_A_REQUEST = 500
_SECONDS_BETWEEN_REQUESTS = 0.5
_MOST_PAGES = 50
_ALL_TIME = dt.date(1776, 7, 4), dt.date(9999, 12, 31)

_Day = Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$")]
Item = TypeVar("Item")


class _Observation(BaseModel):
    date: _Day
    value: str = Field(pattern=r"^[-+.\deE]*$")
    """A point stands for a missing value."""

    @property
    def cells(self) -> str:
        return f"{self.date},{'' if self.value == '.' else self.value}"


class _Revision(_Observation):
    realtime_start: _Day
    realtime_end: _Day


class _Page(BaseModel, Generic[Item]):
    count: int
    items: list[Item] = Field(validation_alias=AliasChoices("observations", "vintage_dates"))


class _Pace:
    def __init__(self) -> None:
        self._next = 0.0

    def wait(self) -> None:
        time.sleep(max(self._next - time.monotonic(), 0))
        self._next = time.monotonic() + _SECONDS_BETWEEN_REQUESTS


_pace = _Pace()


@dataclass
class _Series:
    """The requests for one series, with their replies as they came."""

    client: httpx.Client
    name: str
    key: str
    replies: list[bytes] = field(default_factory=list)

    def listed(self, what: str, page_type: type[_Page[Item]], **asked: object) -> list[Item]:
        query = {"series_id": self.name, "api_key": self.key, "file_type": "json"}
        query |= {name: str(value) for name, value in asked.items()}
        items: list[Item] = []
        counts: list[int] = []
        while not counts or len(items) < counts[0]:
            _pace.wait()
            paging = {"limit": _LARGEST_PAGES[what], "offset": len(items)}
            base = source_settings().fred_api_url
            self.replies.append(download(self.client, base, f"fred/series/{what}", query | paging))
            try:
                page = page_type.model_validate_json(self.replies[-1])
            except ValidationError:
                raise FetchError(f"FRED's reply is cut off, or is not a list of {what}.") from None
            counts.append(page.count)
            if page.count != counts[0] or not page.items:
                raise FetchError(f"FRED's pages stopped or changed after {len(items):,} {what}.")
            if len(counts) > _MOST_PAGES or sum(map(len, self.replies)) > limits().max_upload_bytes:
                raise FetchError("The series is too large (TAILCAST_MAX_UPLOAD_BYTES).")
            items += page.items
        return items

    def as_files(self, header: str, rows: Iterable[str]) -> tuple[bytes, bytes]:
        return b"\n".join(self.replies), "\n".join([header, *rows, ""]).encode()


def observations(client: httpx.Client, series: str, key: str) -> tuple[bytes, bytes]:
    """The replies as they came, one to a line, and the series as FRED's own CSV would hold it."""
    asking = _Series(client, series, key)
    found = asking.listed("observations", _Page[_Observation])
    return asking.as_files(f"observation_date,{series}", (each.cells for each in found))


def _rejoined(revisions: Iterable[_Revision], resumed_on: Mapping[str, str]) -> list[str]:
    """One row for a value that the requests' bounds cut, or each would repeat the whole series."""
    began: dict[tuple[str, str], str] = {}
    ended: dict[tuple[str, str], str] = {}
    for each in revisions:
        start = began.pop((each.cells, each.realtime_start), each.realtime_start)
        ended[each.cells, start] = each.realtime_end
        if following := resumed_on.get(each.realtime_end):
            began[each.cells, following] = start
    return [f"{cells},{start},{end}" for (cells, start), end in ended.items()]


def vintages(
    client: httpx.Client, series: str, key: str, since: dt.date | None
) -> tuple[bytes, bytes]:
    """Like `observations`, in ALFRED's long layout, for the vintages from that of `since` on."""
    asking = _Series(client, series, key)
    days = asking.listed("vintagedates", _Page[dt.date])
    first = max((day for day in days if since and day <= since), default=_ALL_TIME[0])
    starts = sorted(day for day in days if day >= first)[::_VINTAGES_A_REQUEST]
    ends = [*(start - dt.timedelta(days=1) for start in starts[1:]), _ALL_TIME[1]]
    found = (
        each
        for start, end in zip(starts, ends, strict=True)
        for each in asking.listed(
            "observations", _Page[_Revision], realtime_start=start, realtime_end=end
        )
    )
    resumed_on = {str(end): str(start) for end, start in zip(ends, starts[1:], strict=False)}
    rows = _rejoined(found, resumed_on)
    return asking.as_files(
        f"period_start_date,{series},realtime_start_date,realtime_end_date", rows
    )
