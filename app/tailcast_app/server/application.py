"""Assemble the service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from starlette.types import ASGIApp

from tailcast_app.api import datasets, forecasts, jobs, models, operations, packs, problems, series
from tailcast_app.pages import (
    assets,
    data_pages,
    job_pages,
    model_pages,
    pack_pages,
    reference,
    reports,
    spec_pages,
)
from tailcast_app.pages.forms import quick_forecast, quick_portfolio, spec_form, units, upload
from tailcast_app.pages.rendering import present_problem
from tailcast_app.server.gate import Gate
from tailcast_store.settings import settings
from tailcast_workers.runtime.background import Background


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
    background = Background()
    with background.running():
        yield {"background": background}


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Keys are checked outside the routes, so the document must be told about them."""
        document = super().openapi()
        schemes = {name: {"type": "http", "scheme": name} for name in ("bearer", "basic")}
        document["components"]["securitySchemes"] = schemes
        document["security"] = [{name: []} for name in schemes]
        return document


def create_api() -> FastAPI:
    """Every route and page, with no access checks: those are the gate's."""
    api = _Api(
        title="Tailcast",
        summary="Return forecasts and diagnostics",
        version=version("tailcast"),
        lifespan=_lifespan,
        responses=problems.RESPONSES,
        max_body_size=settings().max_request_bytes,
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    problems.answer_errors_with_problems(api, present_problem)
    # Routes are tried in order, and dashboards poll the first.
    for module in (forecasts, packs, jobs, models, datasets, series, operations):
        api.include_router(module.router)
    for module in (
        reports,
        assets,
        model_pages,
        data_pages,
        spec_pages,
        job_pages,
        pack_pages,
        reference,
    ):
        api.include_router(module.router)
    for module in (spec_form, quick_forecast, quick_portfolio, units, upload):
        api.include_router(module.router)
    return api


def create_app() -> ASGIApp:
    """What is served: the API behind its gate."""
    return Gate(create_api())
