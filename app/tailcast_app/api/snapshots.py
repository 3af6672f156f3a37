"""What an API process may remember about the store, checked on every request."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from tailcast_store import clock, keys, logins
from tailcast_store.database import database
from tailcast_store.generation import GenerationWatch
from tailcast_store.schema import ApiKey, Login

_REPLY_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Snapshot:
    """Valid until the store's generation changes."""

    generation: int
    keys_by_digest: dict[str, ApiKey]
    logins_by_digest: dict[str, Login]
    replies: LRUCache[Any, Response] = field(
        default_factory=lambda: LRUCache(_REPLY_BYTES, lambda reply: len(reply.body) + 1_000)
    )


async def remembered(request: Request, read: Callable[..., Response], *arguments: Any) -> Response:
    """For routes that dashboards poll. The day is part of the key because it decides `stale`."""
    snapshot: Snapshot = request.scope["snapshot"]
    key = (request.scope["path"], request.scope["query_string"], clock.now().date())
    if (reply := snapshot.replies.get(key)) is None:
        reply = await run_in_threadpool(read, *arguments)
        if not isinstance(reply, StreamingResponse):
            snapshot.replies[key] = reply
    return reply


class Snapshots:
    """Requests that wait together share one query, which starts after all of them arrived.

    So a revoked key or a new forecast counts from the very next request, in every process.
    """

    def __init__(self) -> None:
        self._snapshot = Snapshot(-1, {}, {})
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="snapshot")
        self._waiting: list[asyncio.Future[Snapshot]] = []
        self._querying = False
        self._watch = GenerationWatch(database())

    async def current(self) -> Snapshot:
        """One that reflects every commit made before this call."""
        if self._watch.is_instant and self._watch.still_at(self._snapshot.generation):
            return self._snapshot
        waiter = asyncio.get_running_loop().create_future()
        self._waiting.append(waiter)
        if not self._querying:
            self._query()
        snapshot: Snapshot = await waiter
        return snapshot

    def _query(self) -> None:
        waiters, self._waiting, self._querying = self._waiting, [], True

        def answer(query: asyncio.Future[Snapshot]) -> None:
            self._querying = False
            error = query.exception()
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_exception(error) if error else waiter.set_result(query.result())
            if self._waiting:
                self._query()

        loop = asyncio.get_running_loop()
        loop.run_in_executor(self._thread, self._refreshed).add_done_callback(answer)

    def _refreshed(self) -> Snapshot:
        if not self._watch.is_instant and self._watch.still_at(self._snapshot.generation):
            return self._snapshot
        if (generation := database().generation()) != self._snapshot.generation:
            with database().read() as session:
                known = {key.digest: key for key in keys.list_all(session)}
                self._snapshot = Snapshot(generation, known, logins.by_digest(session))
        return self._snapshot
