"""Give up on a request whose body has stopped coming."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from tailcast_store.settings import settings


def impatient(receive: Receive) -> Receive:
    """Raises a 408 after too long a silence. Once the body is in, it waits as long as asked."""
    is_complete = False

    async def next_message() -> Message:
        nonlocal is_complete
        if is_complete:
            return await receive()
        seconds = settings().body_timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                message = await receive()
        except TimeoutError:
            detail = (
                f"No more of the request's body came for {seconds:g} seconds "
                "(TAILCAST_BODY_TIMEOUT_SECONDS). Nothing was stored; send it again."
            )
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        is_complete = not message.get("more_body")
        return message

    return next_message
