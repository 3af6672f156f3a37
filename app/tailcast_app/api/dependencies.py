"""What routes ask FastAPI for."""

import json
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Path, Query, Request

from tailcast.core.specs import NAME_PATTERN, distinct_names
from tailcast_workers.runtime.background import Background


async def _background(request: Request) -> Background:
    background: Background = request.state.background
    return background


async def _refuse_repeated_names(request: Request) -> None:
    # A body that is not JSON is refused by the route itself.
    with suppress(json.JSONDecodeError, UnicodeDecodeError, RecursionError):
        json.loads(await request.body(), object_pairs_hook=distinct_names)


DISTINCT_NAMES = [Depends(_refuse_repeated_names)]
Service = Annotated[Background, Depends(_background)]
PathName = Annotated[str, Path(pattern=NAME_PATTERN, max_length=63)]
AsOf = Annotated[
    str | None, Query(description="An instant, or a date or period meaning its end, in UTC.")
]
