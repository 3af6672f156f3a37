"""The API reference, with Swagger UI served from this service."""

from fastapi import Request, Response

from tailcast_app.pages.rendering import page, page_router

router = page_router()


@router.get("/docs")
def api_reference(request: Request) -> Response:
    """Swagger UI, from the installed package."""
    return page(request, "docs.html")
