"""The database tables. A change here needs a migration."""

import datetime as dt
import secrets
from typing import Annotated, Any, Literal, TypedDict

from sqlalchemy import Double, ForeignKey, Index, MetaData, Text, UniqueConstraint, false
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from tailcast.data.calendars import Frequency
from tailcast.data.units import Unit
from tailcast.engine.statuses import Status
from tailcast_store import clock
from tailcast_store.column_types import Document, Instant, QuantileLevel, Serial

JobKind = Literal["analysis", "refit", "replay", "refresh"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Trigger = Literal["request", "data", "schedule", "retry"]
Lane = Literal["short", "long", "requested_runs", "automatic_runs", "due_fetches"]
ForecastKind = Literal["live", "restated", "backfill"]
Role = Literal["read", "write"]

Number = Annotated[int, mapped_column(Serial, primary_key=True)]
Created = Annotated[dt.datetime, mapped_column(default=clock.now)]
Blob = Annotated[bytes, mapped_column(deferred=True)]
Object = Annotated[dict[str, Any], mapped_column(Document, default=dict)]
Array = Annotated[list[Any], mapped_column(Document, default=list)]


def new_id(prefix: str) -> str:
    """A random id that says what it is of, as in `job_3ca1…`."""
    return f"{prefix}_{secrets.token_hex(10)}"


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {str: Text, float: Double, dt.datetime: Instant}  # noqa: RUF012


class Generation(Base):
    """One row, raised by every write that could outdate a reply cached in an API process."""

    __tablename__ = "generation"
    number: Mapped[int] = mapped_column(Serial, primary_key=True, autoincrement=False)


class StoredDataset(Base):
    __tablename__ = "datasets"
    name: Mapped[str] = mapped_column(primary_key=True)
    description: Mapped[str] = mapped_column(default="")
    source: Mapped[dict[str, Any] | None] = mapped_column(Document)
    release_lags: Mapped[Object]
    units: Mapped[Object] = mapped_column(server_default="{}")
    habits: Mapped[Object] = mapped_column(server_default="{}")
    """How its files have been read, for the next one."""
    is_sample: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[Created]
    refreshed_at: Mapped[dt.datetime | None]
    last_fetch: Mapped[dict[str, Any] | None] = mapped_column(Document)
    """Its time, source, and any fault and doubts. The other models of a tick go by it."""


class Vintage(Base):
    __tablename__ = "vintages"
    __table_args__ = (UniqueConstraint("dataset", "number"), Index(None, "dataset", "is_dated"))
    id: Mapped[str] = mapped_column(primary_key=True, default=lambda: new_id("vin"))
    dataset: Mapped[str] = mapped_column(ForeignKey("datasets.name", ondelete="CASCADE"))
    number: Mapped[int]
    created_at: Mapped[Created]
    published_at: Mapped[dt.datetime]
    frequency: Mapped[str]
    first_period: Mapped[str]
    last_period: Mapped[str]
    row_count: Mapped[int]
    column_names: Mapped[Array]
    notes: Mapped[Object]
    complete_through: Mapped[dt.date | None]
    changes: Mapped[Object]
    warnings: Mapped[Array]
    upload: Mapped[Object]
    """How the original arrived and was read: mode, table, date format, digest."""
    original: Mapped[Blob]
    content: Mapped[Blob]
    """The whole table after this upload, as Arrow IPC."""
    original_base: Mapped[str | None]
    content_base: Mapped[str | None]
    """Where a base is named, the column holds only a patch to that vintage's."""
    is_dated: Mapped[bool] = mapped_column(default=False, server_default=false())
    """Whether `published_at` was stated or read from the file, and is no upload's time."""
    releases: Mapped[list[str] | None] = mapped_column(Document, deferred=True)
    archive: Mapped[bytes | None] = mapped_column(deferred=True)
    """When each vintage that a real-time file added was published, and their tables."""


class SeriesState(TypedDict):
    """Where one series of a model's current version stands."""

    origin: str | None
    """Of the forecast that is served."""
    current_through: str | None
    """Beyond this day that forecast is stale."""
    status: Status
    detail: str | None


class SavedModel(Base):
    __tablename__ = "models"
    id: Mapped[Number]
    name: Mapped[str] = mapped_column(unique=True)
    description: Mapped[str] = mapped_column(default="")
    version: Mapped[int]
    cron: Mapped[str | None]
    timezone: Mapped[str | None]
    refit_on_data: Mapped[bool]
    created_at: Mapped[Created]
    archived_at: Mapped[dt.datetime | None]
    next_tick_at: Mapped[dt.datetime | None] = mapped_column(index=True)
    retry_at: Mapped[dt.datetime | None] = mapped_column(index=True)
    """Set while a due run waits for its period to be published."""
    waiting_since: Mapped[dt.datetime | None]
    checked_at: Mapped[dt.datetime | None]
    series: Mapped[dict[str, SeriesState]] = mapped_column(Document, default=dict)
    health: Mapped[Object]
    """What the latest run found: each input's last period, and the monitors' numbers.

    A migration sets `owes_run` to have the next run made, and fill in what the record lacks.
    """

    def is_running(self, series: str) -> bool:
        """Whether more forecasts of it are expected."""
        return self.series[series]["status"] in ("ok", "waiting")

    @property
    def origin(self) -> str | None:
        """The newest that is served, of any series."""
        return max(filter(None, (each["origin"] for each in self.series.values())), default=None)

    @property
    def current_through(self) -> str | None:
        """Beyond this day every series' forecast is stale."""
        days = (each["current_through"] for each in self.series.values())
        return max(filter(None, days), default=None)


class ModelVersion(Base):
    __tablename__ = "model_versions"
    model_id: Mapped[int] = mapped_column(Serial, ForeignKey("models.id"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    analysis: Mapped[str]
    spec: Mapped[Object]
    datasets: Mapped[Array]
    created_at: Mapped[Created]
    author: Mapped[str]
    reason: Mapped[str] = mapped_column(default="")


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (
        Index(None, "status", "number"),
        Index(None, "lane", "status", "number"),
        Index(None, "model_id", "number"),
    )
    number: Mapped[Number]
    id: Mapped[str] = mapped_column(unique=True, default=lambda: new_id("job"))
    kind: Mapped[JobKind] = mapped_column(Text)
    trigger: Mapped[Trigger] = mapped_column(Text, default="request")
    analysis: Mapped[str]
    spec: Mapped[Object]
    pins: Mapped[Object]
    """Dataset name to its vintage and release lags."""
    model_id: Mapped[int | None] = mapped_column(Serial, ForeignKey("models.id"))
    model_version: Mapped[int | None]
    due_at: Mapped[dt.datetime | None]
    replay_of: Mapped[str | None]
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    request_id: Mapped[str | None]
    estimated_seconds: Mapped[float | None]
    lane: Mapped[Lane] = mapped_column(Text, server_default="short")
    status: Mapped[JobStatus] = mapped_column(Text, default="queued")
    progress: Mapped[float] = mapped_column(default=0.0)
    error: Mapped[str | None]
    attempt: Mapped[int] = mapped_column(default=0)
    """Raised by every claim. A write from an earlier attempt is refused."""
    lost_workers: Mapped[int] = mapped_column(default=0)
    worker: Mapped[str | None]
    lease_until: Mapped[float | None]
    times_sent: Mapped[int] = mapped_column(default=0)
    send_after: Mapped[float] = mapped_column(default=0.0)
    created_at: Mapped[Created]
    started_at: Mapped[dt.datetime | None]
    finished_at: Mapped[dt.datetime | None]


class JobVintage(Base):
    """A pin as a foreign key, so the database itself keeps used data from being deleted."""

    __tablename__ = "job_vintages"
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    vintage_id: Mapped[str] = mapped_column(ForeignKey("vintages.id"), primary_key=True, index=True)


class PinnedRecord(Base):
    """A saved model's record as it stood when a job that reads it was submitted."""

    __tablename__ = "pinned_records"
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    model: Mapped[str] = mapped_column(primary_key=True)
    analysis: Mapped[str]
    spec: Mapped[Object]
    content: Mapped[bytes]


class StoredResult(Base):
    __tablename__ = "results"
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    origin: Mapped[str | None]
    summary: Mapped[Object]
    findings: Mapped[Array]
    warnings: Mapped[Array]
    table_names: Mapped[Array]
    pruned_tables: Mapped[Array] = mapped_column(server_default="[]")
    """Those that it had once, and that a replay makes again."""
    provenance: Mapped[Object]


class ResultTable(Base):
    __tablename__ = "result_tables"
    job_id: Mapped[str] = mapped_column(ForeignKey("results.job_id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class FittedModel(Base):
    __tablename__ = "fitted_models"
    job_id: Mapped[str] = mapped_column(ForeignKey("results.job_id"), primary_key=True)
    series: Mapped[str] = mapped_column(primary_key=True)
    method: Mapped[str] = mapped_column(primary_key=True)
    origin: Mapped[str] = mapped_column(primary_key=True)
    first_period: Mapped[str]
    last_period: Mapped[str]
    caveat: Mapped[str | None]
    state: Mapped[bytes]
    """Named arrays in NumPy's npz format, without pickles."""


class Forecast(Base):
    """The record. Triggers refuse every UPDATE and DELETE."""

    __tablename__ = "forecasts"
    __table_args__ = (
        UniqueConstraint(
            *("model_id", "origin", "version", "series", "method"),
            *("horizon", "measure", "level", "revision"),
        ),
    )
    id: Mapped[Number]
    model_id: Mapped[int] = mapped_column(Serial, ForeignKey("models.id"))
    version: Mapped[int]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
    kind: Mapped[ForecastKind] = mapped_column(Text)
    revision: Mapped[int]
    """0 for a version's first issue, then one more for each later one."""
    issued_at: Mapped[dt.datetime]
    late: Mapped[bool]
    series: Mapped[str]
    method: Mapped[str]
    origin: Mapped[str]
    period: Mapped[str]
    date: Mapped[str]
    horizon: Mapped[int]
    measure: Mapped[str]
    level: Mapped[float | None] = mapped_column(QuantileLevel, nullable=False)
    value: Mapped[float]
    raw_value: Mapped[float]
    members: Mapped[int]


class Backfill(Base):
    """One run's backfill for a stretch of one series' origins. Append-only like `Forecast`."""

    __tablename__ = "backfills"
    __table_args__ = (Index(None, "model_id", "series", "last_origin"),)
    id: Mapped[Number]
    model_id: Mapped[int] = mapped_column(Serial, ForeignKey("models.id"))
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    series: Mapped[str]
    first_origin: Mapped[str]
    last_origin: Mapped[str]
    content: Mapped[bytes]
    """Arrow IPC, with what differs between the rows of an issue."""


class Issue(Base):
    """The rows that one run put on record for one series and origin. Append-only like them."""

    __tablename__ = "issues"
    __table_args__ = (
        UniqueConstraint("job_id", "series", "origin"),
        Index(None, "model_id", "series", "origin_date"),
        Index(None, "model_id", "served", "version"),
    )
    id: Mapped[Number]
    model_id: Mapped[int] = mapped_column(Serial, ForeignKey("models.id"))
    version: Mapped[int]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
    series: Mapped[str]
    origin: Mapped[str]
    origin_date: Mapped[str]
    frequency: Mapped[Frequency] = mapped_column(Text)
    unit: Mapped[Unit] = mapped_column(Text)
    served: Mapped[bool]
    """Whether it became the series' current forecast. Backfill never does."""
    hindsight: Mapped[bool]
    """Whether it was served when its outcome was in the store already."""
    issued_at: Mapped[dt.datetime]


class Withdrawal(Base):
    """An issue counts for nothing from `withdrawn_at` until any `lifted_at`."""

    __tablename__ = "withdrawals"
    id: Mapped[Number]
    issue_id: Mapped[int] = mapped_column(Serial, ForeignKey("issues.id"), index=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
    withdrawn_at: Mapped[dt.datetime]
    lifted_at: Mapped[dt.datetime | None]


class Pack(Base):
    """A risk pack as it was made. Append-only."""

    __tablename__ = "packs"
    number: Mapped[Number]
    id: Mapped[str] = mapped_column(unique=True, default=lambda: new_id("pack"))
    title: Mapped[str]
    note: Mapped[str]
    models: Mapped[Array]
    author: Mapped[str]
    created_at: Mapped[dt.datetime]
    supersedes: Mapped[str | None] = mapped_column(ForeignKey("packs.id"), unique=True)
    chapters: Mapped[Blob]
    """Each model's section as HTML, compressed with zlib."""


class PackTable(Base):
    """Append-only."""

    __tablename__ = "pack_tables"
    pack_id: Mapped[str] = mapped_column(ForeignKey("packs.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class Approval(Base):
    """Append-only."""

    __tablename__ = "approvals"
    pack_id: Mapped[str] = mapped_column(ForeignKey("packs.id"), primary_key=True)
    approved_by: Mapped[str]
    approved_at: Mapped[Created]
    note: Mapped[str]


class Event(Base):
    """News or an alert, written with what caused it."""

    __tablename__ = "events"
    number: Mapped[Number]
    id: Mapped[str] = mapped_column(unique=True, default=lambda: new_id("evt"))
    occasion: Mapped[str] = mapped_column(unique=True)
    """What it is about; the same occasion is reported once."""
    type: Mapped[str]
    model: Mapped[str | None] = mapped_column(index=True)
    job: Mapped[str | None]
    message: Mapped[str]
    details: Mapped[Object]
    created_at: Mapped[Created]
    ended_at: Mapped[dt.datetime | None] = mapped_column(index=True)
    """When it stopped needing attention. Mere news ends as it is made."""
    retracted_at: Mapped[dt.datetime | None]
    """When a correction showed that it was never true."""


class Channel(Base):
    """A webhook or an address of Apprise's that some API process has the settings for."""

    __tablename__ = "channels"
    name: Mapped[str] = mapped_column(primary_key=True)
    seen: Mapped[float]


class Delivery(Base):
    """The outbox: one event's way to one channel."""

    __tablename__ = "deliveries"
    event: Mapped[int] = mapped_column(Serial, ForeignKey("events.number"), primary_key=True)
    channel: Mapped[str] = mapped_column(primary_key=True)
    send_after: Mapped[float | None] = mapped_column(index=True)
    """None once it is delivered or given up."""
    attempts: Mapped[int]
    delivered_at: Mapped[dt.datetime | None]
    error: Mapped[str | None]


class ApiKey(Base):
    __tablename__ = "api_keys"
    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[Role] = mapped_column(Text)
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[Created]
    revoked_at: Mapped[dt.datetime | None]


class Login(Base):
    """A browser's session."""

    __tablename__ = "logins"
    digest: Mapped[str] = mapped_column(primary_key=True)
    key_digest: Mapped[str]
    created_at: Mapped[Created]


class AuditEntry(Base):
    """Who changed what. Triggers refuse every UPDATE and DELETE."""

    __tablename__ = "audit"
    number: Mapped[Number]
    created_at: Mapped[Created]
    actor: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str]
    details: Mapped[Object]
    request_id: Mapped[str | None]


class WorkerPresence(Base):
    __tablename__ = "workers"
    name: Mapped[str] = mapped_column(primary_key=True)
    processes: Mapped[int]
    seen: Mapped[float]
