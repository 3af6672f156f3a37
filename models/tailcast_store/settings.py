"""Service settings, read from `TAILCAST_` environment variables."""

from functools import cache
from pathlib import Path
from typing import Literal, Self

from pydantic import (
    Field,
    HttpUrl,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)
from sqlalchemy import URL, make_url

from tailcast.data.limits import Limits
from tailcast.errors import InputError


class Settings(Limits):
    """Each field is read from `TAILCAST_` and its name in capitals."""

    home: Path = Path("~/.tailcast")
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    allowed_hosts: str = ""
    session_hours: float = Field(12, gt=0, le=8_760)

    workers: NonNegativeInt = 2
    threads: PositiveInt = 1
    compile_at_start: bool = True

    max_request_bytes: PositiveInt = 2**20
    body_timeout_seconds: PositiveFloat = 30
    max_job_bytes: PositiveInt = 4 * 2**30
    max_queued_jobs: PositiveInt = 1_000
    max_job_seconds: PositiveFloat = 3_600
    job_deadline_seconds: PositiveFloat = 4 * 3_600
    lease_seconds: PositiveFloat = 30
    heartbeat_seconds: PositiveFloat = 1
    sweep_seconds: PositiveFloat = 2

    webhook_url: HttpUrl | None = None
    webhook_secret: SecretStr | None = None
    notify_urls: SecretStr = SecretStr("")
    large_revision: PositiveFloat = 0.5

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    clock_file: Path | None = None

    @field_validator("port", mode="before")
    @classmethod
    def _unless_injected(cls, port: object) -> object:
        """Kubernetes sets TAILCAST_PORT=tcp://... in every pod beside a Service named tailcast."""
        return cls.model_fields["port"].default if str(port).startswith("tcp://") else port

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.webhook_url and not self.webhook_secret:
            raise ValueError("TAILCAST_WEBHOOK_URL needs TAILCAST_WEBHOOK_SECRET, to sign with")
        if self.lease_seconds < 3 * self.heartbeat_seconds:
            raise ValueError("TAILCAST_LEASE_SECONDS must cover three TAILCAST_HEARTBEAT_SECONDS")
        return self

    @property
    def lock_wait_seconds(self) -> float:
        """Long enough to outlast a frozen holder, which is ended after one lease."""
        return 1.5 * self.lease_seconds

    @property
    def store_url(self) -> URL:
        """SQLite in `home` by default. Postgres always goes through psycopg."""
        if self.database_url is None:
            try:
                return URL.create("sqlite", database=str(self.home.expanduser() / "tailcast.db"))
            except RuntimeError:
                raise InputError("This user has no home folder. Set TAILCAST_HOME.") from None
        url = make_url(self.database_url.get_secret_value())
        is_postgres = url.get_backend_name() in ("postgres", "postgresql")
        return url.set(drivername="postgresql+psycopg") if is_postgres else url


@cache
def settings() -> Settings:
    """Read once in each process."""
    return Settings()
