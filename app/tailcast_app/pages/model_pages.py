"""The list of models, and each model's page."""

import threading
from typing import Annotated

from cachetools import LRUCache, cached
from fastapi import Query, Request, Response

from tailcast_app.api.dependencies import Service
from tailcast_app.api.models import describe
from tailcast_app.api.operations import read_monitors
from tailcast_app.pages import scenarios
from tailcast_app.pages.model_details import Details, Focus, details
from tailcast_app.pages.rendering import page, page_router
from tailcast_app.pages.standings import alerts_by_model, leading
from tailcast_store import datasets, saved_models
from tailcast_store.database import Session, database, newest_first
from tailcast_store.schema import Event, Job, SavedModel
from tailcast_workers.operations.standings import Standing

router = page_router()

_PAGE_SIZE, _RECENT = 40, 8


@router.get("/")
def home(
    request: Request,
    service: Service,
    search: Annotated[str, Query(max_length=200)] = "",
    number: Annotated[int, Query(alias="page", ge=1, le=10**6)] = 1,
) -> Response:
    """Every active model, those that need attention first."""
    monitors = read_monitors(service)
    with database().read() as session:
        alerts = alerts_by_model(session, monitors)
        models = [model for model, _ in saved_models.list_all(session)]
        wanted = search.strip().casefold()
        found = [m for m in models if wanted in f"{m.name} {m.description}".casefold()]
        found.sort(key=lambda model: (model.name not in alerts, model.name))
        pages = max(-(-len(found) // _PAGE_SIZE), 1)
        number = min(number, pages)
        shown = found[(number - 1) * _PAGE_SIZE :][:_PAGE_SIZE]
        return page(
            request,
            "home.html",
            rows=[(model, leading(session, model)) for model in shown],
            alerts=alerts,
            service_alerts=[row for row in monitors if row.model is None and row.alert],
            total=len(models),
            datasets=len(datasets.list_all(session)),
            search=search,
            number=number,
            pages=pages,
        )


@cached(
    LRUCache(32),
    key=lambda session, model, now, focus, generation: (model.id, focus, generation),
    lock=threading.Lock(),
)
def _details(
    session: Session, model: SavedModel, now: Standing, focus: Focus, generation: int
) -> Details:
    """Kept until the store changes, so that trying scenarios does not read the record again."""
    return details(session, model, now, focus, None)


@router.get("/models/{name}")
def model_page(
    name: str,
    request: Request,
    service: Service,
    series: str | None = None,
    horizon: int | None = None,
    method: str | None = None,
) -> Response:
    """One model's forecast, record, changes and scenario."""
    given = {
        key.removeprefix("set."): text.strip()
        for key, text in request.query_params.items()
        if key.startswith("set.") and text.strip()
    }
    monitors = [row for row in read_monitors(service) if row.model == name]
    with database().read() as session:
        model = saved_models.get(session, name)
        shown = answer = None
        if now := leading(session, model, series):
            generation = request.scope["snapshot"].generation
            shown = _details(session, model, now, Focus(series, horizon, method), generation)
            if given:
                answer = scenarios.answer(session, model, given, shown.focus, now.units)
        return page(
            request,
            "model.html",
            model=describe(model, saved_models.current_version(session, model)),
            now=now,
            details=shown,
            alerts=alerts_by_model(session, monitors).get(name, []),
            levers=scenarios.levers(session, model, now.issue) if now else [],
            given=given,
            answer=answer,
            latest_success=saved_models.last_success(session, model),
            runs=newest_first(session, Job, _RECENT, model_id=model.id, kind="refit"),
            versions=saved_models.versions(session, model),
            events=newest_first(session, Event, _RECENT, model=name),
        )
