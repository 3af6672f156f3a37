"""A server on loopback that stands in for every publisher, and files laid out like theirs.

    with Publishers() as publishers, Deployment(folder, **publishers.settings) as service:
        publishers.fred("BAA", series)
        publishers.french("F-F_Research_Data_Factors", frame)

Series and frames are on a `PeriodIndex`. Each method also takes a file's bytes.
"""

import json
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import pandas as pd

from testbed.cases.vintages import fred_md_csv, real_time_periods
from testbed.reference_data import FOLDER, reference_file
from tests.support.files import workbook, zipped

FRED_KEY = "0123456789abcdef0123456789abcdef"
FRED_API = "/fred-api/fred/series/observations"
FRED_VINTAGE_DATES = "/fred-api/fred/series/vintagedates"
_SPF = "/philadelphia/survey-of-professional-forecasters"


def fred_csv(series_id, series):
    dates = series.index.start_time.strftime("%Y-%m-%d")
    return (
        series.set_axis(dates).to_csv(index_label="observation_date", header=[series_id]).encode()
    )


def french_zip(name, tables):
    """`tables` is a frame, or frames by title."""
    text = "Made-up numbers, laid out as in the data library.\n\n"
    text += "Missing data are indicated by -99.99 or -999.\n"
    for title, frame in ({"": tables} if isinstance(tables, pd.DataFrame) else tables).items():
        dates = frame.index.strftime("%Y%m%d" if frame.index.freqstr == "D" else "%Y%m")
        text += f"\n\n  {title}\n" if title else "\n"
        text += frame.fillna(-99.99).set_axis(dates).to_csv(index_label="", float_format="%8.2f")
    return zipped({f"{name}.csv": f"{text}\nCopyright 2025 Nobody\n".replace("\n", "\r\n")})


def philadelphia_xlsx(name, vintages):
    """`vintages` are quarterly series, by the day of their quarterly vintage."""
    columns = {pd.Period(day, "Q").strftime(f"{name}%yQ%q"): own for day, own in vintages.items()}
    table = pd.DataFrame(columns).astype(object).fillna("#N/A")
    rows = [[quarter.strftime("%Y:Q%q"), *row] for quarter, row in table.iterrows()]
    return workbook(Sheet1=[["DATE", *table.columns], *rows])


def ads_xlsx(series):
    rows = [[day.strftime("%Y:%m:%d"), value, 0] for day, value in series.items()]
    return workbook(Sheet1=[[None, "ADS_Index", "RECBARS"], *rows])


def spf_xlsx(frame):
    rows = [[q.year, q.quarter, *row] for q, row in frame.astype(object).fillna("#N/A").iterrows()]
    return workbook(Mean_Level=[["YEAR", "QUARTER", *frame.columns], *rows])


def goyal_welch_xlsx(frame):
    rows = [[100 * month.year + month.month, *row] for month, row in frame.iterrows()]
    notes = [["#", "Name", "SampleBeg"], [1, "price", 187101], [2, "d12", 187101]]
    return workbook(ReadMe=notes, Monthly=[["yyyymm", *frame.columns], *rows])


class Reply(NamedTuple):
    body: bytes = b""
    status: int = 200
    headers: tuple = ()
    length: int | str | None = "true"
    """The Content-Length to claim; None sends none and just closes."""
    delay: float = 0


def _bad(fault):
    error = {"error_code": 400, "error_message": f"Bad Request.  {fault}"}
    return Reply(json.dumps(error).encode(), 400)


class Request(NamedTuple):
    path: str
    query: dict
    headers: dict
    at: float


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        request = Request(address.path, query, dict(self.headers), time.monotonic())
        reply = self.server.publishers.answer(request)
        time.sleep(reply.delay)
        try:
            self.send_response(reply.status)
            if reply.length is not None:
                length = len(reply.body) if reply.length == "true" else reply.length
                self.send_header("Content-Length", str(length))
            for header in reply.headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.body)
        except ConnectionError:
            pass  # The client gave up, as some tests mean it to.

    def log_message(self, *_):
        pass


class Publishers:
    def __init__(self):
        self.files, self.requests = {}, []
        self.page_size, self.most_vintages, self._histories = 100_000, 2_000, {}
        self._upcoming = defaultdict(list)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.publishers = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    @property
    def settings(self):
        """Every publisher's address, so that no default one is ever called."""
        return {
            "french_url": f"{self.url}/french",
            "fred_url": f"{self.url}/fred",
            "fred_api_url": f"{self.url}/fred-api",
            "fred_md_url": f"{self.url}/fred-md",
            "goyal_welch_url": f"{self.url}/goyal-welch",
            "philadelphia_fed_url": f"{self.url}/philadelphia",
            "fetch_pause_seconds": 0.01,
        }

    def _put(self, path, data, build):
        self.files[path] = data if isinstance(data, bytes) else build(data)
        return path

    def fred(self, series_id, series):
        """Serve a series as CSV and through the API. Like the others, it returns the path."""
        path = f"/fred/graph/fredgraph.csv?id={series_id}"
        return self._put(path, series, lambda data: fred_csv(series_id, data))

    def alfred(self, series_id, vintages):
        """Serve series, by the day of their vintage, through the API."""
        self.fred(series_id, vintages[max(vintages)])
        self._histories[series_id] = sorted(vintages), real_time_periods(vintages)

    def real_time(self, name, vintages):
        path = f"/philadelphia/real-time-data/data-files/xlsx/{name.lower()}qvqd.xlsx"
        return self._put(path, vintages, lambda data: philadelphia_xlsx(name, data))

    def french(self, name, tables):
        return self._put(f"/french/{name}_CSV.zip", tables, lambda data: french_zip(name, data))

    def fred_md(self, frame, codes=(), file="current"):
        return self._put(f"/fred-md/monthly/{file}.csv", frame, lambda d: fred_md_csv(d, codes))

    def goyal_welch(self, frame):
        return self._put("/goyal-welch/export", frame, goyal_welch_xlsx)

    def ads(self, series):
        return self._put("/philadelphia/ads/ads_index_most_current_vintage.xlsx", series, ads_xlsx)

    def spf(self, frame, name="Mean_RECESS_Level"):
        return self._put(f"{_SPF}/data-files/files/{name.lower()}.xlsx", frame, spf_xlsx)

    def serve_reference_files(self):
        """Put the publishers' real files at their paths. A test skips where they are absent."""

        def content(name):
            return reference_file(name).read_bytes()

        self.goyal_welch(content("goyal_welch_Data2024.xlsx"))
        self.fred_md(content("fredmd_2026-01.csv"))
        self.ads(content("philfed_ADS_2026-04.xlsx"))
        self.spf(content("philfed_spf_Mean_RECESS_Level_2022Q2.xlsx"))
        self.real_time("ROUTPUT", content("philfed_ROUTPUTQvQd.xlsx"))
        anxious = content("philfed_spf_anxious_index_chart_2022Q1.xlsx")
        self.files[f"{_SPF}/anxious-index/anxious_index_chart.xlsx"] = anxious
        for path in FOLDER.glob("french_*_CSV.zip"):
            self.french(path.stem.removeprefix("french_").removesuffix("_CSV"), path.read_bytes())
        # In reverse order, a series' plain file comes after its older variants and replaces them.
        for path in sorted(FOLDER.glob("fred_*.csv"), reverse=True):
            self.fred(path.stem.split("_")[1], path.read_bytes())

    def next_replies(self, path, *replies):
        """Answer the next requests for `path` with these, before going back to the file."""
        self._upcoming[path] = list(replies)

    def answer(self, request):
        self.requests.append(request)
        path = request.path + (f"?id={request.query['id']}" if "id" in request.query else "")
        if self._upcoming[path]:
            return self._upcoming[path].pop(0)
        if path == FRED_VINTAGE_DATES or "realtime_start" in request.query:
            return self._history(request.query)
        if path == FRED_API:
            return self._observations(request.query)
        return Reply(self.files[path]) if path in self.files else Reply(b"<html>No</html>", 404)

    def _page(self, query, name, items):
        offset, limit = int(query["offset"]), min(int(query["limit"]), self.page_size)
        page = {"count": len(items), "offset": offset, "limit": limit, name: items[offset:][:limit]}
        return Reply(json.dumps(page).encode())

    def _observations(self, query):
        content = self.files.get(f"/fred/graph/fredgraph.csv?id={query['series_id']}")
        if query.get("api_key") != FRED_KEY or content is None:
            return _bad("The series does not exist." if content is None else "The key is unknown.")
        rows = [line.split(",") for line in content.decode().splitlines()[1:]]
        return self._page(query, "observations", [{"date": d, "value": v or "."} for d, v in rows])

    def _history(self, query):
        """Like ALFRED, it cuts each real-time period at the request's bounds."""
        if query["series_id"] not in self._histories:
            return _bad("The series does not exist in ALFRED but may exist in FRED.")
        days, rows = self._histories[query["series_id"]]
        if "realtime_start" not in query:
            return self._page(query, "vintage_dates", days)
        first, last = query["realtime_start"], query["realtime_end"]
        if sum(first <= day <= last for day in days) > self.most_vintages:
            return _bad("This exceeds the maximum number of vintage dates allowed.")
        found = [
            {"date": date, "value": repr(value)}
            | {"realtime_start": max(start, first), "realtime_end": min(end, last)}
            for date, value, start, end in rows
            if start <= last and end >= first
        ]
        return self._page(query, "observations", found)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
