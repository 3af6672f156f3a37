"""Who may call: the Host and Origin checks, and API keys."""

import base64
import ipaddress
from functools import cache
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from tailcast_app.api.snapshots import Snapshot
from tailcast_store import keys
from tailcast_store.settings import settings

OPEN_PATHS = frozenset({"/healthz", "/readyz"})
SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})
KEY_COOKIE = "tailcast_key"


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
    if "authorization" not in request.headers:
        return request.cookies.get(KEY_COOKIE, "")
    scheme, _, credentials = request.headers["authorization"].partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).decode().partition(":")[2]
        except ValueError:
            return ""
    return credentials.strip() if scheme.lower() == "bearer" else ""


def key_holder(key: str, snapshot: Snapshot) -> Caller | None:
    """None for a key that is unknown or revoked."""
    stored = snapshot.keys_by_digest.get(keys.digest(key))
    return (
        None if stored is None or stored.revoked_at else Caller(stored.name, stored.role == "write")
    )


def identify(request: HTTPConnection, snapshot: Snapshot) -> Caller:
    """Revoking the last key does not open the service."""
    if not snapshot.keys_by_digest and listens_on_loopback():
        return Caller("(local)", may_write=True)
    caller = key_holder(_presented_key(request), snapshot)
    if caller is None:
        # Offering Basic to a signed-in page would put the browser's password box over it.
        schemes = "Bearer" if KEY_COOKIE in request.cookies else 'Basic realm="Tailcast", Bearer'
        raise HTTPException(
            401,
            "This call needs a valid API key, as a Bearer token or the Basic password. Make one "
            "with: tailcast keys create NAME --role write",
            {"WWW-Authenticate": schemes},
        )
    if not caller.may_write and request.scope["method"] not in SAFE_METHODS:
        raise HTTPException(403, f"The key {caller.name} may only read. Use a write key.")
    return caller
