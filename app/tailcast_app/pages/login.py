"""Signing in: a key is exchanged for a session, which a cookie then presents."""

import re
from urllib.parse import parse_qsl, quote

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.requests import HTTPConnection

from tailcast_app.api.access import SESSION_COOKIE, key_holder
from tailcast_app.api.snapshots import Snapshot
from tailcast_app.pages.rendering import page
from tailcast_store import keys, logins
from tailcast_store.database import database

SESSION_PATHS = frozenset({"/login", "/logout"})
_LONGEST_FORM = 16_384
# Browsers read //host and /\host as another site.
_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")


def _form(request: HTTPConnection, wanted: str, *, refused: bool = False) -> Response:
    reply = page(request, "login.html", 401, wanted=wanted, refused=refused)
    reply.headers["WWW-Authenticate"] = "Bearer"
    return reply


def form_for_browsers(request: HTTPConnection) -> Response | None:
    """The body of a 401, if a person will see it."""
    if request.scope["method"] != "GET" or "text/html" not in request.headers.get("accept", ""):
        return None
    path, query = quote(request.scope["path"]), request.scope["query_string"].decode("latin-1")
    return _form(request, "/" if path in SESSION_PATHS else f"{path}?{query}".removesuffix("?"))


async def _fields(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _LONGEST_FORM:
            raise HTTPException(422, f"The sign-in form is over {_LONGEST_FORM:,} bytes.")
    return dict(parse_qsl(body.decode("latin-1")))


def _start(key: str) -> str:
    with database().write() as session:
        return logins.start(session, key)


def _end(token: str) -> None:
    with database().write() as session:
        logins.end(session, token)


async def change_session(request: Request, snapshot: Snapshot) -> Response:
    """Answer a POST to one of `SESSION_PATHS`. Neither needs the right to write."""
    if request.scope["path"] == "/logout":
        if (
            keys.digest(token := request.cookies.get(SESSION_COOKIE, ""))
            in snapshot.logins_by_digest
        ):
            await run_in_threadpool(_end, token)
        reply = RedirectResponse("/", 303)
        reply.delete_cookie(SESSION_COOKIE, httponly=True, samesite="strict")
        return reply
    fields = await _fields(request)
    key, wanted = fields.get("key", "").strip(), fields.get("wanted", "/")
    wanted = wanted if _OWN_ADDRESS.fullmatch(wanted) else "/"
    if key_holder(keys.digest(key), snapshot) is None:
        return _form(request, wanted, refused=True)
    # Behind a proxy that ends TLS, only the browser's own word shows that it is in use.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    reply = RedirectResponse(wanted, 303)
    token = await run_in_threadpool(_start, key)
    reply.set_cookie(SESSION_COOKIE, token, httponly=True, samesite="strict", secure=secure)
    return reply
