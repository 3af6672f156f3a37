"""Errors as RFC 9457 problem documents."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from tailcast.core.specs import explain_invalid
from tailcast.errors import InputError
from tailcast_store.audit import request_id
from tailcast_store.database import CLASH, UNAVAILABLE
from tailcast_store.errors import ConflictError, ForbiddenError, NotFoundError, QueueFullError
from tailcast_workers.logs import log

MEDIA_TYPE = "application/problem+json"


class Problem(BaseModel):
    """The body of every error. `detail` names the cause and the fix."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    request_id: str | None


_DOCUMENTED = {"content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "Refused. `detail` names the cause and the fix.", **_DOCUMENTED},
    503: {"description": "The store is unavailable. Nothing was changed.", **_DOCUMENTED},
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """A reply with this status, carrying the request's id."""
    document = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail[:4000].encode(errors="replace").decode(),
        request_id=request_id(),
    )
    return Response(document.model_dump_json(), status, headers, MEDIA_TYPE)


def _invalid_request(error: RequestValidationError) -> str:
    errors = error.errors()
    if errors[0]["type"] == "json_invalid":
        return f"The body is not JSON: {errors[0]['ctx']['error']} at {errors[0]['loc'][-1]}."
    if isinstance(errors[0].get("input"), bytes):
        return "Send the body as JSON, with the header Content-Type: application/json."
    return explain_invalid([{**e, "loc": e["loc"][1:] or e["loc"]} for e in errors])


def _allowed_methods(request: Request) -> str:
    """Starlette lists only the methods of the first route with this path."""
    return ", ".join(
        method
        for method in ("GET", "POST", "PUT", "DELETE")
        for scope in [{**request.scope, "method": method}]
        if any(route.matches(scope)[0] == Match.FULL for route in request.app.routes)
    )


def problem_for(error: Exception) -> Response:
    """The reply to any exception. An unexpected one is logged, and its text withheld."""
    match error:
        case RequestValidationError():
            return problem(422, _invalid_request(error))
        case HTTPException():
            return problem(error.status_code, str(error.detail), error.headers)
        case ClientDisconnect():
            return problem(400, "The connection closed before the whole request had come.")
        case InputError():
            return problem(422, str(error))
        case ForbiddenError():
            return problem(403, str(error))
        case NotFoundError():
            return problem(404, str(error))
        case ConflictError():
            return problem(409, str(error))
        case _ if isinstance(error, CLASH):
            return problem(409, "Another request changed the same thing just now. Try again.")
        case QueueFullError():
            return problem(429, str(error), {"Retry-After": "30"})
        case _ if isinstance(error, UNAVAILABLE):
            log.warning("database unavailable", error=str(error))
            detail = "The database is unreachable, busy, read-only or out of space. Try again soon."
            return problem(503, detail, {"Retry-After": "5"})
        case _:
            log.error("request crashed", exc_info=error)
            return problem(500, "Unexpected error. The log has it under this request_id.")


def answer_errors_with_problems(
    app: FastAPI, present: Callable[[Request, Response], Response]
) -> None:
    """Replaces FastAPI's own handlers, so that every error has one form until it is presented."""

    async def handle(request: Request, error: Exception) -> Response:
        reply = problem_for(error)
        if reply.status_code == 405:
            allowed = _allowed_methods(request)
            detail = f"This address takes {allowed}, not {request.method}."
            reply = problem(405, detail, {"Allow": allowed})
        return present(request, reply)

    expected = (
        RequestValidationError,
        HTTPException,
        ClientDisconnect,
        InputError,
        ForbiddenError,
        NotFoundError,
        ConflictError,
    )
    for kind in (*expected, CLASH, QueueFullError, *UNAVAILABLE, Exception):
        app.add_exception_handler(kind, handle)
