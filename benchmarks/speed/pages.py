"""The page of a large book beside a small one's."""

import tempfile
from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks.speed.book import simulated_funds
from benchmarks.tools.timing import Comparison, best_time
from testbed.service import Client, Deployment

TITLE = "A book's page"
METHOD = """
The dashboard's page of a saved `outlook` model with every default, through HTTP on SQLite. The
first view after a month-end reads every series' leading figure, and the rest for the 40 that it
lists. It is the median of five month-ends. Later views, here in another order, sort what was read.
"""

MONTH_ENDS = 5


def view(client: Client, name: str, query: str = "") -> None:
    client.get(f"/models/{name}{query}").raise_for_status()


def page_seconds(client: Client, count: int) -> tuple[float, float]:
    """Of the first view after a month-end, and of a later one."""
    name, funds, firsts = f"book_{count}", simulated_funds(count), []
    client.upload(name, funds.iloc[:-MONTH_ENDS])
    client.save_model(name, {"targets": f"{name}.*"}, "outlook", schedule=None)
    view(client, name)
    for month in funds.index[-MONTH_ENDS:]:
        client.upload(name, funds.loc[[month]], mode="append", confirm="true")
        client.settle(name)
        firsts.append(best_time(partial(view, client, name), 1))
    return median(firsts), best_time(partial(view, client, name, "?sort=change"), 20)


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder, Deployment(folder, workers=1) as service:
        small, large = (page_seconds(service.client, count) for count in (5, 500))
    yield Comparison("A view of 500 series", "5 series", large[1], small[1], 1 / 3)
    yield Comparison("The first after a month-end", "5 series", large[0], small[0], 1 / 3)
