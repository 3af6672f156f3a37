"""Turn a template into a reply, and an error into a page."""

from collections.abc import Callable, Coroutine, Mapping
from functools import cache
from typing import Any
from urllib.parse import urlencode

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from jinja2 import ChoiceLoader, Environment, PackageLoader
from starlette.requests import HTTPConnection

from tailcast.presentation.reports.rendering import LOADER, new_environment, standalone_policy
from tailcast_app.api.access import SESSION_COOKIE
from tailcast_app.api.problems import problem_for
from tailcast_app.pages import assets

# Plotly and Swagger UI write their styles into the page. Scripts never come from it.
_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; "
    "img-src 'self' data: blob:; form-action 'self'; base-uri 'none'"
)


def link(path: str, query: Mapping[str, Any]) -> str:
    """None stands for a missing value, as in the API's filters."""
    pairs = {name: "null" if value is None else value for name, value in query.items()}
    return f"{path}?{urlencode(pairs)}" if pairs else path


def tables_under(prefix: str) -> Callable[[str, Mapping[str, Any]], str]:
    """What gives the address of a table, with filters."""
    return lambda table, filters: link(f"{prefix}/{table}", filters)


@cache
def _templates() -> Environment:
    environment = new_environment(ChoiceLoader([PackageLoader("tailcast_app.pages"), LOADER]))
    environment.globals.update(
        asset=assets.address,
        asset_content=assets.content,
        link=link,
        tables_under=tables_under,
    )
    return environment


def fragment(template: str, /, **context: Any) -> str:
    """A part of a page."""
    return _templates().get_template(template).render(context)


def _reply(template: str, context: Mapping[str, Any], status: int, policy: str) -> Response:
    headers = {
        "Content-Security-Policy": f"{policy}; frame-ancestors 'none'",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
    }
    return HTMLResponse(fragment(template, **context), status, headers)


def page(request: HTTPConnection, template: str, /, status: int = 200, **context: Any) -> Response:
    """A page of the dashboard."""
    context |= {
        "caller": request.scope.get("caller"),
        "signed_in": SESSION_COOKIE in request.cookies,
        "path": request.scope["path"],
    }
    return _reply(template, context, status, _PAGE_POLICY)


def standalone(template: str, /, filename: str, **context: Any) -> Response:
    """A page that carries its own scripts and styles, to be saved, sent on or printed."""
    reply = _reply(template, context, 200, standalone_policy())
    reply.headers["Content-Disposition"] = f'inline; filename="{filename}"'
    return reply


def wants_page(request: HTTPConnection) -> bool:
    """Whether a browser is about to show the reply. Some programs accept HTML from any route."""
    path = request.scope["path"]
    is_html = not path.startswith("/v1/") or path.endswith(("/pack", "/report"))
    return is_html and "text/html" in request.headers.get("accept", "")


def _error_page(request: HTTPConnection, reply: Response) -> Response:
    problem = orjson.loads(reply.body)
    return page(request, "error.html", problem["status"], problem=problem)


def present_problem(request: HTTPConnection, reply: Response) -> Response:
    """A page for a person, and the document itself for a program."""
    return _error_page(request, reply) if wants_page(request) else reply


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def explaining_errors(request: Request) -> Response:
            try:
                return await handler(request)
            except Exception as error:
                if request.method != "GET":
                    raise
                return _error_page(request, problem_for(error))

        return explaining_errors


def page_router() -> APIRouter:
    """Its routes are left out of the API's reference, and answer a failed GET with a page."""
    return APIRouter(include_in_schema=False, route_class=_PageRoute)
