"""Scripts and styles, all from installed packages, so that no page needs the internet."""

import gzip
import hashlib
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response

from tailcast.presentation.reports.rendering import package_file, shared_files
from tailcast_store.errors import NotFoundError

router = APIRouter(include_in_schema=False)

_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


@cache
def _files() -> dict[str, Path]:
    own = Path(__file__).with_name("static").iterdir()
    swagger = package_file("fastapi_swagger", "resources").glob("swagger-ui*")
    return shared_files() | {path.name: path for path in (*own, *swagger)}


@cache
def content(name: str) -> bytes:
    """A script, style or image by its file name."""
    return _files()[name].read_bytes()


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(content(name), 5)


@cache
def address(name: str) -> str:
    """It changes with the file, so browsers can keep the file for good."""
    return f"/static/{name}?v={hashlib.sha256(content(name)).hexdigest()[:12]}"


@router.get("/static/{name}")
def static_file(name: str, request: Request) -> Response:
    """One of the pages' own files, or of those that installed packages ship."""
    if name not in _files():
        raise NotFoundError(f"There is no file {name[:63]!r}.")
    headers = {"Cache-Control": "private, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    media_type = _MEDIA_TYPES[_files()[name].suffix]
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_compressed(name), 200, headers | {"Content-Encoding": "gzip"}, media_type)
    return Response(content(name), 200, headers, media_type)
