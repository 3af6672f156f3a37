"""Upload, describe, fetch and delete datasets."""

from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from tailcast.core.specs import Fields
from tailcast.data.reading.values import DecimalMark
from tailcast.errors import InputError
from tailcast_app.api.dataset_replies import DatasetReply, UploadReply, VintageReply
from tailcast_app.api.dependencies import PathName, Service
from tailcast_app.api.jobs import JobReply, accepted
from tailcast_app.api.moments import parse_moment
from tailcast_app.api.paging import Page
from tailcast_store import datasets
from tailcast_store.database import database
from tailcast_store.schema import Vintage
from tailcast_store.settings import settings
from tailcast_workers.operations.dataset_admin import DatasetDefinition, define_dataset
from tailcast_workers.operations.refresh import submit_refresh
from tailcast_workers.operations.restore import restore_vintage
from tailcast_workers.operations.uploads import Mode, UploadOptions, store_upload

router = APIRouter(prefix="/v1/datasets", tags=["data"])

# Reading takes several times a file's size in memory, so further uploads wait their turn.
_READERS = CapacityLimiter(4)
_BYTES = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _BYTES}, "required": ["file"]}
_FILE_BODY: dict[str, Any] = {
    "required": True,
    "description": "CSV, TSV, xlsx, xls, Parquet or JSON rows, zipped or not.",
    "content": {
        "multipart/form-data": {"schema": _FORM},
        "application/octet-stream": {"schema": _BYTES},
    },
}


class UploadQuery(Fields):
    mode: Mode = "replace"
    """`append` adds rows and overwrites the cells it has values for."""
    table: str | None = Field(None, max_length=200)
    """A sheet or block, by enough words of its name. By default the first."""
    date_format: str | None = Field(None, max_length=60)
    """For dates that could be read two ways, such as `%d/%m/%Y`."""
    decimal: DecimalMark | None = None
    """For numbers that could be read two ways, such as 1,234."""
    published_at: str | None = None
    """When these data became public, for `as_of`. By default now."""
    complete_through: str | None = None
    """Daily data lack no row up to this day, so a month that ends on a holiday is finished."""
    dry_run: bool = False
    confirm: bool = False
    """Store data that were held back as a suspected change of units."""

    def options(self) -> UploadOptions:
        fields = self.model_dump()
        if self.published_at is not None:
            fields["published_at"] = parse_moment("published_at", self.published_at, "start")
        if self.complete_through is not None:
            through = parse_moment("complete_through", self.complete_through, "end")
            fields["complete_through"] = through.date()
        return UploadOptions(**fields)


async def _file(request: Request) -> bytes:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await request.body()
    async with request.form(max_files=1, max_part_size=settings().max_upload_bytes) as form:
        if [field for field, _ in form.multi_items()] != ["file"]:
            raise InputError("Send one form field, named file. Options go in the query.")
        file = form["file"]
        return file.encode() if isinstance(file, str) else await file.read()


@router.post(
    "/{name}/vintages",
    status_code=201,
    responses={200: {"model": UploadReply, "description": "Nothing changed, or a dry run."}},
    openapi_extra={"requestBody": _FILE_BODY},
    max_body_size=settings().max_upload_bytes,
)
async def upload_vintage(
    name: PathName,
    query: Annotated[UploadQuery, Query()],
    request: Request,
    response: Response,
    service: Service,
) -> UploadReply:
    """Store a file, as its publisher or a spreadsheet saved it, as the dataset's next vintage."""
    options, content = query.options(), await _file(request)
    reply = await to_thread.run_sync(
        lambda: UploadReply.of(store_upload(name, content, options)), limiter=_READERS
    )
    if reply.stored:
        service.work_arrived()
    else:
        response.status_code = 200
    return reply


@router.get("")
def list_datasets() -> list[DatasetReply]:
    with database().read() as session:
        return [DatasetReply.of(session, dataset) for dataset in datasets.list_all(session)]


@router.get("/{name}")
def get_dataset(name: PathName) -> DatasetReply:
    with database().read() as session:
        return DatasetReply.of(session, datasets.get(session, name))


@router.put("/{name}")
def put_dataset(name: PathName, definition: DatasetDefinition, service: Service) -> DatasetReply:
    """Set the description, source or release lags, creating the dataset if need be."""
    define_dataset(name, definition)
    service.work_arrived()
    return get_dataset(name)


@router.get("/{name}/vintages")
def list_vintages(name: PathName, page: Page) -> list[VintageReply]:
    with database().read() as session:
        datasets.get(session, name)
    vintages = page.fetch(Vintage, {"dataset": name})
    return [VintageReply.of(vintage) for vintage in vintages]


@router.get(
    "/{name}/vintages/{vintage}/original",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {"schema": _BYTES}}}},
)
def get_original(name: PathName, vintage: str) -> Response:
    """The bytes that were uploaded or fetched."""
    with database().read() as session:
        content = datasets.original(session, name, vintage)
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")


@router.post(
    "/{name}/vintages/{vintage}/restore",
    status_code=201,
    responses={200: {"model": VintageReply, "description": "Its data are current already."}},
)
def restore(name: PathName, vintage: str, response: Response, service: Service) -> VintageReply:
    """Make that vintage's data current again, as a new vintage, and rerun the models on it."""
    current, is_new = restore_vintage(name, vintage)
    service.work_arrived()
    response.status_code = 201 if is_new else 200
    return VintageReply.of(current)


@router.post("/{name}/refresh", status_code=202)
def refresh_dataset(
    name: PathName, response: Response, service: Service, confirm: bool = False
) -> JobReply:
    """Fetch the dataset from its source. `confirm` stores data that were held back."""
    return accepted(submit_refresh([name], confirm=confirm), response, service)


@router.delete("/{name}", status_code=204)
def delete_dataset(name: PathName) -> None:
    with database().write() as session:
        datasets.remove(session, name)
