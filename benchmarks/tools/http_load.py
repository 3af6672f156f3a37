"""A load generator light enough to share two cores with the server that it measures."""

import asyncio
import itertools
import re
import time
from collections.abc import Callable


def seconds_per_request(
    port: int, path: Callable[[int], str], *, connections: int, requests: int, key: str = ""
) -> float:
    """Wall time over `requests` GETs on kept-alive loopback connections, per request."""
    numbers = itertools.count()
    authorization = f"Authorization: Bearer {key}\r\n" if key else ""

    async def one_client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (number := next(numbers)) < requests:
            head = f"GET {path(number)} HTTP/1.1\r\nHost: 127.0.0.1\r\n{authorization}\r\n"
            writer.write(head.encode())
            reply = await reader.readuntil(b"\r\n\r\n")
            assert reply.startswith(b"HTTP/1.1 200"), reply
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", reply)[0]))
        writer.close()

    async def all_clients() -> None:
        await asyncio.gather(*(one_client() for _ in range(connections)))

    started = time.perf_counter()
    asyncio.run(all_clients())
    return (time.perf_counter() - started) / requests
