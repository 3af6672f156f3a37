"""Who may call: the Host and Origin checks, and API keys."""

import base64
import ipaddress
from functools import cache
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from tailcast_app.api.snapshots import Snapshot
from tailcast_store import keys, logins
from tailcast_store.settings import settings

OPEN_PATHS = frozenset({"/healthz", "/readyz"})
SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})
SESSION_COOKIE = "tailcast_session"
_PROXY_HEADERS = (b"forwarded", b"x-forwarded-", b"x-original-", b"x-real-ip", b"via")


class Caller(NamedTuple):
    """Whoever made a request, once identified."""

    name: str
    """For the audit trail."""
    may_write: bool


@cache
def listens_on_loopback() -> bool:
    """Whether only this machine can connect, so that keys may be optional."""
    try:
        return ipaddress.ip_address(settings().host).is_loopback
    except ValueError:
        return settings().host == "localhost"


@cache
def _allowed_hosts() -> frozenset[str] | None:
    """None allows any: off loopback every call needs a key, which a rebound page lacks."""
    named = settings().allowed_hosts.lower().replace(",", " ").split()
    if not named and not listens_on_loopback():
        return None
    return frozenset({"localhost", "127.0.0.1", "[::1]", settings().host, *named})


def check_site(request: HTTPConnection) -> None:
    """Keep other web pages from using a service that trusts its own machine."""
    host, allowed = request.headers.get("host", "").lower(), _allowed_hosts()
    name = host if host.endswith("]") else host.rsplit(":", 1)[0]
    if allowed is not None and name not in allowed:
        raise HTTPException(400, "This Host is not allowed. Add it to TAILCAST_ALLOWED_HOSTS.")
    if request.scope["method"] not in SAFE_METHODS:
        origin = request.headers.get("origin")
        if origin is not None and origin.lower().partition("://")[2] != host:
            raise HTTPException(403, "A page from another Origin may not change anything here.")


def _presented_key(request: HTTPConnection) -> str:
    scheme, _, credentials = request.headers["authorization"].partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).decode().partition(":")[2]
        except ValueError:
            return ""
    return credentials.strip() if scheme.lower() == "bearer" else ""


def key_holder(digest: str, snapshot: Snapshot) -> Caller | None:
    """None for the digest of a key that is unknown or revoked."""
    stored = snapshot.keys_by_digest.get(digest)
    return (
        None if stored is None or stored.revoked_at else Caller(stored.name, stored.role == "write")
    )


def _presenter(request: HTTPConnection, snapshot: Snapshot) -> Caller | None:
    if "authorization" in request.headers:
        return key_holder(keys.digest(_presented_key(request)), snapshot)
    login = snapshot.logins_by_digest.get(keys.digest(request.cookies.get(SESSION_COOKIE, "")))
    return key_holder(login.key_digest, snapshot) if login and logins.is_current(login) else None


def _is_local(request: HTTPConnection) -> bool:
    """Whether nothing suggests that the request, or others like it, may come from elsewhere."""
    return (
        listens_on_loopback()
        and not settings().allowed_hosts.strip()
        # A bare proxy_pass in nginx adds no header and rewrites Host, but long spoke HTTP/1.0.
        and request.scope["http_version"] != "1.0"
        and not any(name.startswith(_PROXY_HEADERS) for name, _ in request.scope["headers"])
    )


def identify(request: HTTPConnection, snapshot: Snapshot) -> Caller:
    """Revoking the last key does not open the service."""
    if not snapshot.keys_by_digest and _is_local(request):
        return Caller("(local)", may_write=True)
    caller = _presenter(request, snapshot)
    if caller is None:
        # Offering Basic to a signed-in page would put the browser's password box over it.
        schemes = (
            "Bearer" if SESSION_COOKIE in request.cookies else 'Basic realm="Tailcast", Bearer'
        )
        raise HTTPException(
            401,
            "This call needs a valid API key, as a Bearer token or the Basic password. Make one "
            "with: tailcast keys create NAME --role write",
            {"WWW-Authenticate": schemes},
        )
    if not caller.may_write and request.scope["method"] not in SAFE_METHODS:
        raise HTTPException(403, f"The key {caller.name} may only read. Use a write key.")
    return caller
