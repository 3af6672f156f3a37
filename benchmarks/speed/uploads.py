import io
import tempfile
import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import xlsxwriter

from benchmarks.tools.timing import Comparison, best_time
from testbed.service import Deployment

TITLE = "Uploads"
METHOD = """\
A daily CSV of random returns with four decimals is posted to a running service on SQLite. The
time runs from the request to its 201: reading, checking, hashing and committing both the table
and the original bytes. The peer only parses the same bytes from memory. Cells include the dates.
Memory is the rise in the service's resident size during its first such upload. The largest file
needs `TAILCAST_MAX_UPLOAD_BYTES` raised. The workbooks hold monthly returns in percent cells, and
their peer is `pandas.read_excel` with calamine. Tailcast opens a workbook in a new process, whose
start is most of the time for a small one. Each time is the best of three."""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    pandas_seconds: float


def csv_file(rows: int, columns: int) -> bytes:
    values = np.random.default_rng(rows).normal(0, 0.02, (columns - 1, rows)).round(4)
    days = np.datetime64("2024-12-31") - np.arange(rows)[::-1]
    table = pa.table([days, *values], ["date", *(f"s{n}" for n in range(columns - 1))])
    saved = io.BytesIO()
    pyarrow.csv.write_csv(table, saved)
    return saved.getvalue()


def workbook(months: int, funds: int) -> bytes:
    values = np.random.default_rng(funds).normal(0.005, 0.03, (months, funds)).round(4)
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved) as book:
        sheet = book.add_worksheet()
        date, percent = (book.add_format({"num_format": f}) for f in ("yyyy-mm-dd", "0.00%"))
        sheet.write_row(0, 0, ["Date", *(f"Fund {n}" for n in range(funds))])
        sheet.write_column(1, 0, pd.date_range(end="2024-12-31", periods=months, freq="ME"), date)
        for row, returns in enumerate(values.tolist(), 1):
            sheet.write_row(row, 1, returns, percent)
    return saved.getvalue()


def _workbook_time(service: Deployment, months: int, funds: int) -> Comparison:
    content, names = workbook(months, funds), (f"book_{funds}_{n}" for n in range(3))
    return Comparison(
        f"A workbook of {funds:,} funds by {months:,} months",
        "pandas.read_excel",
        best_time(lambda: service.client.upload(next(names), content)),
        best_time(lambda: pd.read_excel(io.BytesIO(content), engine="calamine")),
    )


def _rise_in_memory(service: Deployment, content: bytes) -> float:
    process, done = psutil.Process(service.api.pid), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    (watcher := threading.Thread(target=watch)).start()
    try:
        service.client.upload("watched", content)
    finally:
        done.set()
        watcher.join()
    return (max(sizes) - sizes[0]) / 2**20


def _cost(service: Deployment, rows: int, columns: int) -> Cost:
    content = csv_file(rows, columns)
    megabytes = _rise_in_memory(service, content)
    service.client.delete("/v1/datasets/watched")
    names = (f"table_{rows}_{columns}_{n}" for n in range(3))
    seconds = best_time(lambda: service.client.upload(next(names), content))
    return Cost(seconds, megabytes, best_time(lambda: pd.read_csv(io.BytesIO(content))))


def _costs(*shapes: tuple[int, int]) -> list[Cost]:
    """Each call has a fresh service, so that its first shape meets no memory freed earlier."""
    settings = {"workers": 1, "max_upload_bytes": 2**27}
    with tempfile.TemporaryDirectory() as folder, Deployment(folder, **settings) as service:
        service.client.upload("warm", csv_file(100, 3))
        return [_cost(service, rows, columns) for rows, columns in shapes]


def measure() -> Iterator[Comparison]:
    usual, tall, wide, small = _costs((10_000, 100), (100_000, 10), (1_000, 1_000), (1_000, 10))
    (large,) = _costs((100_000, 100))
    for case, cost, target in (
        ("1 million cells, 10,000 by 100", usual, 1 / 5),
        ("1 million cells, 100,000 by 10", tall, 1 / 5),
        ("1 million cells, 1,000 by 1,000", wide, 1 / 5),
        ("10,000 cells", small, None),
        ("10 million cells", large, None),
    ):
        yield Comparison(case, "pandas.read_csv", cost.seconds, cost.pandas_seconds, target)
    tenth = "Tailcast on 1 million"
    yield Comparison("10 million cells, time", tenth, large.seconds, usual.seconds, 1 / 12)
    yield Comparison(
        "10 million cells, memory", tenth, large.megabytes, usual.megabytes, 1 / 12, unit="MB"
    )
    with tempfile.TemporaryDirectory() as folder, Deployment(folder, workers=1) as service:
        for months, funds in ((120, 5), (240, 500), (500, 2_000)):
            yield _workbook_time(service, months, funds)
