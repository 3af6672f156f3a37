"""Datasets, their vintages, and plots of expressions."""

from typing import Any

from fastapi import Request, Response

from tailcast.data.calendars import labels, periods_of
from tailcast.errors import InputError
from tailcast.presentation.charts.chart import Rows
from tailcast.presentation.charts.drawing import Axis, Plot, time_axis
from tailcast.presentation.reports.sheets import sheet
from tailcast.presentation.wording import count, number
from tailcast_app.api.dataset_replies import DatasetReply
from tailcast_app.api.series import series_rows
from tailcast_app.pages.rendering import page, page_router
from tailcast_store import datasets
from tailcast_store.database import database, newest_first
from tailcast_store.schema import Vintage
from tailcast_workers.operations.samples import load_samples

router = page_router()

_MOST_VINTAGES, _MOST_COLUMNS, _LATEST_ROWS = 50, 300, 6


def _plotted(expression: str, as_of: str = "", use_release_lags: bool = False) -> dict[str, Any]:
    context = {"expr": expression, "as_of": as_of, "use_release_lags": use_release_lags}
    if not expression.strip():
        return context | {"charts": [], "error": ""}
    try:
        frame = series_rows(expression, as_of or None, use_release_lags).to_pandas()
    except InputError as error:
        return context | {"charts": [], "error": str(error)}
    if (known := frame.dropna()).empty:
        return context | {"charts": [], "error": "The expression has no values."}
    rows = Rows("series", frame, {name: value for name, value in context.items() if value})
    plot = Plot(time_axis(rows), Axis("Value, in the data's units", hover=".6~g"))
    plot.line(rows["date"], rows["value"], width=1.3)
    values, periods = known["value"], known["period"]
    note = (
        f"{count(len(known), 'value')} from {periods.iloc[0]} to {periods.iloc[-1]}. Latest "
        f"{number(values.iloc[-1])}, mean {number(values.mean())}, range {number(values.min())} to "
        f"{number(values.max())}."
    )
    return context | {"charts": [plot.chart(rows, expression, note)], "error": ""}


@router.get("/data")
def dataset_list(request: Request) -> Response:
    """Every dataset, and the upload form."""
    with database().read() as session:
        stored = datasets.list_all(session)
        rows = [(dataset, datasets.latest_vintage(session, dataset.name)) for dataset in stored]
    return page(request, "data.html", rows=rows)


@router.get("/data/{name}")
def dataset_page(name: str, request: Request) -> Response:
    """Its latest rows, columns and vintages."""
    with database().read() as session:
        dataset = DatasetReply.of(session, datasets.get(session, name))
        vintages = newest_first(session, Vintage, _MOST_VINTAGES, dataset=name)
        latest = None
        if dataset.vintage:
            frame = datasets.load(session, dataset.vintage).frame.tail(_LATEST_ROWS)
            latest = sheet(
                frame.set_axis(labels(periods_of(frame))).reset_index(names="Period"), is_data=True
            )
    return page(
        request,
        "dataset.html",
        dataset=dataset,
        columns=dataset.columns[:_MOST_COLUMNS],
        vintages=vintages,
        latest=latest,
        **_plotted(f"{name}.{dataset.columns[0]}" if dataset.columns else ""),
    )


@router.get("/plot")
def plot_page(
    request: Request, expr: str = "", as_of: str = "", use_release_lags: bool = False
) -> Response:
    """A chart of any expression."""
    return page(request, "plot.html", **_plotted(expr, as_of, use_release_lags))


@router.post("/samples", status_code=204)
def add_samples() -> None:
    """Load the sample datasets that are missing."""
    load_samples()
