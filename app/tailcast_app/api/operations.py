"""Probes, monitors, metrics, events and the audit trail."""

import asyncio
import datetime as dt
from typing import Any, Literal, Self

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from tailcast.core.tables import from_rows
from tailcast_app.api.dependencies import Service
from tailcast_app.api.metrics import exposition
from tailcast_app.api.paging import Page
from tailcast_app.api.table_replies import TABLE_ROUTE, table_reply
from tailcast_store import outbox
from tailcast_store.database import database
from tailcast_store.schema import AuditEntry, Delivery, Event
from tailcast_store.settings import settings
from tailcast_workers.operations.monitors import Monitor, all_monitors
from tailcast_workers.runtime.background import Background

router = APIRouter(tags=["operations"])

_OPEN: dict[str, Any] = {"security": []}


class AuditReply(BaseModel, from_attributes=True):
    """One change to the store, and who made it."""

    created_at: dt.datetime
    actor: str
    action: str
    subject: str
    details: dict[str, Any]
    request_id: str | None


class DeliveryReply(BaseModel):
    """An event's way to one channel."""

    channel: str
    status: Literal["owed", "delivered", "given_up"]
    attempts: int
    delivered_at: dt.datetime | None
    error: str | None

    @classmethod
    def of(cls, delivery: Delivery) -> Self:
        """With its status spelled out."""
        ended: Literal["delivered", "given_up"] = (
            "delivered" if delivery.delivered_at else "given_up"
        )
        return cls(
            channel=delivery.channel,
            status=ended if delivery.send_after is None else "owed",
            attempts=delivery.attempts,
            delivered_at=delivery.delivered_at,
            error=delivery.error,
        )


class EventReply(BaseModel, from_attributes=True):
    """An alert or notice. The three fields before `deliveries` are the webhook's."""

    id: str
    type: str
    created_at: dt.datetime
    ended_at: dt.datetime | None
    retracted_at: dt.datetime | None
    model: str | None
    job: str | None
    message: str
    details: dict[str, Any]
    attempts: int = 0
    delivered_at: dt.datetime | None = None
    delivery_error: str | None = None
    deliveries: list[DeliveryReply] = []


def read_monitors(service: Background) -> list[Monitor]:
    """The store's monitors, with the number of live workers."""
    workers = service.workers.live_processes()
    with database().read() as session:
        return all_monitors(session, workers)


@router.get("/healthz", openapi_extra=_OPEN)
async def health() -> dict[str, str]:
    """The process is up."""
    return {"status": "ok"}


def _ask_each_part(service: Background) -> dict[str, bool]:
    database().generation()
    return {"database": True, **service.workers.checks()}


@router.get("/readyz", openapi_extra=_OPEN)
async def readiness(service: Service) -> dict[str, str]:
    """The database answers and takes writes, the broker answers, and a worker is alive."""
    if not service.store_takes_writes():
        raise HTTPException(
            503, "Not ready: the database takes no writes. It is away, locked, full or read-only."
        )
    try:
        # Not on the routes' threads, all of which may be waiting for the database.
        asked = asyncio.to_thread(_ask_each_part, service)
        checks = await asyncio.wait_for(asked, settings().lease_seconds)
    except TimeoutError:
        checks = {"the database or the broker": False}
    if failing := [name for name, passed in checks.items() if not passed]:
        raise HTTPException(503, f"Not ready: no answer from {' or '.join(failing)}.")
    return {"status": "ready", **dict.fromkeys(checks, "ok")}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(service: Service) -> Response:
    """Request times, job counts and the monitors, for Prometheus."""
    return Response(exposition(read_monitors(service)), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/monitors", **TABLE_ROUTE)
def monitors(request: Request, service: Service) -> Response:
    """One number per row. `alert` is true where it needs attention."""
    return table_reply(from_rows(Monitor, read_monitors(service)), request.query_params)


@router.get("/v1/events")
def list_events(page: Page, model: str | None = None, type: str | None = None) -> list[EventReply]:
    """Alerts and notices, newest first, whether or not a channel is set."""
    replies = {
        e.number: EventReply.model_validate(e) for e in page.fetch(Event, model=model, type=type)
    }
    with database().read() as session:
        for delivery in outbox.of_events(session, list(replies)):
            reply = replies[delivery.event]
            reply.deliveries.append(DeliveryReply.of(delivery))
            if delivery.channel == outbox.WEBHOOK:
                reply.attempts, reply.delivered_at = delivery.attempts, delivery.delivered_at
                reply.delivery_error = delivery.error
    return list(replies.values())


@router.get("/v1/audit")
def list_audit(
    page: Page, actor: str | None = None, action: str | None = None, subject: str | None = None
) -> list[AuditReply]:
    """Who changed what, newest first."""
    entries = page.fetch(AuditEntry, actor=actor, action=action, subject=subject)
    return [AuditReply.model_validate(entry) for entry in entries]
