"""The list of models, and the pages of a book, a portfolio and a series."""

import threading
from collections.abc import Callable, Hashable
from typing import Annotated, Any, TypeVar, cast

from cachetools import LRUCache
from fastapi import Query, Request, Response

from tailcast.analyses.portfolio.spec import PORTFOLIO
from tailcast.core.needs import series_of
from tailcast.data.names import suggestion
from tailcast.presentation.wording import subject
from tailcast_app.api.dependencies import Service
from tailcast_app.api.models import describe
from tailcast_app.api.operations import read_monitors
from tailcast_app.pages import scenarios
from tailcast_app.pages.books import Book, Order, book_of
from tailcast_app.pages.model_details import Focus, details
from tailcast_app.pages.paging import Span
from tailcast_app.pages.rendering import page, page_router
from tailcast_store import datasets, issues, saved_models
from tailcast_store.database import Session, database, newest_first
from tailcast_store.errors import NotFoundError
from tailcast_store.schema import Event, Job, SavedModel
from tailcast_workers.operations.attention import Attention, attention, series_named, urgency
from tailcast_workers.operations.standings import Standing, standings
from tailcast_workers.operations.stored_specs import version_spec

router = page_router()

Item = TypeVar("Item")
Search = Annotated[str, Query(max_length=200)]
PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**6)]

_PAGE_SIZE, _RECENT, _SEARCHED = 40, 8, 500
_kept, _keeping = LRUCache[Hashable, Any](96), threading.Lock()


def _remembered(
    request: Request, watch: Attention, what: Hashable, read: Callable[[], Item]
) -> Item:
    """Until the store or the day changes, so that sorting and scenarios read no record again."""
    key, version = (watch.model.id, what), (request.scope["snapshot"].generation, watch.at.date())
    with _keeping:
        kept = _kept.get(key)
    if kept is None or kept[0] != version:
        kept = version, read()
        with _keeping:
            _kept[key] = kept
    return cast(Item, kept[1])


def _is_book(session: Session, model: SavedModel) -> bool:
    is_portfolio = saved_models.current_version(session, model).analysis == PORTFOLIO
    return len(model.series) > 1 and not is_portfolio


def _book(request: Request, session: Session, watch: Attention) -> Book | None:
    return _remembered(request, watch, "book", lambda: book_of(session, watch.model, watch))


def _standing(session: Session, model: SavedModel, series: str | None = None) -> Standing | None:
    """That series', or else the portfolio's or the only one. None until there is a forecast."""
    named = issues.served(session, model, series=[series or PORTFOLIO])
    if not (served := named or issues.served(session, model)):
        return None
    if series and not named:
        advice = suggestion(series, served)
        raise NotFoundError(f"{model.name} has no forecast of {series[:63]!r}. {advice}")
    return standings(session, [next(iter(served.values()))], None)[0]


@router.get("/")
def home(
    request: Request, service: Service, search: Search = "", number: PageNumber = 1
) -> Response:
    """Every active model, those that need attention first."""
    monitors = read_monitors(service)
    with database().read() as session:
        models = saved_models.list_all(session)
        watched, wanted = attention(session, [m for m, _ in models]), search.strip().casefold()
        found = [m for m, _ in models if wanted in f"{m.name} {m.description}".casefold()]
        found.sort(key=lambda model: -urgency(watched[model.name].of_model))
        span, rows = Span.of(number, _PAGE_SIZE, len(found)), []
        for model in found[span.items]:
            watch = watched[model.name]
            book = _book(request, session, watch) if _is_book(session, model) else None
            now = book.worst(session) if book else _standing(session, model)
            rows.append((model, watch, book, now))
        return page(
            request,
            "home.html",
            rows=rows,
            span=span,
            flagged=sum(bool(watch.of_model) for watch in watched.values()),
            service_alerts=[row for row in monitors if row.model is None and row.alert],
            total=len(models),
            datasets=len(datasets.list_all(session)),
            search=search,
        )


def _about(session: Session, watch: Attention, series: str | None) -> dict[str, Any]:
    """What every page of a model shows. One series' page leaves out what is about others."""
    model = watch.model
    version = saved_models.current_version(session, model)
    described = describe(model, version)
    events = newest_first(session, Event, _SEARCHED if series else _RECENT, model=model.name)
    if series and not series == version.analysis == PORTFOLIO:
        events = [event for event in events if series in (series_named(event) or [series])]
        awaited = (
            each for each in described.waiting_for if series_of(each.field) in (None, series)
        )
        described.waiting_for = list(awaited)
    return {
        "model": described,
        "subject": subject(version_spec(version)),
        "watch": watch,
        "latest_success": saved_models.last_success(session, model),
        "runs": newest_first(session, Job, _RECENT, model_id=model.id, kind="refit"),
        "versions": saved_models.versions(session, model),
        "events": events[:_RECENT],
    }


def _of_series(
    request: Request, session: Session, watch: Attention, now: Standing, focus: Focus
) -> dict[str, Any]:
    model, series = watch.model, now.issue.series
    given = {
        key: text.strip()
        for key, text in request.query_params.items()
        if key.startswith(scenarios.FIELDS) and text.strip()
    }
    [shown] = _remembered(
        request, watch, focus, lambda: details(session, model, [now], focus, None)
    )
    names = [name for name, state in model.series.items() if state["origin"]]
    at = names.index(series) if series in names else 0
    levers, outside = scenarios.levers(session, model, now.issue)
    return {
        "details": shown,
        "is_member": len(model.series) > 1 and not series == now.run.analysis == PORTFOLIO,
        "neighbours": (names[at - 1] if at else None, next(iter(names[at + 1 :]), None)),
        "levers": levers,
        "outside": outside,
        "given": given,
        "answer": scenarios.answer(session, model, given, shown, now) if given else None,
    }


@router.get("/models/{name}")
def model_page(
    name: str,
    request: Request,
    series: str | None = None,
    horizon: int | None = None,
    method: str | None = None,
    sort: Order = "attention",
    reverse: bool = False,
    search: Search = "",
    number: PageNumber = 1,
) -> Response:
    """A book's list of series, or else one series' forecast, record, changes and scenario."""
    with database().read() as session:
        model = saved_models.get(session, name)
        watch = attention(session, [model])[name]
        about = _about(session, watch, series)
        if not series and _is_book(session, model) and (book := _book(request, session, watch)):
            listed = book.listed(session, sort, reverse, search)
            span = Span.of(number, _PAGE_SIZE, len(listed))
            view = {"sort": sort, "reverse": reverse, "search": search}
            entries = book.completed(session, listed[span.items])
            about |= {"entries": entries, "worst": book.worst(session), "span": span, "view": view}
            return page(request, "book.html", now=book.newest, book=book, **about)
        if (now := _standing(session, model, series)) is None:
            return page(request, "model.html", now=None, **about)
        own = _of_series(request, session, watch, now, Focus(now.issue.series, horizon, method))
        template = "portfolio.html" if own["details"].holdings else "series.html"
        return page(request, template, now=now, **own, **about)
