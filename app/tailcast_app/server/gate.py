"""The outermost layer. Every request passes it, so no route can forget a check."""

import re
import secrets
import time

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bind_contextvars, clear_contextvars

from tailcast.errors import READ_ON_SCREEN
from tailcast_app.api.access import OPEN_PATHS, check_site, identify
from tailcast_app.api.metrics import observe_request
from tailcast_app.api.problems import problem, problem_for
from tailcast_app.api.snapshots import Snapshots
from tailcast_app.pages import login
from tailcast_app.pages.rendering import wants_page
from tailcast_app.server.bodies import impatient
from tailcast_store.settings import settings
from tailcast_workers.logs import log

_REQUEST_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)


def _too_large(path: str) -> str:
    limit = "max_upload_bytes" if path.endswith("/vintages") else "max_request_bytes"
    return (
        f"The request body is too large: the limit is {getattr(settings(), limit):,} bytes "
        f"(TAILCAST_{limit.upper()})."
    )


class Gate:
    """Gives each request an id, checks its site and key, and logs and times it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._snapshots = Snapshots()

    async def _admit(self, request: Request) -> Response | None:
        """None lets the request through. Signing in happens here, since no route is open."""
        scope = request.scope
        check_site(request)
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            raise HTTPException(422, "The address holds a NUL character.")
        if scope["path"] in OPEN_PATHS:
            return None
        scope["snapshot"] = await self._snapshots.current()
        if scope["method"] == "POST" and scope["path"] in login.SESSION_PATHS:
            return await login.change_session(request, scope["snapshot"])
        try:
            scope["caller"] = identify(request, scope["snapshot"])
        except HTTPException:
            if form := login.form_for_browsers(request):
                return form
            raise
        if scope["path"] in login.SESSION_PATHS:
            return RedirectResponse("/", 303)
        bind_contextvars(actor=scope["caller"].name)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        receive = impatient(receive)
        started, request, status = time.perf_counter(), Request(scope, receive), 0
        given = request.headers.get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else f"req_{secrets.token_hex(10)}"
        clear_contextvars()
        bind_contextvars(request_id=request_id)
        is_page = not scope["path"].startswith("/v1/") or wants_page(request)
        READ_ON_SCREEN.set(is_page or "tailcast-screen" in request.headers)
        replaced = False

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        async def send_explained(message: Message) -> None:
            """The body limiter's own 413 names no limit."""
            nonlocal replaced
            if message.get("status") == 413:
                replaced = True
                await problem(413, _too_large(scope["path"]))(scope, receive, send_marked)
            elif not replaced:
                await send_marked(message)

        try:
            answer = await self._admit(request) or self._app
            await answer(scope, receive, send_explained)
        except Exception as error:
            # The app answers and logs its own crashes before raising them again.
            if not status:
                await problem_for(error)(scope, receive, send_marked)
        seconds = time.perf_counter() - started
        observe_request(scope, status, seconds)
        quiet = status < 400 and scope["method"] == "GET"
        (log.debug if quiet else log.info)(
            "request", method=scope["method"], path=scope["path"], status=status, seconds=seconds
        )
        return None
