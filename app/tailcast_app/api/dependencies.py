"""What routes ask FastAPI for."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request

from tailcast.core.specs import NAME_PATTERN
from tailcast_workers.runtime.background import Background


async def _background(request: Request) -> Background:
    background: Background = request.state.background
    return background


Service = Annotated[Background, Depends(_background)]
PathName = Annotated[str, Path(pattern=NAME_PATTERN, max_length=63)]
AsOf = Annotated[
    str | None, Query(description="An instant, or a date or period meaning its end, in UTC.")
]
