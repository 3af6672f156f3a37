"""Upload, describe and delete datasets."""

import io
from typing import Any, Literal

import pandas as pd
from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from tailcast.data.dataset import Dataset
from tailcast.data.frames import as_dataset
from tailcast_app.api.dependencies import PathName, Service
from tailcast_store import datasets, saved_models
from tailcast_store.database import database
from tailcast_store.settings import settings

router = APIRouter(prefix="/v1/datasets", tags=["data"])


def _store(name: str, content: bytes, mode: str) -> dict[str, Any]:
    table = as_dataset(pd.read_csv(io.BytesIO(content), float_precision="round_trip"))
    with database().write() as session:
        datasets.lock(session, name)
        if mode == "append" and (previous := datasets.latest_vintage(session, name)):
            old = datasets.load(session, previous.id).frame
            table = Dataset(table.frame.combine_first(old))
        vintage = datasets.add_vintage(session, name, table, content)
        saved_models.queue_refits_for(session, [name])
    return {"vintage": vintage.id}


@router.post("/{name}/vintages", status_code=201, max_body_size=settings().max_upload_bytes)
async def upload_vintage(
    name: PathName,
    request: Request,
    service: Service,
    mode: Literal["replace", "append"] = "replace",
) -> dict[str, Any]:
    reply = await run_in_threadpool(_store, name, await request.body(), mode)
    service.work_arrived()
    return reply


@router.delete("/{name}", status_code=204)
def delete_dataset(name: PathName) -> None:
    with database().write() as session:
        datasets.remove(session, name)
