"""Upload, describe, fetch and delete datasets."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any, BinaryIO, cast
from urllib.parse import quote

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.datastructures import UploadFile

from tailcast.core.specs import Fields
from tailcast.data.moments import parse_moment
from tailcast.data.reading.options import DecimalMark
from tailcast.data.units import ColumnUnit
from tailcast.errors import InputError
from tailcast_app.api.dataset_replies import DatasetReply, UploadReply, VintageReply
from tailcast_app.api.dependencies import PathName, Service
from tailcast_app.api.jobs import JobReply, accepted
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
READERS = CapacityLimiter(4)
_BYTES_IN_MEMORY = 2**20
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
    """The dataset remembers `table`, `date_format`, `decimal` and `unit` for its next files."""

    mode: Mode = "replace"
    """`append` adds rows and overwrites the cells it has values for."""
    table: str | None = Field(None, max_length=200)
    """A sheet or block, by enough words of its name. By default the first."""
    date_format: str | None = Field(None, max_length=60)
    """For dates that could be read two ways, such as `%d/%m/%Y`."""
    decimal: DecimalMark | None = None
    """For numbers that could be read two ways, such as 1,234."""
    unit: ColumnUnit | None = None
    """The unit of every column in the file."""
    filename: str | None = Field(None, max_length=255)
    """The name that the original downloads under. By default that of the form's file."""
    published_at: str | None = None
    """When these data became public, for backtests and `as_of`. By default now."""
    complete_through: str | None = None
    """The data are whole and final up to this day, as for a month that ends on a holiday."""
    dry_run: bool = False
    confirm: bool = False
    """Store data that were held back."""

    def options(self) -> UploadOptions:
        """With the dates parsed."""
        fields = self.model_dump()
        if self.published_at is not None:
            fields["published_at"] = parse_moment("published_at", self.published_at, "start")
        if self.complete_through is not None:
            through = parse_moment("complete_through", self.complete_through, "end")
            fields["complete_through"] = through.date()
        return UploadOptions(**fields)


@asynccontextmanager
async def _file(request: Request) -> AsyncIterator[UploadFile]:
    """On disk unless it is small, so that uploads which stall or wait their turn hold no memory."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        with SpooledTemporaryFile(_BYTES_IN_MEMORY) as spool:
            body = UploadFile(cast(BinaryIO, spool))
            async for chunk in request.stream():
                await body.write(chunk)
            await body.seek(0)
            yield body
        return
    async with request.form(max_files=1, max_part_size=settings().max_upload_bytes) as form:
        if [field for field, _ in form.multi_items()] != ["file"]:
            raise InputError("Send one form field, named file. Options go in the query.")
        file = form["file"]
        yield UploadFile(BytesIO(file.encode())) if isinstance(file, str) else file


def base_name(path: str | None) -> str | None:
    """Browsers may send a whole path, and a name must not lead a download out of its folder."""
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", path or "")[-1]))
    return name.strip(". ")[-255:] or None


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
    options = query.options()
    async with _file(request) as sent:
        options = replace(options, filename=base_name(options.filename or sent.filename))
        reply = await to_thread.run_sync(
            lambda: UploadReply.of(store_upload(name, sent.file.read(), options)), limiter=READERS
        )
    if reply.stored:
        service.work_arrived()
    else:
        response.status_code = 200
    return reply


@router.get("")
def list_datasets() -> list[DatasetReply]:
    """Every dataset, by name."""
    with database().read() as session:
        return [DatasetReply.of(session, dataset) for dataset in datasets.list_all(session)]


@router.get("/{name}")
def get_dataset(name: PathName) -> DatasetReply:
    """Its current vintage, with each column's unit, span and release lag."""
    with database().read() as session:
        return DatasetReply.of(session, datasets.get(session, name))


@router.put("/{name}")
def put_dataset(name: PathName, definition: DatasetDefinition, service: Service) -> DatasetReply:
    """Set the description, source, release lags or units, creating the dataset if need be."""
    define_dataset(name, definition)
    service.work_arrived()
    return get_dataset(name)


@router.get("/{name}/vintages")
def list_vintages(name: PathName, page: Page) -> list[VintageReply]:
    """Each version of the dataset, with what it changed."""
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
    """The bytes that were uploaded or fetched, under their own file name."""
    with database().read() as session:
        content = datasets.original(session, name, vintage)
        filename = session.get_one(Vintage, vintage).upload.get("filename") or name
    plain = re.sub(r"[^\w .()+,-]", "_", filename, flags=re.ASCII)
    exact = f"; filename*=UTF-8''{quote(filename, safe='')}" if plain != filename else ""
    headers = {"Content-Disposition": f'attachment; filename="{plain}"{exact}'}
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
    """Refused while a stored result or an unfinished job uses it."""
    with database().write() as session:
        datasets.remove(session, name)
