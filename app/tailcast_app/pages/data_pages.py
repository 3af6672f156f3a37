"""Datasets, their vintages, and plots of expressions."""

from typing import Annotated, Any

from fastapi import Path, Query, Request, Response

from tailcast.errors import InputError
from tailcast.presentation.charts.chart import Rows
from tailcast.presentation.charts.drawing import Axis, Plot, time_axis
from tailcast.presentation.charts.revisions import revisions_chart
from tailcast.presentation.wording import count, number
from tailcast_app.api.dataset_replies import DatasetReply
from tailcast_app.api.series import revision_rows, series_rows
from tailcast_app.pages.cells import cell_sheet, comparison
from tailcast_app.pages.forms.offer import Offer
from tailcast_app.pages.forms.quick_forecast import usual_name
from tailcast_app.pages.paging import Span
from tailcast_app.pages.rendering import page, page_router
from tailcast_store import datasets, saved_models, vintages
from tailcast_store.database import Session, database, newest_first
from tailcast_store.schema import Vintage
from tailcast_workers.operations.refresh import last_fetch
from tailcast_workers.operations.samples import load_samples

router = page_router()

_VINTAGES_A_PAGE, _COLUMNS_A_PAGE, _ROWS_A_PAGE, _LATEST_ROWS = 20, 25, 36, 6

Number = Annotated[int, Query(ge=1, lt=2**31)]
OptionalNumber = Annotated[int | None, Query(ge=1, lt=2**31)]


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


def _current(session: Session, vintage: Vintage, columns_page: int) -> dict[str, Any]:
    offer, before = Offer.of(session, vintage.dataset, {}), vintages.preceding(session, vintage)
    span = Span.of(columns_page, _COLUMNS_A_PAGE, len(vintage.column_names))
    return {
        "current": vintage,
        "offer": offer,
        "form": offer.form,
        "usual_name": usual_name(offer),
        "compared": before and comparison(datasets.load(session, before.id), offer.table),
        "latest": cell_sheet(offer.table.frame.iloc[-_LATEST_ROWS:, span.items], 6),
        "columns": span,
    }


def _models_of(session: Session, name: str) -> list[str]:
    return [model.name for model, uses in saved_models.list_all(session) if name in uses.datasets]


@router.get("/data/{name}")
def dataset_page(
    name: str, request: Request, columns: Number = 1, before: OptionalNumber = None
) -> Response:
    """What to do with it next, its latest change, its columns and its vintages."""
    with database().read() as session:
        stored = datasets.get(session, name)
        dataset, vintage = DatasetReply.of(session, stored), datasets.latest_vintage(session, name)
        listed = newest_first(session, Vintage, _VINTAGES_A_PAGE + 1, before, dataset=name)
        context = _current(session, vintage, columns) if vintage else {}
        context["models"] = _models_of(session, name)
    return page(
        request,
        "dataset.html",
        dataset=dataset,
        fetch=last_fetch(stored),
        vintages=listed[:_VINTAGES_A_PAGE],
        older=listed[-2].number if len(listed) > _VINTAGES_A_PAGE else None,
        before=before,
        **context,
        **_plotted(f"{name}.{dataset.columns[0]}" if dataset.columns else ""),
    )


@router.get("/data/{name}/upload")
def upload_page(name: str, request: Request) -> Response:
    """The upload form, for this dataset alone."""
    with database().read() as session:
        return page(request, "upload.html", name=datasets.get(session, name).name)


@router.get("/data/{name}/vintages/{number}")
def vintage_page(
    name: str,
    number: Annotated[int, Path(ge=1, lt=2**31)],
    request: Request,
    against: OptionalNumber = None,
    cells: Number = 1,
    rows: Number = 1,
    columns: Number = 1,
) -> Response:
    """Its data, and how they differ from another's: by default the one that it took over from."""
    with database().read() as session:
        vintage = vintages.numbered(session, name, number)
        other = vintages.preceding(session, vintage)
        if against:
            other = vintages.numbered(session, name, against)
        table, restored = datasets.load(session, vintage.id), vintage.upload.get("restored")
        row_span = Span.of(rows, _ROWS_A_PAGE, len(table.frame))
        column_span = Span.of(columns, _COLUMNS_A_PAGE, len(table.frame.columns))
        return page(
            request,
            "vintage.html",
            vintage=vintage,
            current=datasets.latest_vintage(session, name),
            total=datasets.count_vintages(session, name),
            restored=restored and session.get(Vintage, restored),
            other=other,
            compared=other and comparison(datasets.load(session, other.id), table, cells),
            data=cell_sheet(table.frame.iloc[::-1].iloc[row_span.items, column_span.items]),
            rows=row_span,
            columns=column_span,
            query=dict(request.query_params),
        )


@router.get("/plot")
def plot_page(
    request: Request, expr: str = "", as_of: str = "", use_release_lags: bool = False
) -> Response:
    """A chart of any expression."""
    return page(request, "plot.html", **_plotted(expr, as_of, use_release_lags))


@router.get("/plot/revisions")
def revisions_page(request: Request, expr: str) -> Response:
    """An expression's first releases beside its latest values."""
    context = _plotted(expr)
    if context["charts"]:
        rows = Rows("series/revisions", revision_rows(expr), {"expr": expr})
        context["charts"] = [revisions_chart(rows, f"Revisions of {expr}")]
    return page(request, "plot.html", **context)


@router.post("/samples", status_code=204)
def add_samples() -> None:
    """Load the sample datasets that are missing."""
    load_samples()
